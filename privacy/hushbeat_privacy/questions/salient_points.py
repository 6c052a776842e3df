"""A period's curve, simplified to the few points where its trend turns (Kim, Jang and Yoo, 2018).

A fair coin, tossed whatever the data, decides what a report holds: the simplified curve's height
in a step that is also drawn whatever the data, or one of its turning points. Either way one
symbol passes through one table, so the report's ε is that of the worse table.
"""

import math
from dataclasses import replace
from fractions import Fraction
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from hushbeat_core.arrays import Bools, Bytes, Floats, Ints
from hushbeat_core.errors import UserError
from hushbeat_core.times import format_duration
from hushbeat_privacy import randomness
from hushbeat_privacy.estimates import Estimate, Totals
from hushbeat_privacy.fields import Duration
from hushbeat_privacy.local.table import count_symbols
from hushbeat_privacy.questions import curves
from hushbeat_privacy.questions.base import DesignInputs, Observations, Question, QuestionSpec, Span
from hushbeat_privacy.questions.heart_rate import HeartRate, HeartRateSpec
from hushbeat_privacy.questions.oracles import weighted_mean
from hushbeat_privacy.questions.turning_points import MAX_SLOTS, SIDES, TurningPoints

MIN_STEPS, MAX_STEPS = 3, 256
_USUAL_STEPS, _USUAL_SLOTS = 96, 8
_WORD_BITS = 32


class SalientPointsSpec(QuestionSpec):
    kind: Literal["salient-points"]
    points: Annotated[int, Field(ge=3, le=32, strict=True)] = 10
    curve_step: Duration | None = None
    turn_step: Duration | None = None

    @property
    def covers(self) -> Span:
        return "period"

    def derive(self, setting: DesignInputs) -> "SalientPoints":
        steps = self._steps(setting)
        half = replace(setting, expected_reports=setting.expected_reports / 2)
        return SalientPoints(
            name=self.name,
            span="period",
            weight=self.weight,
            ask=self,
            steps=steps,
            step_seconds=setting.period_seconds // steps,
            curve=HeartRateSpec(range_bpm=setting.range_bpm).derive(
                replace(half, expected_reports=half.expected_reports / steps)
            ),
            turning=TurningPoints.design(
                self._slots(steps, setting), setting.range_bpm, setting.epsilon, half.noise_load
            ),
        )

    def _steps(self, setting: DesignInputs) -> int:
        period = setting.period_seconds
        fitting = [n for n in range(MIN_STEPS, MAX_STEPS + 1) if period % (60 * n) == 0]
        if self.curve_step is not None:
            wanted = [n for n in fitting if n * self.curve_step == period]
        else:
            usual = [n for n in fitting if n <= _USUAL_STEPS]
            wanted = [n for n in usual if n * setting.window_seconds == period] or usual or fitting
        if not wanted:
            raise UserError(
                f"The question {self.name!r} must cut the period of {format_duration(period)} "
                f"into {MIN_STEPS} to {MAX_STEPS} equal steps of whole minutes. "
                f"Change {'`curve_step`' if fitting else '`time.period`'}."
            )
        return wanted[-1]

    def _slots(self, steps: int, setting: DesignInputs) -> int:
        fitting = [n for n in range(1, MAX_SLOTS + 1) if steps % n == 0]
        if self.turn_step is None:
            return max(n for n in fitting if n <= _USUAL_SLOTS)
        for slots in fitting:
            if slots * self.turn_step == setting.period_seconds:
                return slots
        raise UserError(
            f"The question {self.name!r} must cut the period into at most {MAX_SLOTS} equal slots, "
            f"each a multiple of {format_duration(setting.period_seconds // steps)}. "
            "Change `turn_step`."
        )


class SalientPoints(Question):
    """The symbols are the coin, the step, the height and the turning point.

    The coin is 0 for the curve and 1 for a turning point, and the other side's symbols are 0.
    An observation holds the points' steps, their bpm, and a bit for each step with a reading.
    """

    kind: Literal["salient-points"] = "salient-points"
    ask: SalientPointsSpec
    steps: Annotated[int, Field(ge=MIN_STEPS, le=MAX_STEPS)]
    step_seconds: Annotated[int, Field(ge=60)]
    curve: HeartRate
    turning: TurningPoints

    @model_validator(mode="after")
    def _slots_hold_whole_steps(self) -> Self:
        if self.steps % self.turning.slots:
            raise ValueError("a slot must be a whole number of steps")
        return self

    @property
    def alphabet(self) -> tuple[int, ...]:
        return (2, self.steps, *self.curve.alphabet, self.turning.table.symbols)

    @property
    def ratio(self) -> Fraction:
        return max(self.curve.ratio, self.turning.table.ratio)

    @property
    def width(self) -> int:
        return self.steps * self.curve.width + self.turning.table.symbols

    @property
    def squared_sensitivity(self) -> int:
        return max(self.curve.squared_sensitivity, self._count_scale**2)

    @property
    def _count_scale(self) -> int:
        """What a turning point adds to its symbol's feature: as long as a height's features."""
        return max(1, math.isqrt(self.curve.squared_sensitivity))

    @property
    def method(self) -> str:
        low, high = self.curve.ask.range_bpm
        return (
            f"the period's curve, clipped to {low:g}–{high:g} bpm and simplified to "
            f"{self.ask.points} points; on the toss of a coin, its height at a random time through "
            f"the {self.curve.mechanism} table, or one turning point by randomized response"
        )

    def observe(self, wearers: Observations) -> Floats:
        means = np.clip(curves.step_means(wearers.minutes, self.steps), *self.curve.ask.range_bpm)
        return self._observe(means)

    def _observe(self, means: Floats) -> Floats:
        steps = curves.simplify(means, self.ask.points)
        places = np.arange(self.steps)
        bits = ~np.isnan(means) * 2.0 ** (places % _WORD_BITS)
        words = np.add.reduceat(bits, places[::_WORD_BITS], axis=1)
        return np.hstack([steps, np.take_along_axis(means, steps, axis=1), words])

    def _points(self, observations: Floats) -> tuple[Floats, Floats]:
        count = self.ask.points
        return observations[:, :count], observations[:, count : 2 * count]

    def _height(self, observations: Floats, step: Ints) -> Floats:
        """NaN in a step with no reading, as for the heart-rate question."""
        words = observations[np.arange(len(step)), 2 * self.ask.points + step // _WORD_BITS]
        worn = words.astype(np.int64) >> step % _WORD_BITS & 1
        return np.where(worn, curves.height_at(*self._points(observations), step), np.nan)

    def _turns(self, observations: Floats) -> tuple[Bools, Ints, Floats]:
        """For each point: whether the curve turns there, its cell and its bpm."""
        steps, bpm = self._points(observations)
        kinds, slots = curves.turns(bpm), self.turning.slots
        return kinds != 0, steps.astype(np.int64) * slots // self.steps + slots * (kinds < 0), bpm

    def perturb(self, observations: Floats) -> Bytes:
        symbols = np.zeros((len(observations), 4), np.uint8)
        symbols[:, 0] = coins = randomness.below(2, len(observations))

        rows = np.flatnonzero(coins == 0)
        symbols[rows, 1] = step = randomness.below(self.steps, len(rows))
        symbols[rows, 2:3] = self.curve.perturb(self._height(observations[rows], step)[:, None])

        rows = np.flatnonzero(coins == 1)
        turning, cells, bpm = self._turns(observations[rows])
        rank = randomness.uniform(len(rows)) * turning.sum(axis=1)
        point = np.arange(len(rows)), (turning.cumsum(axis=1) > rank[:, None]).argmax(axis=1)
        height = np.where(turning[point], bpm[point], np.nan)
        symbols[rows, 3] = self.turning.perturb(cells[point], height)
        return symbols

    def extremes(self) -> Floats:
        flat = np.repeat(self.curve.extremes(), self.steps, axis=1)
        peak, trough = flat[0].copy(), flat[-2].copy()
        peak[1], trough[1] = trough[0], peak[0]
        return self._observe(np.vstack([flat, peak, trough]))

    def tally(self, symbols: Bytes, groups: Ints, group_count: int) -> Ints:
        heads = symbols[:, 0] == 0
        places = groups[heads] * self.steps + symbols[heads, 1]
        heights = self.curve.tally(symbols[heads, 2:3], places, group_count * self.steps)
        size = self.turning.table.symbols
        counts = count_symbols(symbols[~heads, 3], size, groups[~heads], group_count)
        heights = heights.reshape(group_count, self.width - size)
        return np.hstack([heights, self._count_scale * counts])

    def typical_features(self) -> Floats:
        heights = np.tile(self.curve.typical_features() / self.steps, self.steps)
        return np.append(heights, self._count_scale * self.turning.typical_counts()) / 2

    def read(self, totals: Totals) -> dict[str, Estimate]:
        heights, counts = np.hsplit(totals.sums, [self.steps * self.curve.width])
        rate, scale = totals.sampling_rate / 2 / self.steps, self._count_scale
        reports, shares, levels = self.turning.read(
            counts / scale, totals.noise_variance / scale**2
        )
        statistics = {}
        for step, sums in enumerate(np.hsplit(heights, self.steps)):
            read = self.curve.read(Totals(sums, totals.noise_variance, rate))
            part = (step * self.step_seconds, self.step_seconds)
            statistics[self.statistic(f"curve_bpm@{step}")] = replace(read["mean_bpm"], part=part)
            more = read["reports"]
            reports = Estimate.normal(reports.value + more.value, reports.variance + more.variance)
        seconds = self.steps // self.turning.slots * self.step_seconds
        for name, estimates in (("share", shares), ("bpm", levels)):
            for cell, estimate in enumerate(estimates):
                part = (cell % self.turning.slots * seconds, seconds)
                statistics[self._of_cell(name, cell)] = replace(estimate, part=part)
        return {**statistics, self.statistic("reports"): reports}

    def _of_cell(self, name: str, cell: int) -> str:
        side, slot = divmod(cell, self.turning.slots)
        return self.statistic(f"{SIDES[side]}_{name}@{slot}")

    def truth(self, observations: Floats, devices: Floats) -> dict[str, float]:
        """Of the simplified curves. A device's weight is split evenly among its turning points."""
        truth = {}
        for step in range(self.steps):
            height = self._height(observations, np.full(len(devices), step))
            worn = ~np.isnan(height)
            truth[self.statistic(f"curve_bpm@{step}")] = weighted_mean(height[worn], devices[worn])
        turning, cells, bpm = self._turns(observations)
        each = devices / np.maximum(turning.sum(axis=1), 1)
        weights, cells, bpm = (turning * each[:, None])[turning], cells[turning], bpm[turning]
        for cell in range(2 * self.turning.slots):
            side = cells // self.turning.slots == cell // self.turning.slots
            truth[self._of_cell("share", cell)] = weighted_mean(cells == cell, weights * side)
            truth[self._of_cell("bpm", cell)] = weighted_mean(bpm, weights * (cells == cell))
        return truth
