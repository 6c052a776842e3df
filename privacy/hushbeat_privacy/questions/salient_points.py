"""A period's curve, simplified to the few points where its trend turns (Kim, Jang and Yoo, 2018).

A fair coin, tossed whatever the data, decides what a report holds: the simplified curve's height
in a step that is also drawn whatever the data, or one of its turning points. Either way one
symbol passes through one table, so the report's ε is that of the worse table.
"""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from hushbeat_core.arrays import Bools, Bytes, Floats, Ints
from hushbeat_core.errors import UserError
from hushbeat_core.times import DAY, format_duration
from hushbeat_privacy import randomness
from hushbeat_privacy.estimates import Estimate, Totals
from hushbeat_privacy.fields import Duration
from hushbeat_privacy.local.symbols import SymbolAggregator, SymbolClient
from hushbeat_privacy.local.table import count_symbols
from hushbeat_privacy.measurements import Measurement
from hushbeat_privacy.observations import Observations
from hushbeat_privacy.question import DesignInputs, Question, QuestionName, QuestionSpec, Span
from hushbeat_privacy.questions import curves
from hushbeat_privacy.questions.heart_rate import Bpm
from hushbeat_privacy.questions.number import Number, NumberOptions
from hushbeat_privacy.questions.turning_points import MAX_SLOTS, SIDES, TurningPoints
from hushbeat_privacy.reference import Reference, weighted_mean
from hushbeat_privacy.roles import Collector
from hushbeat_privacy.signals import HEART_RATE
from hushbeat_privacy.statistics import SHARE_LIMITS, Statistic

MIN_STEPS, MAX_STEPS = 3, 256
_USUAL_STEPS, _USUAL_SLOTS = 96, 8
_WORD_BITS = 32


class SalientPointsSpec(QuestionSpec):
    name: QuestionName
    kind: Literal["salient-points"]
    points: Annotated[int, Field(ge=3, le=32, strict=True)] = 10
    curve_step: Duration | None = None
    turn_step: Duration | None = None
    range_bpm: tuple[Bpm, Bpm] | None = None

    @property
    def obstacle_to_sharing(self) -> str:
        return "of the kind `salient-points`"

    def check(self, ranges: Mapping[str, tuple[float, float]]) -> None:
        low, high = self.range_bpm or ranges.get(HEART_RATE.name, (0, 0))
        if high - low < 1:
            raise ValueError("it needs a `range_bpm` that rises by 1 or more, as in [40, 200]")

    @property
    def covers(self) -> Span:
        return "period"

    def derive(self, inputs: DesignInputs) -> "SalientPoints":
        steps, bounds = self._steps(inputs), self.range_bpm or inputs.ranges[HEART_RATE.name]
        signal = inputs.signals[HEART_RATE.name]
        half = replace(inputs, expected_reports=inputs.expected_reports / 2)
        return SalientPoints(
            name=self.name,
            span="period",
            weight=self.weight,
            points=self.points,
            steps=steps,
            step_seconds=inputs.period_seconds // steps,
            curve=Number.design(
                Measurement(signal=signal),
                NumberOptions(range=bounds),
                replace(half, expected_reports=half.expected_reports / steps),
            ),
            turning=TurningPoints.design(
                signal, self._slots(steps, inputs), bounds, inputs.epsilon, half.noise_load
            ),
        )

    def _steps(self, inputs: DesignInputs) -> int:
        period = inputs.period_seconds
        fitting = [n for n in range(MIN_STEPS, MAX_STEPS + 1) if period % (60 * n) == 0]
        if self.curve_step is not None:
            wanted = [n for n in fitting if n * self.curve_step == period]
        else:
            usual = [n for n in fitting if n <= _USUAL_STEPS]
            wanted = [n for n in usual if n * inputs.window_seconds == period] or usual or fitting
        if not wanted:
            raise UserError(
                f"The question {self.name!r} must cut the period of {format_duration(period)} "
                f"into {MIN_STEPS} to {MAX_STEPS} equal steps of whole minutes. "
                f"Change {'`curve_step`' if fitting else '`time.period`'}."
            )
        return wanted[-1]

    def _slots(self, steps: int, inputs: DesignInputs) -> int:
        fitting = [n for n in range(1, MAX_SLOTS + 1) if steps % n == 0]
        if self.turn_step is None:
            return max(n for n in fitting if n <= _USUAL_SLOTS)
        for slots in fitting:
            if slots * self.turn_step == inputs.period_seconds:
                return slots
        raise UserError(
            f"The question {self.name!r} must cut the period into at most {MAX_SLOTS} equal slots, "
            f"each a multiple of {format_duration(inputs.period_seconds // steps)}. "
            "Change `turn_step`."
        )


class SalientPoints(Question):
    """The symbols are the coin, the step, the height and the turning point.

    The coin is 0 for the curve and 1 for a turning point, and the other side's symbols are 0.
    An answer holds the points' steps, their heights, and a bit for each step with a reading.
    """

    kind: ClassVar[str] = "salient-points"
    points: int
    steps: Annotated[int, Field(ge=MIN_STEPS, le=MAX_STEPS)]
    step_seconds: Annotated[int, Field(ge=60, le=366 * DAY)]
    curve: Number
    turning: TurningPoints

    @model_validator(mode="after")
    def _slots_hold_whole_steps(self) -> Self:
        if self.steps % self.turning.slots:
            raise ValueError("a slot must be a whole number of steps")
        return self

    @property
    def client(self) -> "SalientPointsClient":
        return SalientPointsClient(self)

    @property
    def aggregator(self) -> SymbolAggregator:
        return SymbolAggregator(SalientPointsFeatures(self))

    @property
    def collector(self) -> "SalientPointsCollector":
        return SalientPointsCollector(self)

    @property
    def reference(self) -> "SalientPointsReference":
        return SalientPointsReference(self)

    @property
    def measurements(self) -> tuple[Measurement]:
        return self.curve.measurements

    @property
    def subject(self) -> str:
        (low, high), unit = self.curve.options.range, self.signals[0].unit
        return (
            f"the period's curve, clipped to {low:g}–{high:g} {unit} and simplified to "
            f"{self.points} points"
        )

    @property
    def method(self) -> str:
        return (
            f"{self.subject}; on the toss of a coin, its height at a random time through "
            f"the {self.curve.mechanism} table, or one turning point by randomized response"
        )

    def definition(self, statistic: Statistic, span_seconds: int) -> Hashable:
        curve = self.curve.options.range, self.points, self.steps, self.step_seconds
        return () if statistic.measure == "reports" else (statistic.label, curve)

    @property
    def count_scale(self) -> int:
        """What a turning point adds to its symbol's feature: as long as a height's features."""
        return max(1, math.isqrt(self.curve.encoding.squared_sensitivity))


@dataclass(frozen=True)
class SalientPointsClient(SymbolClient):
    question: SalientPoints

    @property
    def ratio(self) -> Fraction:
        return max(self.question.curve.client.ratio, self.question.turning.table.ratio)

    def observe(self, observations: Observations) -> Floats:
        question = self.question
        minutes = observations.signals[question.signals[0].name].means
        means = curves.step_means(minutes, question.steps)
        return self.simplify(np.clip(means, *question.curve.options.range))

    def simplify(self, means: Floats) -> Floats:
        """The answers of people with these means in each step."""
        steps = curves.simplify(means, self.question.points)
        places = np.arange(self.question.steps)
        bits = ~np.isnan(means) * 2.0 ** (places % _WORD_BITS)
        words = np.add.reduceat(bits, places[::_WORD_BITS], axis=1)
        return np.hstack([steps, np.take_along_axis(means, steps, axis=1), words])

    def height(self, answers: Floats, step: Ints) -> Floats:
        """Each simplified curve in its row's step, or NaN where that step has no reading."""
        words = answers[np.arange(len(step)), 2 * self.question.points + step // _WORD_BITS]
        worn = words.astype(np.int64) >> step % _WORD_BITS & 1
        return np.where(worn, curves.height_at(*self._points(answers), step), np.nan)

    def turns(self, answers: Floats) -> tuple[Bools, Ints, Floats]:
        """For each point: whether the curve turns there, its cell and its height."""
        steps, heights = self._points(answers)
        kinds, slots = curves.turns(heights), self.question.turning.slots
        cells = steps.astype(np.int64) * slots // self.question.steps + slots * (kinds < 0)
        return kinds != 0, cells, heights

    def _points(self, answers: Floats) -> tuple[Floats, Floats]:
        count = self.question.points
        return answers[:, :count], answers[:, count : 2 * count]

    def perturb(self, answers: Floats) -> Bytes:
        question, symbols = self.question, np.zeros((len(answers), 4), np.uint8)
        symbols[:, 0] = coins = randomness.below(2, len(answers))

        rows = np.flatnonzero(coins == 0)
        symbols[rows, 1] = step = randomness.below(question.steps, len(rows))
        height = self.height(answers[rows], step)
        symbols[rows, 2:3] = question.curve.client.perturb(height[:, None])

        rows = np.flatnonzero(coins == 1)
        turning, cells, heights = self.turns(answers[rows])
        rank = randomness.uniform(len(rows)) * turning.sum(axis=1)
        point = np.arange(len(rows)), (turning.cumsum(axis=1) > rank[:, None]).argmax(axis=1)
        height = np.where(turning[point], heights[point], np.nan)
        symbols[rows, 3] = question.turning.perturb(cells[point], height)
        return symbols


@dataclass(frozen=True)
class SalientPointsFeatures:
    """A height's features for each step, then a count for each symbol of a turning point."""

    question: SalientPoints

    @property
    def alphabet(self) -> tuple[int, ...]:
        question = self.question
        return (
            2,
            question.steps,
            *question.curve.encoding.alphabet,
            question.turning.table.symbols,
        )

    @property
    def width(self) -> int:
        question = self.question
        return question.steps * question.curve.encoding.width + question.turning.table.symbols

    @property
    def squared_sensitivity(self) -> int:
        return max(self.question.curve.encoding.squared_sensitivity, self.question.count_scale**2)

    def tally(self, symbols: Bytes, groups: Ints, group_count: int) -> Ints:
        question, heads = self.question, symbols[:, 0] == 0
        steps, size = question.steps, question.turning.table.symbols
        places = groups[heads] * steps + symbols[heads, 1]
        heights = question.curve.encoding.tally(symbols[heads, 2:3], places, group_count * steps)
        counts = count_symbols(symbols[~heads, 3], size, groups[~heads], group_count)
        heights = heights.reshape(group_count, self.width - size)
        return np.hstack([heights, question.count_scale * counts])


@dataclass(frozen=True)
class SalientPointsCollector(Collector):
    question: SalientPoints

    @property
    def statistics(self) -> tuple[Statistic, ...]:
        """The curve in each step, each cell's share of its side, each cell's height, reports."""
        question, step = self.question, self.question.step_seconds
        unit, bounds = question.signals[0].unit, question.curve.options.range
        slot = question.steps // question.turning.slots * step
        cells = [
            (side, (index * slot, slot))
            for side in SIDES
            for index in range(question.turning.slots)
        ]

        def height(name: str, label: str | None, part: tuple[int, int]) -> Statistic:
            name = question.exported(f"{name}_{unit}")
            return Statistic(name, "mean", unit, bounds, label=label, part=part)

        def share(side: str, part: tuple[int, int]) -> Statistic:
            name = question.exported(f"{side}_share")
            return Statistic(name, "share", limits=SHARE_LIMITS, label=side, part=part)

        return (
            *(height("curve", None, (index * step, step)) for index in range(question.steps)),
            *(share(side, part) for side, part in cells),
            *(height(side, side, part) for side, part in cells),
            question.reports,
        )

    def estimate(self, totals: Totals) -> dict[Statistic, Estimate]:
        question, curve = self.question, []
        heights, counts = np.hsplit(totals.sums, [question.steps * question.curve.encoding.width])
        rate, scale = totals.sampling_rate / 2 / question.steps, question.count_scale
        reports, shares, levels = question.turning.read(
            counts / scale, totals.noise_variance / scale**2
        )
        for sums in np.hsplit(heights, question.steps):
            step = Totals(sums, totals.noise_variance, rate)
            mean, more = question.curve.collector.estimate(step).values()
            curve.append(mean)
            reports = Estimate.normal(reports.value + more.value, reports.variance + more.variance)
        return dict(zip(self.statistics, [*curve, *shares, *levels, reports], strict=True))


@dataclass(frozen=True)
class SalientPointsReference(Reference):
    question: SalientPoints

    def truth(self, answers: Floats, devices: Floats) -> dict[Statistic, float]:
        """The simplified curves' statistics. A device's turning points share its weight evenly."""
        question, slots = self.question, self.question.turning.slots
        curve, shares, levels = [], [], []
        for step in range(question.steps):
            height = question.client.height(answers, np.full(len(devices), step))
            worn = ~np.isnan(height)
            curve.append(weighted_mean(height[worn], devices[worn]))
        turning, cells, heights = question.client.turns(answers)
        each = devices / np.maximum(turning.sum(axis=1), 1)
        weights, cells = (turning * each[:, None])[turning], cells[turning]
        for cell in range(2 * slots):
            shares.append(weighted_mean(cells == cell, weights * (cells // slots == cell // slots)))
            levels.append(weighted_mean(heights[turning], weights * (cells == cell)))
        statistics = question.collector.statistics[:-1]
        return dict(zip(statistics, [*curve, *shares, *levels], strict=True))

    def extremes(self) -> Floats:
        flat = np.repeat(self.question.curve.reference.extremes(), self.question.steps, axis=1)
        peak, trough = flat[0].copy(), flat[-2].copy()
        peak[1], trough[1] = trough[0], peak[0]
        return self.question.client.simplify(np.vstack([flat, peak, trough]))

    def typical_features(self) -> Floats:
        question = self.question
        heights = np.tile(
            question.curve.encoding.typical_features() / question.steps, question.steps
        )
        return np.append(heights, question.count_scale * question.turning.typical_counts()) / 2
