"""Growth and churn: when each device joins the fleet and leaves it."""

import math

import numpy as np

from hushbeat_core.arrays import Bools
from hushbeat_core.times import DAY
from hushbeat_device_sim.people.draws import Draws
from hushbeat_device_sim.people.scenario import Membership


class Roster:
    def __init__(self, rules: Membership, devices: int, start: int, draws: Draws) -> None:
        self._start = start
        self._devices = devices
        # Seconds after the start. A single number stands for all devices while they agree.
        self._joins = np.zeros(1, np.float32)
        self._leaves = np.full(1, np.inf, np.float32)
        if rules.full_by and rules.initial_share < 1:
            place = draws.stream("joins").random(devices, np.float32)
            progress = np.maximum(place - rules.initial_share, 0) / (1 - rules.initial_share)
            self._joins = progress * max(rules.full_by.at(start) - start, 0)
        if rules.churn_per_day:
            mean_stay = min(DAY / -math.log1p(-rules.churn_per_day), 1e30)
            stay = draws.stream("leaves").standard_exponential(devices, np.float32)
            self._leaves = self._joins + stay * mean_stay

    def active(self, time: int) -> Bools:
        elapsed = float(max(time - self._start, 0))
        active = (self._joins <= elapsed) & (elapsed < self._leaves)
        return active if len(active) == self._devices else np.full(self._devices, active[0])
