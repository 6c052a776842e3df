"""Why reports come late: sync habits, wrong clocks and outages."""

import numpy as np
from scipy.special import ndtri

from hushbeat_core.arrays import Floats, Ints
from hushbeat_core.times import DAY
from hushbeat_device_sim.people.cohorts import Cohorts
from hushbeat_device_sim.people.draws import Draws, pick
from hushbeat_device_sim.people.scenario import Scenario


class Delays:
    def __init__(self, scenario: Scenario, cohorts: Cohorts, start: int, draws: Draws):
        self._scenario = scenario
        self._start = start
        self._draws = draws
        # In order of time, since a report that one outage holds back can run into the next.
        self._outages = [
            (index, outage, cohorts.within(outage.cohorts))
            for index, outage in sorted(
                enumerate(scenario.outages), key=lambda pair: pair[1].between(start)
            )
        ]

    def seconds(self, devices: Ints, cohort_of_device: Ints, time: int) -> Floats:
        delay = self._until_sync(devices, time) - self._clock_lead(devices, time)
        for index, outage, cohorts in self._outages:
            since, until = (edge - time for edge in outage.between(self._start))
            held = np.flatnonzero((since <= delay) & (delay < until))
            held = held[cohorts[cohort_of_device[held]]]
            held = held[self._draws.uniform(devices[held], "outage", index) < outage.share]
            queue = self._draws.uniform(devices[held], "catch up", index)
            delay[held] = until + outage.catch_up * queue
        return delay

    def _until_sync(self, devices: Ints, time: int) -> Floats:
        """The wait until each device's next sync. Each has a fixed interval and offset."""
        habits = self._scenario.sync
        wait = np.zeros(len(devices))
        if habits:
            shares = [habit.share for habit in habits]
            which = pick([*shares, max(1 - sum(shares), 0)], self._draws.uniform(devices, "habit"))
            slow = which < len(habits)
            every = np.array([habit.every for habit in habits])[which[slow]]
            wait[slow] = (self._draws.uniform(devices[slow], "phase") * every - time) % every
        return wait

    def _clock_lead(self, devices: Ints, time: int) -> Floats:
        clocks = self._scenario.clocks
        lead = np.zeros(len(devices))
        if clocks:
            wrong = self._draws.uniform(devices, "clock") < clocks.share
            offset, drift = (
                ndtri(self._draws.uniform(devices[wrong], name)) for name in ("offset", "drift")
            )
            days = (time - self._start) / DAY
            lead[wrong] = clocks.offset_sd * offset + clocks.drift_sd_per_day * days * drift
        return lead
