"""The readings of every signal that a device's plans ask about, and the daily values of them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from hushbeat_core.times import DAY
from hushbeat_device.daily_file import DailyRecord, Tally
from hushbeat_device.needs import Need, reach
from hushbeat_device.plan_clock import PlanClock
from hushbeat_device.readings import HIGHEST_BPM, Readings
from hushbeat_device.zones import Stretch, ZoneHistory
from hushbeat_privacy.measurements import Measurement
from hushbeat_privacy.observations import SignalMinutes
from hushbeat_privacy.signals import HEART_RATE, Signal
from hushbeat_schemas.locks import Lock


@dataclass
class _Baseline:
    """The daily values of one measurement, as far as the readings in memory give them."""

    measurement: Measurement  # of those with these daily values, the one that reaches furthest
    readings: Readings
    clock: PlanClock
    days: dict[int, Tally] = field(default_factory=dict)
    touched: set[int] = field(default_factory=set)  # UTC days with readings not yet in `days`

    def update(self, saved: dict[int, Tally], today: int) -> None:
        """Bring `saved` up to date. Of two values for a day, that of more readings stands.

        So readings given again after a restart are not added twice, and a few do not replace many.
        """
        ready = {day for day in self.touched if day <= today + 1}
        self.touched -= ready
        for day in {utc_day + shift for utc_day in ready for shift in (-1, 0, 1)}:
            if day in self.days and self.days.pop(day) == saved.get(day):
                del saved[day]
            start, end = day * DAY, (day + 1) * DAY
            minutes = self.readings.minutes(start, end, self.clock.stretches(start, end))
            if math.isfinite(value := float(self.measurement.reduced(minutes)[0])):
                self.days[day] = value, int(self.measurement.within_hours(minutes).counts.sum())
        for day, tally in self.days.items():
            if day not in saved or tally[1] >= saved[day][1]:
                saved[day] = tally


class Recorder:
    """Readings are kept by Unix time, and placed on a plan's clock when they are read.

    Args:
        locks: the device's plan first, then those under which it has periods to finish.
    """

    def __init__(self, locks: Sequence[Lock], zones: ZoneHistory) -> None:
        self._locks: dict[bytes, Lock] = {}
        self._readings: dict[Signal, Readings] = {}
        self._baselines: dict[str, _Baseline] = {}
        self.include(locks, zones)

    def include(self, locks: Sequence[Lock], zones: ZoneHistory) -> None:
        """Keep these plans' signals too. Where two share daily values, the first's clock holds."""
        self._locks = {lock.digest: lock for lock in (*locks, *self._locks.values())}
        times = [lock.plan.time for lock in self._locks.values()]
        step = math.gcd(60, *(length for time in times for length in (time.window, time.origin)))
        asked = [(lock, one) for lock in self._locks.values() for one in _measurements(lock)]
        keep_seconds = max(reach(lock.questions) for lock in self._locks.values())
        keep_seconds += sum(time.keep_seconds for time in times)
        clocks: dict[str, PlanClock] = {}
        for lock, one in asked:
            readings = self._readings.setdefault(
                _rules(lock, one.signal), Readings(step, keep_seconds)
            )
            readings.fit(step, keep_seconds)
            if one.baseline_days:
                clock = clocks.setdefault(one.daily_key, PlanClock(lock.plan.time, zones))
                new = _Baseline(one, readings, clock)
                baseline = self._baselines.setdefault(one.daily_key, new)
                baseline.clock = clock
                if one.baseline_days > baseline.measurement.baseline_days:
                    baseline.measurement = one
        self.names = tuple(dict.fromkeys(signal.name for signal in self._readings))

    def __iter__(self) -> Iterator[tuple[int, float]]:
        """The start and the mean of each step that has a reading, signal by signal."""
        for readings in self._readings.values():
            yield from readings

    def __len__(self) -> int:
        return sum(map(len, self._readings.values()))

    def add(self, name: str, time: int, value: float) -> bool:
        taken = False
        for signal, readings in self._readings.items():
            if signal.name == name and signal.is_reading(np.array(value)):
                readings.add(time, value)
                self._touch(readings, time)
                taken = True
        return taken

    def minutes(
        self, lock: Lock, signal: Signal, start: int, end: int, stretches: Sequence[Stretch]
    ) -> SignalMinutes:
        """A span's readings from those stretches. Another process's plan may find none."""
        readings = self._readings.get(_rules(lock, signal), Readings(60, 0))
        return readings.minutes(start, end, stretches)

    def refile(self, since: int) -> None:
        """Have the daily values made again, because the zone has changed from that time on."""
        for baseline in self._baselines.values():
            baseline.touched.update(day for day in baseline.days if day >= since // DAY - 1)

    def merge(self, record: DailyRecord, now: int) -> None:
        """Take the once-a-day readings of `record`, and add the daily values in memory to it."""
        for signal, readings in self._readings.items():
            for time, (total, count) in record.readings.get(signal.name, {}).items():
                if readings.restore(time, total, count):
                    self._touch(readings, time)
        for key, baseline in self._baselines.items():
            baseline.update(record.days.setdefault(key, {}), now // DAY)

    def keep(self, record: DailyRecord, needs: Sequence[Need], now: int) -> DailyRecord:
        """Forget what no report can need, and return what is left to save."""
        first_days: dict[str, int] = {}
        in_memory: dict[Signal, int] = {}
        on_disk: dict[Signal, int] = {}
        for lock, start, unix_start, questions in needs:
            for one, look_back in ((m, q.look_back) for q in questions for m in q.measurements):
                signal, since = _rules(lock, one.signal), start - look_back
                if one.baseline_days:
                    day = one.baseline_days_of(start).start
                    first_days[one.daily_key] = min(day, first_days.get(one.daily_key, day))
                    since = min(since, day * DAY)
                since -= lock.plan.time.offsets[1]
                in_memory[signal] = min(since, in_memory.get(signal, since))
                if signal.daily:
                    on_disk[signal] = min(unix_start - look_back, on_disk.get(signal, unix_start))
        kept = DailyRecord(consent=record.consent)
        for key, first in first_days.items():
            if days := _from_day(record.days.get(key, {}), first):
                kept.days[key] = days
        for key, baseline in self._baselines.items():
            baseline.days = _from_day(baseline.days, first_days.get(key, math.inf))
        for signal, readings in self._readings.items():
            readings.forget_before(in_memory.get(signal, 2**33))
            if signal in on_disk and (sums := readings.sums(on_disk[signal], now + 2 * DAY)):
                kept.readings.setdefault(signal.name, {}).update(sums)
        return kept

    def clear(self) -> None:
        for readings in self._readings.values():
            readings.clear()
        for baseline in self._baselines.values():
            baseline.days.clear()
            baseline.touched.clear()

    def _touch(self, readings: Readings, time: int) -> None:
        for baseline in self._baselines.values():
            if baseline.readings is readings:
                baseline.touched.add(time // DAY)


def _measurements(lock: Lock) -> list[Measurement]:
    return [one for question in lock.questions for one in question.measurements]


def _rules(lock: Lock, signal: Signal) -> Signal:
    """The signal without its prior and wording: plans that agree on the rest share readings."""
    low, high = signal.limits
    if signal.name == HEART_RATE.name:
        high = max([HIGHEST_BPM, *lock.plan.ranges.get(signal.name, ())])
    rules = Signal(signal.name, "", signal.unit, 0, 0, 0, limits=(low, high))
    return replace(rules, zero_counts=signal.zero_counts, daily=signal.daily)


def _from_day(days: dict[int, Tally], first: float) -> dict[int, Tally]:
    return {day: days[day] for day in sorted(days) if day >= first}
