"""Wearers who differ as much as wearers can, for a fleet or a single device to report on."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushbeat_core.arrays import Bools, Floats, Ints
from hushbeat_privacy.plan import Plan

_SLOW_BPM, _FAST_BPM = 25.0, 250.0  # outside most plans' ranges, so that clipping is tried too


@dataclass(frozen=True)
class Life:
    name: str
    bpm: tuple[float, ...]  # in equal parts of the period. NaN is no reading
    attributes: Mapping[str, float | str]

    def at(self, seconds: Ints, period: int) -> Floats:
        return np.array(self.bpm)[seconds % period * len(self.bpm) // period]


def contrasting_lives(plan: Plan, pair_bpm: Floats) -> list[Life]:
    """The first two hold steady at the rates that a heart-rate report tells apart best."""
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
        ask["attribute"]: ask.get("candidates") or ask["attribute_range"]
        for ask in (question.model_dump() for question in plan.question)
        if "attribute" in ask
    }
    return [
        Life(name, bpm, {key: values[index % len(values)] for key, values in choices.items()})
        for index, (name, bpm) in enumerate(courses.items())
    ]


def _steady(bpm: float) -> str:
    return "no reading" if np.isnan(bpm) else f"steady at {bpm:.0f} bpm"


def _as_reading(bpm: float) -> float:
    """A fleet's readings have 32 bits. Rounding down keeps the top of a cell inside it."""
    short = np.float32(np.maximum(bpm, 0.01))
    return float(np.nextafter(short, np.float32(0)) if float(short) > bpm else short)


class Troupe:
    """A `Population` in which device d lives the life d // `each`."""

    def __init__(self, lives: list[Life], each: int, period: int) -> None:
        self._lives, self._period = lives, period
        self.profile_of_device = np.repeat(np.arange(len(lives), dtype=np.int32), each)
        self.cohort_of_profile = np.zeros(len(lives), np.int64)
        self._everyone = np.ones(len(lives) * each, np.bool_)
        self._attributes = {
            name: np.array([life.attributes[name] for life in lives])
            for name in lives[0].attributes
        }

    def minutes(self, first: int, count: int) -> NDArray[np.float32]:
        seconds = 60 * np.arange(first, first + count)
        return np.array([life.at(seconds, self._period) for life in self._lives], np.float32)

    def attributes(self, time: int) -> Mapping[str, NDArray[Any]]:
        return self._attributes

    def active(self, time: int) -> Bools:
        return self._everyone

    def delays(self, devices: Ints, time: int) -> Floats:
        return np.zeros(len(devices))
