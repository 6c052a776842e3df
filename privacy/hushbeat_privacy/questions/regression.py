"""The least-squares line of a measurement against a private attribute, or another signal's mean.

With x the attribute, scaled to [-1, 1], and y the value, the line needs the sums of 1, x, x², y
and xy. A device rounds x and y independently, in a way that keeps all five unbiased, and sends
the pair through one table. Lacking either is the last input.
"""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from hushbeat_core.arrays import Bytes, Floats
from hushbeat_privacy import randomness
from hushbeat_privacy.estimates import Estimate, Totals
from hushbeat_privacy.fields import Bound, Label
from hushbeat_privacy.local import spline
from hushbeat_privacy.local.encoding import outer_products
from hushbeat_privacy.local.grid import Grid
from hushbeat_privacy.local.histogram import Histogram, response_cost
from hushbeat_privacy.local.oracles import Direct, response_table
from hushbeat_privacy.local.symbols import SymbolAggregator, SymbolClient
from hushbeat_privacy.local.table import MAX_SYMBOLS, Table, useful_epsilon
from hushbeat_privacy.measurements import Measurement, MeasurementKeys
from hushbeat_privacy.observations import Observations
from hushbeat_privacy.question import DesignInputs, Question, QuestionName, QuestionSpec, Span
from hushbeat_privacy.questions.attributes import numbers
from hushbeat_privacy.questions.heart_rate import Bpm
from hushbeat_privacy.questions.number import check_range, describe_range
from hushbeat_privacy.reference import Reference
from hushbeat_privacy.roles import Collector
from hushbeat_privacy.signals import HEART_RATE, Signal
from hushbeat_privacy.statistics import DECIMALS, Statistic
from hushbeat_privacy.suppression import clarity_above_zero

# For choosing the grid: a line that rises by this part of a spread from the middle of x to its end.
_TYPICAL_RISE = 1 / 3
# Rounding between two knots has a variance of 1/4 at worst and 1/6 on average.
_WORST_OVER_MEAN_ROUNDING = 1.5
_USUAL_SHARE_WITH_BOTH = 0.9
_MOST_SHARED_INPUTS = 64


class RegressionSpec(MeasurementKeys, QuestionSpec):
    name: QuestionName
    kind: Literal["regression"]
    attribute: Label | None = None
    attribute_range: tuple[Bound, Bound] | None = None
    against: str | None = None  # a signal in place of the attribute
    against_range: tuple[Bound, Bound] | None = None
    range: tuple[Bound, Bound] | None = None
    range_bpm: tuple[Bpm, Bpm] | None = None
    span: Span = "period"

    @model_validator(mode="after")
    def _ranges_rise(self) -> Self:
        if (self.attribute is None) == (self.against is None):
            raise ValueError(
                "a regression needs an `attribute`, or a signal in `against`. Give one"
            )
        key, other = "attribute_range", "against_range"
        if self.against is not None:
            key, other = other, key
        if self._x_range[1] - self._x_range[0] < 1e-9:
            raise ValueError(f"`{key}` must rise, as in [18, 90]")
        if getattr(self, other) is not None:
            raise ValueError(f"`{other}` does not apply beside `{key}`. Remove it")
        if self.range is not None:
            check_range("range", self.range)
        if self.range_bpm and (self.range or self.signal not in (None, HEART_RATE.name)):
            raise ValueError("`range_bpm` is for heart rate alone. Give only `range`")
        if self.range_bpm and self.range_bpm[1] - self.range_bpm[0] < 1:
            raise ValueError("`range_bpm` must rise by 1 or more, as in [50, 110]")
        return self

    @property
    def _x_range(self) -> tuple[float, float]:
        return (self.attribute_range if self.against is None else self.against_range) or (0, 0)

    @property
    def covers(self) -> Span:
        return self.span

    @property
    def signal_names(self) -> tuple[str, ...]:
        return (self.signal or HEART_RATE.name, *([] if self.against is None else [self.against]))

    def measurements(self, signals: Mapping[str, Signal]) -> tuple[Measurement, ...]:
        own, *against = (signals[name] for name in self.signal_names)
        return (self.measurement(own), *(Measurement(signal=signal) for signal in against))

    def check(self, ranges: Mapping[str, tuple[float, float]]) -> None:
        inherits = self.signal_names[0] in ranges and self.baseline is None
        if not (self.range or self.range_bpm or inherits):
            raise ValueError("it needs a `range` to clip the signal to. Add one")

    def derive(self, inputs: DesignInputs) -> "Regression":
        measurement, *against = self.measurements(inputs.signals)
        bounds = self.range or self.range_bpm or inputs.ranges[measurement.signal.name]
        signal = measurement.expected(inputs.length(self.span), bounds, inputs.expected_share_worn)
        most_inputs = _MOST_SHARED_INPUTS if inputs.shared_as_is else MAX_SYMBOLS
        shapes = [
            (intervals, Grid.over(signal, bounds, steps, mean=True))
            for intervals in range(1, 9)
            for steps in range(1, (most_inputs - 1) // (intervals + 2))
        ]

        def cost(shape: tuple[int, Grid]) -> float:
            prior, values = _prior(*shape, signal.share_with_value or 1), _values(*shape)
            errors = values[:, 4] - _TYPICAL_RISE * signal.spread * values[:, 2]
            return response_cost(prior, errors, useful_epsilon(inputs.epsilon), inputs.noise_load)

        intervals, grid = min(shapes, key=cost)
        return Regression(
            name=self.name,
            span=self.span,
            weight=self.weight,
            measurement=measurement,
            against=next(iter(against), None),
            attribute=self.attribute or self.signal_names[1],
            attribute_range=self._x_range,
            intervals=intervals,
            grid=grid,
            table=response_table((intervals + 2) * len(grid.knots) + 1, inputs.epsilon),
        )


class Regression(Question):
    """Input `i * len(grid.knots) + j` is the spline's input i for x, with knot j for y."""

    kind: ClassVar[str] = "regression"
    measurement: Measurement
    against: Measurement | None = None  # if given, `attribute` is its signal's name
    attribute: str
    attribute_range: tuple[float, float]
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
    def client(self) -> "RegressionClient":
        return RegressionClient(self)

    @property
    def aggregator(self) -> SymbolAggregator:
        return SymbolAggregator(Direct(table=self.table))

    @property
    def collector(self) -> "RegressionCollector":
        return RegressionCollector(self)

    @property
    def reference(self) -> "RegressionReference":
        return RegressionReference(self)

    @property
    def measurements(self) -> tuple[Measurement, ...]:
        return (self.measurement, self.against) if self.against else (self.measurement,)

    @property
    def attributes(self) -> tuple[str, ...]:
        return () if self.against else (self.attribute,)

    @property
    def subject(self) -> str:
        x = self.against.phrase(self.span) if self.against else f"its {self.attribute}"
        knots, unit = self.grid.knots, self.grid.signal.unit
        return (
            f"{x}, clipped to {describe_range(self.attribute_range)}, with "
            f"{self.measurement.phrase(self.span)}, clipped to "
            f"{describe_range((knots[0], knots[-1]))} {unit}"
        )

    def definition(self, statistic: Statistic, span_seconds: int) -> Hashable:
        ranges = self.attribute_range, self.grid.knots[0], self.grid.knots[-1]
        return () if statistic.measure == "reports" else ranges

    @property
    def method(self) -> str:
        return f"{self.subject}, by randomized response over {self.table.symbols} answers"

    @property
    def scale(self) -> tuple[float, float]:
        """The attribute is `middle + half * x`."""
        least, most = self.attribute_range
        return (least + most) / 2, (most - least) / 2


@dataclass(frozen=True)
class RegressionClient(SymbolClient):
    question: Regression

    @property
    def ratio(self) -> Fraction:
        return self.question.table.ratio

    def observe(self, observations: Observations) -> Floats:
        question, grid = self.question, self.question.grid
        against = question.against
        x = against.observe(observations) if against else numbers(observations, question.attribute)
        y = np.clip(question.measurement.observe(observations), grid.knots[0], grid.knots[-1])
        return np.column_stack([np.clip(x, *question.attribute_range), y])

    def perturb(self, answers: Floats) -> Bytes:
        grid, table, (middle, half) = self.question.grid, self.question.table, self.question.scale
        absent = np.isnan(answers).any(axis=1)
        attribute, means = np.nan_to_num(answers).T
        column, before, after = spline.bracket((attribute - middle) / half, self.question.intervals)
        draw = randomness.uniform(len(means))
        column = column - (draw < before) + (draw >= 1 - after)
        inputs = column * len(grid.knots) + grid.rounded(means)
        return table.sample(np.where(absent, table.symbols - 1, inputs))[:, None]


@dataclass(frozen=True)
class RegressionCollector(Collector):
    question: Regression

    @property
    def statistics(self) -> tuple[Statistic, Statistic, Statistic]:
        question, unit = self.question, self.question.grid.signal.unit
        per_unit = f"{unit} per unit of {question.attribute}"
        return (
            Statistic(question.exported("slope"), "slope", per_unit, decimals=self._slope_decimals),
            Statistic(question.exported("intercept"), "intercept", unit),
            question.reports,
        )

    def estimate(self, totals: Totals) -> dict[Statistic, Estimate]:
        question = self.question
        values = _values(question.intervals, question.grid)
        counts = Histogram(question.table, totals.sums, totals.noise_variance, values)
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

        middle, half = question.scale
        reach = -middle / half - x
        intercept = question.grid.centre + y + slope * reach
        estimates = (
            estimate(slope / half, of_slope / half),
            estimate(intercept, of_height + reach * of_slope),
            counts.reports,
        )
        return dict(zip(self.statistics, estimates, strict=True))

    @property
    def _slope_decimals(self) -> int:
        """More for a slope as slight as one in bpm per step. Those of version 1 never change."""
        question, knots = self.question, self.question.grid.knots
        if question.against is None and question.grid.signal.name == HEART_RATE.name:
            return DECIMALS
        run_over_rise = 2 * question.scale[1] / (knots[-1] - knots[0])
        return DECIMALS + max(0, math.ceil(math.log10(run_over_rise)))

    @property
    def _scatter(self) -> Floats:
        """Each input's products of the five values, less a generous part for rounding.

        Differences between people vanish from a census's error, and rounding does not.
        """
        intervals, grid = self.question.intervals, self.question.grid
        values = _values(intervals, grid)
        means = _midpoints(grid.knots[0], grid.knots[-1], 4 * (len(grid.knots) - 1))
        chances = np.kron(
            spline.rounding(_midpoints(-1, 1, 4 * intervals), intervals),
            grid.rounding(means)[:, :-1],
        )
        products = outer_products(values)
        rounding = chances @ products[:-1] - outer_products(chances @ values[:-1])
        products[:-1] -= _WORST_OVER_MEAN_ROUNDING * (chances / chances.sum(axis=0)).T @ rounding
        return products


@dataclass(frozen=True)
class RegressionReference(Reference):
    question: Regression

    def truth(self, answers: Floats, devices: Floats) -> dict[Statistic, float]:
        known = ~np.isnan(answers).any(axis=1) & (devices > 0)
        (x, y), weights = answers[known].T, devices[known]
        slope = intercept = np.nan
        if known.any() and x.min() < x.max():
            mean_x, mean_y = np.average([x, y], axis=1, weights=weights)
            slope = weights @ ((x - mean_x) * (y - mean_y)) / (weights @ (x - mean_x) ** 2)
            intercept = mean_y - slope * mean_x
        of_slope, of_intercept, _ = self.question.collector.statistics
        return {of_slope: slope, of_intercept: intercept}

    def extremes(self) -> Floats:
        knots, bounds = self.question.grid.knots, self.question.attribute_range
        return np.array([*((x, y) for x in bounds for y in (knots[0], knots[-1])), [np.nan] * 2])

    def typical_features(self) -> Floats:
        question = self.question
        share = question.measurement.signal.share_with_value or _USUAL_SHARE_WITH_BOTH
        return _prior(question.intervals, question.grid, share) @ question.table.probabilities


def _values(intervals: int, grid: Grid) -> Floats:
    """Inputs by 1, x, x², y and xy, with y counted from the grid's centre."""
    x, xx = (np.repeat(power, len(grid.knots)) for power in spline.powers(intervals))
    y = np.tile(grid.knots, intervals + 2) - grid.centre
    return np.vstack([np.column_stack([np.ones(len(x)), x, xx, y, x * y]), np.zeros(5)])


def _prior(intervals: int, grid: Grid, share_worn: float) -> Floats:
    """An evenly spread attribute that has no bearing on the signal."""
    columns = spline.rounding(_midpoints(-1, 1, 4 * intervals), intervals).mean(axis=0)
    knots = grid.prior(share_worn)
    return np.append(np.kron(columns, knots[:-1]), knots[-1])


def _midpoints(low: float, high: float, count: int) -> Floats:
    return low + (np.arange(count) + 0.5) * (high - low) / count
