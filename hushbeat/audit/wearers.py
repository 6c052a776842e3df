"""Test wearers with extreme readings of a plan's signals, in contrasting time zones."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from hushbeat.audit.leading import leading_number, number_question
from hushbeat_core.arrays import Floats, Ints
from hushbeat_core.times import DAY
from hushbeat_privacy.design import Design
from hushbeat_privacy.measurements import Measurement
from hushbeat_privacy.observations import SignalMinutes
from hushbeat_privacy.signals import HEART_RATE, Signal
from hushbeat_privacy.traits.trait import Trait

_START_NEAR = 1_772_323_200  # any time would do
_SLOW_BPM, _FAST_BPM = 25.0, 250.0  # outside most plans' ranges, so that clipping is tried too
_LEAST_READING = 0.01  # of a signal whose zero means no reading


@dataclass(frozen=True)
class Course:
    """A wearer's level of one signal. That of an additive signal is a day's total."""

    levels: tuple[float, ...]  # in equal parts of the audited period. NaN is no reading
    earlier: float  # on the days before, which make its baselines


@dataclass(frozen=True)
class TestWearer:
    """A made-up person."""

    name: str
    courses: Mapping[str, Course]  # by signal
    attributes: Mapping[str, float | str]
    offset: int  # seconds by which its clock is ahead of Unix time


def audited_start(design: Design) -> int:
    """The start of the period that devices are audited in, on the plan's clock."""
    time = design.plan.time
    return time.period_start(max(_START_NEAR, time.origin))


def signals_of(design: Design) -> dict[str, Signal]:
    return {signal.name: signal for question in design.questions for signal in question.signals}


def readings_at(
    design: Design, wearer: TestWearer, signal: Signal, times: Ints, seconds: Ints | int
) -> Floats:
    """Readings that each stand for so many seconds. Like a fleet's, they have 32 bits."""
    course, period = wearer.courses[signal.name], design.plan.time.period
    elapsed = times - audited_start(design)
    levels = np.array(course.levels)[elapsed % period * len(course.levels) // period]
    levels = np.where(elapsed < 0, course.earlier, levels) * (
        seconds / DAY if signal.additive else 1
    )
    short = levels.astype(np.float32)
    # Rounding down keeps the top of a table's cell inside it.
    values = np.where(short > levels, np.nextafter(short, np.float32(-np.inf)), short).astype(float)
    return np.where(signal.is_reading(values), values, np.nan)


def noons(start: int, end: int) -> Ints:
    """When a daily signal is read."""
    return np.arange(start + (DAY // 2 - start) % DAY, end, DAY)


def contrasting_wearers(design: Design, pair: Floats) -> list[TestWearer]:
    """Very different wearers. The first two are the easiest to tell apart.

    They keep the steady values in `pair` on the leading number, or if the plan has no number,
    are very high and very low.
    """
    by_signal = {name: _courses(signal) for name, signal in signals_of(design).items()}
    lives = {
        name: {signal: courses[name] for signal, courses in by_signal.items()}
        for name in _courses(HEART_RATE)
    }
    if (number := leading_number(design)) is not None:
        question = number_question(design, number)
        asked, rivals = question.measurement, {}
        others = (("", "very high"), (", its rival", "very low"))
        for value, (suffix, like) in zip(pair.tolist(), others, strict=True):
            course = _steady(asked, value, design.span_seconds(number))
            words = (
                "no reading" if np.isnan(value) else f"steady at {value:.5g} {asked.signal.unit}"
            )
            rivals[words + suffix] = {**lives[like], asked.signal.name: course}
        lives = rivals | lives
    choices = {
        spec["attribute"]: spec.get("candidates") or spec["attribute_range"]
        for spec in (question.model_dump() for question in design.plan.question)
        if spec.get("attribute")
    }
    if trait := design.plan.device.trait:
        choices[trait.attribute] = _with_and_without(trait)
    west, east = design.plan.time.offsets
    offsets = (west, east, (west + east) // 120 * 60)
    return [
        TestWearer(
            name,
            courses,
            {key: values[index % len(values)] for key, values in choices.items()},
            offsets[index % len(offsets)],
        )
        for index, (name, courses) in enumerate(lives.items())
    ]


def _with_and_without(trait: Trait) -> tuple[float, float] | tuple[str, str]:
    """A value of the attribute that gives the trait, and one that does not."""
    if trait.values:
        return trait.values[0], "not " + "".join(trait.values)[:90]
    if trait.above is None:
        assert trait.below is not None
        return trait.below - 1, trait.below
    return trait.above + 1 if trait.below is None else (trait.above + trait.below) / 2, trait.above


def _courses(signal: Signal) -> dict[str, Course]:
    low, high = (_SLOW_BPM, _FAST_BPM) if signal.name == HEART_RATE.name else signal.limits
    low, usual, absent = _possible(signal, low), _possible(signal, signal.typical), [np.nan] * 5
    return {
        "very high": Course((high,), low),
        "very low": Course((low,), high),
        "never worn": Course((np.nan,), np.nan),
        "worn early only, with a peak": Course((usual, high, usual, *absent), usual),
        "worn late only, with a trough": Course((*absent, usual, low, usual), np.nan),
    }


def _steady(measurement: Measurement, value: float, span_seconds: int) -> Course:
    """The course on which a span's measurement is `value`, as near as the signal allows."""
    signal, baseline = measurement.signal, 0.0
    if measurement.baseline_days and not np.isnan(value):
        baseline = max(signal.typical, signal.limits[0] + 1 - min(value, 0))
    level = (value + baseline) / _gain(measurement, span_seconds)
    return Course(
        (_possible(signal, level),), _possible(signal, baseline / _gain(measurement, DAY))
    )


def _gain(measurement: Measurement, seconds: int) -> float:
    """What a steady level of 1 comes to over a span of this length, before any baseline."""
    signal, start = measurement.signal, round((measurement.hours or (0, 0))[0] * 60) * 60
    if signal.daily:
        times = noons(0, seconds)
        minutes = SignalMinutes(0, times, np.ones((1, len(times))), np.ones(len(times)))
    else:
        reading = 60 / DAY if signal.additive else 1.0
        minutes = SignalMinutes.steady(start, start + seconds, np.empty(0))
        minutes = replace(minutes, means=np.full((1, len(minutes.times)), reading))
    return float(measurement.reduced(minutes)[0])


def _possible(signal: Signal, level: float) -> float:
    """The limits are on a reading, so a day's total of many readings can exceed them."""
    highest = np.inf if signal.additive and not signal.daily else signal.limits[1]
    level = float(np.clip(level, signal.limits[0], highest))
    return _LEAST_READING if level == 0 and not signal.zero_counts else level
