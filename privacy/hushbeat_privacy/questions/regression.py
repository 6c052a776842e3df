"""The least-squares line of a span's mean heart rate against a private attribute.

With x the attribute, scaled to [-1, 1], and y the mean, the line needs the sums of 1, x, x², y
and xy. A device rounds x and y independently, in a way that keeps all five unbiased, and sends
the pair through one table. Lacking either is the last input.
"""

from fractions import Fraction
from functools import cached_property
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from hushbeat_core.arrays import Bytes, Floats, Ints
from hushbeat_privacy import randomness
from hushbeat_privacy.estimates import Estimate, Totals
from hushbeat_privacy.fields import Label
from hushbeat_privacy.local.encoding import outer_products
from hushbeat_privacy.local.grid import Grid
from hushbeat_privacy.local.table import MAX_SYMBOLS, Table, count_symbols, useful_epsilon
from hushbeat_privacy.questions import spline
from hushbeat_privacy.questions.attributes import numbers
from hushbeat_privacy.questions.base import DesignInputs, Observations, Question, QuestionSpec, Span
from hushbeat_privacy.questions.heart_rate import Bpm
from hushbeat_privacy.questions.histogram import Histogram, response_cost
from hushbeat_privacy.questions.oracles import response_table
from hushbeat_privacy.suppression import clarity_above_zero

Bound = Annotated[float, Field(ge=-1e12, le=1e12)]
# For choosing the grid: a line that rises this much from the middle of x to its end.
_TYPICAL_RISE_BPM = 5.0
# Rounding between two knots has a variance of 1/4 at worst and 1/6 on average.
_WORST_OVER_MEAN_ROUNDING = 1.5


class RegressionSpec(QuestionSpec):
    kind: Literal["regression"]
    attribute: Label
    attribute_range: tuple[Bound, Bound]
    range_bpm: tuple[Bpm, Bpm] | None = None
    span: Span = "period"

    @model_validator(mode="after")
    def _ranges_rise(self) -> Self:
        if self.attribute_range[1] - self.attribute_range[0] < 1e-9:
            raise ValueError("`attribute_range` must rise, as in [18, 90]")
        if self.range_bpm and self.range_bpm[1] - self.range_bpm[0] < 1:
            raise ValueError("`range_bpm` must rise by 1 or more, as in [50, 110]")
        return self

    @property
    def covers(self) -> Span:
        return self.span

    def derive(self, setting: DesignInputs) -> "Regression":
        shapes = [
            (intervals, Grid.over(self.range_bpm or setting.range_bpm, steps, mean=True))
            for intervals in range(1, 9)
            for steps in range(1, (MAX_SYMBOLS - 1) // (intervals + 2))
        ]

        def cost(shape: tuple[int, Grid]) -> float:
            prior, values = _prior(*shape, setting.expected_share_worn), _values(*shape)
            errors = values[:, 4] - _TYPICAL_RISE_BPM * values[:, 2]
            return response_cost(prior, errors, useful_epsilon(setting.epsilon), setting.noise_load)

        intervals, grid = min(shapes, key=cost)
        return Regression(
            name=self.name,
            span=self.span,
            weight=self.weight,
            ask=self,
            intervals=intervals,
            grid=grid,
            table=response_table((intervals + 2) * len(grid.knots) + 1, setting.epsilon),
        )


class Regression(Question):
    """Input `i * len(grid.knots) + j` is the spline's input i for x, with knot j for y."""

    kind: Literal["regression"] = "regression"
    ask: RegressionSpec
    intervals: Annotated[int, Field(ge=1)]
    grid: Grid
    table: Table

    @model_validator(mode="after")
    def _table_fits_grid(self) -> Self:
        inputs = (self.intervals + 2) * len(self.grid.knots) + 1
        if not len(self.table.weights) == self.table.symbols == inputs:
            raise ValueError("the table needs a row and a symbol for each pair, and one more")
        return self

    @property
    def alphabet(self) -> tuple[int, ...]:
        return (self.table.symbols,)

    @property
    def ratio(self) -> Fraction:
        return self.table.ratio

    @property
    def width(self) -> int:
        return self.table.symbols

    @property
    def squared_sensitivity(self) -> int:
        return 1

    @property
    def method(self) -> str:
        least, most = self.ask.attribute_range
        return (
            f"its {self.ask.attribute}, clipped to {least:g}–{most:g}, with the {self.span}'s "
            f"mean, clipped to {self.grid.knots[0]:g}–{self.grid.knots[-1]:g} bpm, by randomized "
            f"response over {self.table.symbols} answers"
        )

    @property
    def _scale(self) -> tuple[float, float]:
        """The attribute is `middle + half * x`."""
        least, most = self.ask.attribute_range
        return (least + most) / 2, (most - least) / 2

    def observe(self, wearers: Observations) -> Floats:
        attribute = np.clip(numbers(wearers, self.ask.attribute), *self.ask.attribute_range)
        bpm = np.clip(wearers.mean_bpm, self.grid.knots[0], self.grid.knots[-1])
        return np.column_stack([attribute, bpm])

    def perturb(self, observations: Floats) -> Bytes:
        middle, half = self._scale
        absent = np.isnan(observations).any(axis=1)
        attribute, bpm = np.nan_to_num(observations).T
        column, before, after = spline.bracket((attribute - middle) / half, self.intervals)
        draw = randomness.uniform(len(bpm))
        column = column - (draw < before) + (draw >= 1 - after)
        knot, chance = self.grid.bracket(bpm)
        inputs = column * len(self.grid.knots) + knot + (randomness.uniform(len(bpm)) < chance)
        return self.table.sample(np.where(absent, self.table.symbols - 1, inputs))[:, None]

    def extremes(self) -> Floats:
        bpms = (self.grid.knots[0], self.grid.knots[-1])
        return np.array([*((x, y) for x in self.ask.attribute_range for y in bpms), [np.nan] * 2])

    def tally(self, symbols: Bytes, groups: Ints, group_count: int) -> Ints:
        return count_symbols(symbols[:, 0], self.width, groups, group_count)

    def typical_features(self) -> Floats:
        return _prior(self.intervals, self.grid, 0.9) @ self.table.probabilities

    def read(self, totals: Totals) -> dict[str, Estimate]:
        values = _values(self.intervals, self.grid)
        counts = Histogram(self.table, totals.sums, totals.noise_variance, values)
        count = np.maximum(counts.totals[:, 0], 0.5)
        _, x, xx, y, xy = counts.totals.T / count
        spread = np.maximum(xx - x**2, 1e-9)
        slope = (xy - x * y) / spread

        # The delta method: each error as a combination of the five totals' errors.
        zero, one = np.zeros(len(x)), np.ones(len(x))
        of_spread = np.array([x**2 - spread, -2 * x, one, zero, zero]) / count
        of_product = np.array([2 * x * y - xy, -y, zero, -x, one]) / count
        of_slope = (of_product - slope * of_spread) / spread
        of_height = np.array([slope * x - y, -slope, zero, one, zero]) / count
        clarity = np.minimum(
            counts.clarity(0), clarity_above_zero(spread, counts.variance(of_spread.T))
        )
        scatter = counts.total_of(self._scatter).reshape(-1, 5, 5)

        def estimate(value: Floats, errors: Floats) -> Estimate:
            variance = counts.variance(errors.T)
            between_people = np.einsum("ir,rij,jr->r", errors, scatter, errors)
            variance -= totals.sampling_rate * np.clip(between_people, 0, variance)
            return Estimate.normal(value, variance).no_clearer_than(clarity)

        middle, half = self._scale
        reach = -middle / half - x
        intercept = self.grid.centre_bpm + y + slope * reach
        return {
            self.statistic("slope"): estimate(slope / half, of_slope / half),
            self.statistic("intercept"): estimate(intercept, of_height + reach * of_slope),
            self.statistic("reports"): counts.reports,
        }

    @cached_property
    def _scatter(self) -> Floats:
        """Each input's products of the five values, less a generous part for rounding.

        Differences between people vanish from a census's error, and rounding does not.
        """
        values = _values(self.intervals, self.grid)
        bpm = _midpoints(self.grid.knots[0], self.grid.knots[-1], 4 * (len(self.grid.knots) - 1))
        chances = np.kron(
            spline.rounding(_midpoints(-1, 1, 4 * self.intervals), self.intervals),
            self.grid.rounding(bpm)[:, :-1],
        )
        products = outer_products(values)
        rounding = chances @ products[:-1] - outer_products(chances @ values[:-1])
        products[:-1] -= _WORST_OVER_MEAN_ROUNDING * (chances / chances.sum(axis=0)).T @ rounding
        return products

    def truth(self, observations: Floats, devices: Floats) -> dict[str, float]:
        known = ~np.isnan(observations).any(axis=1) & (devices > 0)
        (x, y), weights = observations[known].T, devices[known]
        slope = intercept = np.nan
        if known.any() and x.min() < x.max():
            mean_x, mean_y = np.average([x, y], axis=1, weights=weights)
            slope = weights @ ((x - mean_x) * (y - mean_y)) / (weights @ (x - mean_x) ** 2)
            intercept = mean_y - slope * mean_x
        return {self.statistic("slope"): slope, self.statistic("intercept"): intercept}


def _values(intervals: int, grid: Grid) -> Floats:
    """Inputs by 1, x, x², y and xy, with y counted from the grid's centre."""
    x, xx = (np.repeat(power, len(grid.knots)) for power in spline.powers(intervals))
    y = np.tile(grid.knots, intervals + 2) - grid.centre_bpm
    return np.vstack([np.column_stack([np.ones(len(x)), x, xx, y, x * y]), np.zeros(5)])


def _prior(intervals: int, grid: Grid, share_worn: float) -> Floats:
    """An evenly spread attribute that has no bearing on the heart rate."""
    columns = spline.rounding(_midpoints(-1, 1, 4 * intervals), intervals).mean(axis=0)
    knots = grid.prior(share_worn)
    return np.append(np.kron(columns, knots[:-1]), knots[-1])


def _midpoints(low: float, high: float, count: int) -> Floats:
    return low + (np.arange(count) + 0.5) * (high - low) / count
