"""Test wearers as a `Population`: for a fleet, and as single devices are told of them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushbeat.audit.wearers import TestWearer, audited_start, noons, readings_at
from hushbeat_core.arrays import Bools, Floats, Ints
from hushbeat_core.times import DAY
from hushbeat_privacy.design import Design
from hushbeat_privacy.measurements import Measurement
from hushbeat_privacy.observations import SignalMinutes
from hushbeat_privacy.signals import HEART_RATE, Signal

_MOST_WINDOWS = 1440
_PARTS_OF_PERIOD = 8


def window_stride(design: Design) -> int:
    """The audit watches every n-th window. n is 1 unless a period has very many."""
    return -(-design.plan.time.windows // _MOST_WINDOWS)


def audited_cell(design: Design) -> int:
    """All wearers share a cohort, since that is public. The last has the widest number."""
    return len(design.plan.cohorts) - 1


class AuditPopulation:
    """Device d is worn by wearer d // `each`, and has a reading in every minute."""

    def __init__(self, design: Design, wearers: list[TestWearer], each: int) -> None:
        self.design, self.wearers = design, wearers
        self.profile_of_device = np.repeat(np.arange(len(wearers), dtype=np.int32), each)
        self.cohort_of_profile = np.full(len(wearers), audited_cell(design), np.int64)
        self._everyone = np.ones(len(wearers) * each, np.bool_)
        self._attributes = {
            name: np.array([wearer.attributes[name] for wearer in wearers])
            for name in wearers[0].attributes
        }

    def minutes(self, first: int, count: int, signal: str = HEART_RATE.name) -> NDArray[np.float32]:
        known, times = self.design.plan.known_signals[signal], 60 * np.arange(first, first + count)
        return self._at(known, times, 60).astype(np.float32)

    def readings(self, signal: Signal, start: int, end: int) -> SignalMinutes:
        if signal.daily:
            times = noons(start, end)
            return SignalMinutes(start, times, self._at(signal, times, DAY), np.ones(len(times)))
        times = np.maximum(np.arange(start // 60 * 60, end, 60), start)
        return SignalMinutes.steady(start, end, self._at(signal, times, 60))

    def offsets(self, time: int) -> Ints:
        return np.array([wearer.offset for wearer in self.wearers])

    def attributes(self, time: int) -> Mapping[str, NDArray[Any]]:
        return self._attributes

    def active(self, time: int) -> Bools:
        return self._everyone

    def delays(self, devices: Ints, time: int) -> Floats:
        return np.zeros(len(devices))

    def _at(self, signal: Signal, times: Ints, seconds: Ints | int) -> Floats:
        return np.array([readings_at(self.design, w, signal, times, seconds) for w in self.wearers])


class SparsePopulation(AuditPopulation):
    """The same wearers with just enough readings for every question, as a `Device` is slow."""

    def __init__(self, design: Design, wearers: list[TestWearer]) -> None:
        super().__init__(design, wearers, 1)
        self.recorded: dict[str, tuple[Ints, Floats]] = {}  # times, and wearers by times
        measurements = [one for question in design.questions for one in question.measurements]
        end = audited_start(design) + design.plan.time.period
        for name, signal in {one.signal.name: one.signal for one in measurements}.items():
            own = [one for one in measurements if one.signal.name == name]
            times = self._times(own)
            seconds = DAY if signal.daily else np.minimum(np.diff(times, append=end), DAY)
            self.recorded[name] = times, self._at(signal, times, seconds)

    def readings(self, signal: Signal, start: int, end: int) -> SignalMinutes:
        times, values = self.recorded[signal.name]
        within = slice(*np.searchsorted(times, [start, end]))
        minutes, firsts = np.unique(np.maximum(times[within] // 60 * 60, start), return_index=True)
        counts = np.add.reduceat(~np.isnan(values[:, within]), firsts, axis=1)
        sums = np.add.reduceat(np.nan_to_num(values[:, within]), firsts, axis=1)
        return SignalMinutes(start, minutes, sums / np.where(counts, counts, np.nan), counts)

    def _times(self, measurements: list[Measurement]) -> Ints:
        """Noon and the start of any `hours` on each day, and the start of each watched window.

        For a look-back, the minute before each of those windows too.
        """
        time, start = self.design.plan.time, audited_start(self.design)
        reach, end = max(one.baseline_days for one in measurements), start + time.period
        first = (start // DAY - reach) * DAY if reach else start
        if measurements[0].signal.daily:
            return noons(first, end)
        hours = {12, *(one.hours[0] for one in measurements if one.hours)}
        midnights = np.arange(first // DAY * DAY, end, DAY)
        watched = np.arange(start, end, time.window * window_stride(self.design))
        times = np.concatenate(
            [
                watched,
                watched - 60 * any(question.look_back for question in self.design.questions),
                start + np.arange(_PARTS_OF_PERIOD) * time.period // _PARTS_OF_PERIOD,
                *(midnights + round(hour * 60) * 60 % DAY for hour in hours),
            ]
        )
        return np.unique(times[(times >= first) & (times < end)])
