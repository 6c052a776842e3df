"""From a signal's values by local day to the readings that a device holds about a span."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from hushbeat_core.arrays import Floats, Ints
from hushbeat_core.times import DAY
from hushbeat_device_sim.people.events import Events
from hushbeat_device_sim.people.parameters import MINUTES_PER_DAY
from hushbeat_device_sim.people.zones import Zone
from hushbeat_privacy.observations import SignalMinutes
from hushbeat_privacy.signals import Signal

_WAKING_MINUTES = (7 * 60, 23 * 60)
# A day's value becomes a reading every quarter of an hour; past this many profiles, every hour.
_MANY_PROFILES = 60_000


class Days(Protocol):
    """One signal's values in each profile's life."""

    @property
    def minutes(self) -> Ints | None:
        """The minutes of a day that have readings, or None if there is one value a day."""

    def day(self, day: int) -> Floats:
        """A local day's values by profile, and then by `minutes` if there are any. NaN is none."""


class Sensor:
    """Reads one signal for every profile, under the scenario's events."""

    def __init__(
        self, signal: Signal, days: Days, shift: Floats, zones: Sequence[Zone], events: Events
    ) -> None:
        """`shift` is a lasting amount to add for each profile."""
        self._signal, self._days, self._shift = signal, days, shift
        self._zones, self._events = zones, events

    def readings(self, start: int, end: int) -> SignalMinutes:
        if self._signal.daily:
            times, values = self._daily(start, end)
        elif self._days.minutes is None:
            times, values = self._spread(start, end)
        else:
            times, values = self._timed(self._days.minutes, start, end)
        np.clip(values, *self._limits, out=values)
        if not self._signal.zero_counts:
            values[values == 0] = np.nan
        return SignalMinutes(start, times, values, np.ones(len(times)))

    @property
    def _limits(self) -> tuple[float, float]:
        low, high = self._signal.limits
        return min(low, 0) if self._signal.additive else low, high

    def _daily(self, start: int, end: int) -> tuple[Ints, Floats]:
        """One reading at each noon. An event counts by the part of the day that it lasts."""
        noons = np.arange(start + (DAY // 2 - start) % DAY, end, DAY)
        values = np.empty((len(self._shift), len(noons)))
        for column, day in enumerate((noons // DAY).tolist()):
            today = self._days.day(day) + self._shift
            for zone in self._zones:
                minutes = zone.minutes(day * MINUTES_PER_DAY + np.arange(MINUTES_PER_DAY))
                for touched, factor, added in self._events.effects(self._signal.name, minutes):
                    who = zone.profiles[touched[zone.profiles]]
                    today[who] = today[who] * factor.mean() + added.mean()
            values[:, column] = today
        return noons, values

    def _spread(self, start: int, end: int) -> tuple[Ints, Floats]:
        """A day's total is spread evenly over waking hours. Any other value holds all day."""
        step = 3600 if len(self._shift) > _MANY_PROFILES else 900
        edges = np.clip(np.arange(start // step, -(-end // step) + 1) * step, start, end)
        times, middles = edges[:-1], (edges[:-1] + edges[1:]) // 120
        values = np.empty((len(self._shift), len(times)))
        known: dict[int, Floats] = {}
        for zone in self._zones:
            days, minute = np.divmod(zone.minutes(middles).local, MINUTES_PER_DAY)
            for day in set(days.tolist()) - known.keys():
                known[day] = self._days.day(day)
            own = np.stack([known[day][zone.profiles] for day in days.tolist()]).T
            self._disturb(own, zone, middles, 1)
            if self._signal.additive:
                rises, sleeps = _WAKING_MINUTES
                awake = (rises <= minute) & (minute < sleeps)
                own *= awake * np.diff(edges) / (60 * (sleeps - rises))
            values[zone.profiles] = own
        return times, values

    def _timed(self, recorded: Ints, start: int, end: int) -> tuple[Ints, Floats]:
        """Readings at the times of day at which they were recorded."""
        minutes = np.arange(-(-start // 60), -(-end // 60))
        local = [zone.minutes(minutes).local for zone in self._zones]
        held = np.array([np.isin(own % MINUTES_PER_DAY, recorded) for own in local])
        used = held.any(axis=0)
        values = np.full((len(self._shift), int(used.sum())), np.nan)
        for zone, own_minutes, own_held in zip(self._zones, local, held, strict=True):
            days, minute = np.divmod(own_minutes[own_held], MINUTES_PER_DAY)
            own = np.empty((len(zone.profiles), len(days)))
            for day in np.unique(days).tolist():
                columns = np.searchsorted(recorded, minute[days == day])
                own[:, days == day] = self._days.day(day)[np.ix_(zone.profiles, columns)]
            part = 1 / len(recorded) if self._signal.additive else 1
            self._disturb(own, zone, minutes[own_held], part)
            values[np.ix_(zone.profiles, own_held[used])] = own
        return minutes[used] * 60, values

    def _disturb(self, values: Floats, zone: Zone, minutes: Ints, part: float) -> None:
        """Apply the events to a zone's values, each of which takes this part of what they add."""
        for touched, factor, added in self._events.effects(
            self._signal.name, zone.minutes(minutes)
        ):
            who = touched[zone.profiles]
            values[who] = values[who] * factor + added * part
