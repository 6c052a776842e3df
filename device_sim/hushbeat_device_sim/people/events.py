"""What a fever or a heat wave does to people's signals."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hushbeat_core.arrays import Bools, Floats, Ints
from hushbeat_device_sim.people.parameters import MINUTES_PER_DAY
from hushbeat_device_sim.people.scenario import Event, Moment
from hushbeat_device_sim.people.zones import ZoneMinutes


class Effect(NamedTuple):
    """For each minute, what an event multiplies a signal by, and what it then adds."""

    touched: Bools  # by profile
    factor: Floats
    added: Floats


class Events:
    def __init__(self, events: Sequence[tuple[Event, Bools]], start: int) -> None:
        """Each event comes with the profiles that it touches."""
        self._events, self._start = events, start

    def effects(self, signal: str, minutes: ZoneMinutes) -> Iterator[Effect]:
        for event, touched in self._events:
            factor, added = event.change(signal)
            if (factor != 1 or added) and (strength := self._strength(event, minutes)).any():
                yield Effect(touched, 1 + (factor - 1) * strength, added * strength)

    def _strength(self, event: Event, minutes: ZoneMinutes) -> Floats:
        """From 0, outside the event, to 1."""

        def after(moment: Moment) -> Ints:
            clock = minutes.unix if moment.instant else minutes.plan
            return clock * 60 + 30 - moment.at(self._start)

        seconds_inside = np.minimum(after(event.since), -after(event.until))
        if event.local_hours:
            first, last = (hour * 60 for hour in event.local_hours)
            into = (minutes.local + 0.5 - first) % MINUTES_PER_DAY
            left = (last - first) % MINUTES_PER_DAY - into
            seconds_inside = np.minimum(seconds_inside, 60 * np.minimum(into, left))
        strength: Floats = np.clip(seconds_inside / max(event.ramp, 1), 0, 1)
        return strength


def lowest_share(ranks: Floats, devices: Ints, share: float) -> Bools:
    """The profiles of lowest rank that together have this share of the devices."""
    order = np.argsort(ranks)
    chosen = np.empty(len(ranks), np.bool_)
    chosen[order] = np.cumsum(devices[order]) - devices[order] / 2 < share * devices.sum()
    return chosen & (devices > 0)
