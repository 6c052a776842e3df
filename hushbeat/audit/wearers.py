"""Test wearers with extreme readings, for a fleet or a single device to report on."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushbeat_core.arrays import Bools, Floats, Ints
from hushbeat_privacy.observations import SignalMinutes
from hushbeat_privacy.plan import Plan
from hushbeat_privacy.signals import HEART_RATE, Signal

_SLOW_BPM, _FAST_BPM = 25.0, 250.0  # outside most plans' ranges, so that clipping is tried too


@dataclass(frozen=True)
class TestWearer:
    """A made-up person whose readings repeat in every period."""

    name: str
    bpm: tuple[float, ...]  # in equal parts of the period. NaN is no reading
    attributes: Mapping[str, float | str]

    def at(self, seconds: Ints, period: int) -> Floats:
        return np.array(self.bpm)[seconds % period * len(self.bpm) // period]


def contrasting_wearers(plan: Plan, pair_bpm: Floats) -> list[TestWearer]:
    """Very different wearers. The first two keep the steady rates in `pair_bpm`."""
    first, second = map(_as_reading, pair_bpm)
    courses = {
        _steady(first): (first,),
        f"{_steady(second)}, its rival": (second,),
        "never worn": (np.nan,),
        "very slow": (_SLOW_BPM,),
        "very fast": (_FAST_BPM,),
        "worn early only, with a peak": (70, _FAST_BPM, 70, *[np.nan] * 5),
        "worn late only, with a trough": (*[np.nan] * 5, 110, _SLOW_BPM, 110),
    }
    choices = {
        spec["attribute"]: spec.get("candidates") or spec["attribute_range"]
        for spec in (question.model_dump() for question in plan.question)
        if "attribute" in spec
    }
    return [
        TestWearer(name, bpm, {key: values[index % len(values)] for key, values in choices.items()})
        for index, (name, bpm) in enumerate(courses.items())
    ]


def _steady(bpm: float) -> str:
    return "no reading" if np.isnan(bpm) else f"steady at {bpm:.0f} bpm"


def _as_reading(bpm: float) -> float:
    """A fleet's readings have 32 bits. Rounding down keeps the top of a cell inside it."""
    short = np.float32(np.maximum(bpm, 0.01))
    return float(np.nextafter(short, np.float32(0)) if float(short) > bpm else short)


class AuditPopulation:
    """A `Population` in which device d is worn by wearer d // `each`."""

    def __init__(self, wearers: list[TestWearer], each: int, period: int) -> None:
        self._wearers, self._period = wearers, period
        self.profile_of_device = np.repeat(np.arange(len(wearers), dtype=np.int32), each)
        self.cohort_of_profile = np.zeros(len(wearers), np.int64)
        self._everyone = np.ones(len(wearers) * each, np.bool_)
        self._attributes = {
            name: np.array([wearer.attributes[name] for wearer in wearers])
            for name in wearers[0].attributes
        }

    def minutes(self, first: int, count: int, signal: str = HEART_RATE.name) -> NDArray[np.float32]:
        if signal != HEART_RATE.name:
            return np.full((len(self._wearers), count), np.nan, np.float32)
        seconds = 60 * np.arange(first, first + count)
        return np.array([wearer.at(seconds, self._period) for wearer in self._wearers], np.float32)

    def readings(self, signal: Signal, start: int, end: int) -> SignalMinutes:
        first = start // 60
        means = self.minutes(first, -(-end // 60) - first, signal.name)
        return SignalMinutes.steady(start, end, means)

    def offsets(self, time: int) -> Ints:
        return np.zeros(len(self._wearers), np.int64)

    def attributes(self, time: int) -> Mapping[str, NDArray[Any]]:
        return self._attributes

    def active(self, time: int) -> Bools:
        return self._everyone

    def delays(self, devices: Ints, time: int) -> Floats:
        return np.zeros(len(devices))
