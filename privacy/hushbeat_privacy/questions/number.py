"""A measurement over a span: its mean across the fleet, its spread, zones, bins and quantiles.

The range is cut into *cells* at the edges of the zones and bins that the plan wants. A device
rounds its clipped value at random to a neighbouring *knot* in its own cell, so that the mean, each
cell's share and, if wanted, the mean square stay unbiased. "No reading" is the last input.
"""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import pairwise
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from hushbeat_core.arrays import Bytes, Floats
from hushbeat_core.errors import UserError
from hushbeat_privacy.estimates import Estimate, Totals
from hushbeat_privacy.fields import Bound, Section
from hushbeat_privacy.local.encoding import Encoding, TotalsDecoder
from hushbeat_privacy.local.grid import Grid
from hushbeat_privacy.local.symbols import SymbolAggregator, SymbolClient
from hushbeat_privacy.measurements import Measurement, MeasurementKeys
from hushbeat_privacy.observations import Observations
from hushbeat_privacy.question import DesignInputs, Question, QuestionName, QuestionSpec, Span
from hushbeat_privacy.ratios import Ratio
from hushbeat_privacy.reference import Reference
from hushbeat_privacy.roles import Collector
from hushbeat_privacy.signals import HEART_RATE, Signal
from hushbeat_privacy.statistics import SHARE_LIMITS, Measure, Statistic

Output = Literal["mean", "sd", "coverage", "zones", "histogram", "quantiles"]
Wanted = Literal["mean", "sd", "reports", "share_with_value", "histogram", "quantiles"]
_OUTPUTS: dict[Wanted, Output] = {
    "sd": "sd",
    "share_with_value": "coverage",
    "histogram": "histogram",
    "quantiles": "quantiles",
}
MAX_CELLS = 40
# Exports have four decimals.
_NARROWEST_RANGE = 0.1
_LEAST_CHANGE_BPM, _LEAST_CHANGE_IN_SPREADS = 1.0, 0.1


class NumberOptions(Section):
    """What to release of a number, in its signal's unit."""

    range: tuple[float, float]
    outputs: frozenset[Output] = frozenset({"mean"})
    zone_edges: tuple[float, ...] = ()
    histogram_bins: int = 16
    quantiles: tuple[float, ...] = ()
    suffix: str = ""  # ends the names of the mean and the quantiles, as in `mean_bpm`
    coverage_name: str = "share_worn"

    @property
    def zone_bounds(self) -> tuple[float, ...]:
        return (self.range[0], *self.zone_edges, self.range[1])

    @property
    def bin_bounds(self) -> tuple[float, ...]:
        low, high = self.range
        decimals = 2 - min(0, math.floor(math.log10(high - low)))
        inner = np.linspace(low, high, self.histogram_bins + 1)[1:-1].round(decimals)
        return (low, *inner.tolist(), high)

    @property
    def partitions(self) -> list[tuple[float, ...]]:
        """The bounds of the zones and of the bins, as far as they are wanted."""
        zones = [self.zone_bounds] if "zones" in self.outputs else []
        return zones + ([self.bin_bounds] if self.outputs & {"histogram", "quantiles"} else [])

    @property
    def cell_bounds(self) -> tuple[float, ...]:
        return tuple(sorted(set(self.range).union(*self.partitions)))


class NumberSpec(MeasurementKeys, QuestionSpec):
    name: QuestionName
    kind: Literal["number"]
    signal: str
    range: tuple[Bound, Bound]
    span: Span = "window"
    statistics: tuple[Wanted, ...] = ("mean",)
    histogram_bins: Annotated[int, Field(ge=2, le=32)] = 16
    quantiles: tuple[Annotated[float, Field(gt=0, lt=1)], ...] = (0.05, 0.25, 0.5, 0.75, 0.95)

    @model_validator(mode="after")
    def _range_rises(self) -> Self:
        check_range("range", self.range)
        edges = self.options.cell_bounds
        if len({f"{edge:g}" for edge in edges}) < len(edges):
            raise ValueError("`range` is too narrow for numbers this large. Widen it")
        return self

    @property
    def options(self) -> NumberOptions:
        wanted = (output for key, output in _OUTPUTS.items() if key in self.statistics)
        return NumberOptions(
            range=self.range,
            outputs=frozenset(("mean", *wanted)),
            histogram_bins=self.histogram_bins,
            quantiles=self.quantiles,
            coverage_name="share_with_value",
        )

    @property
    def covers(self) -> Span:
        return self.span

    @property
    def signal_names(self) -> tuple[str]:
        return (self.signal,)

    def measurements(self, signals: Mapping[str, Signal]) -> tuple[Measurement]:
        return (self.measurement(signals[self.signal]),)

    def derive(self, inputs: DesignInputs) -> "Number":
        if "sd" in self.statistics and inputs.mechanism in ("laplace", "one-bit"):
            raise UserError(
                f"The mechanism {inputs.mechanism} cannot give the question {self.name!r} its "
                '`sd`. Remove that statistic, or set `device.mechanism = "optimal"`.'
            )
        (measurement,) = self.measurements(inputs.signals)
        return Number.design(
            measurement, self.options, inputs, name=self.name, span=self.span, weight=self.weight
        )


def check_range(key: str, bounds: tuple[float, float]) -> None:
    if round(bounds[1] - bounds[0], 9) < _NARROWEST_RANGE:
        raise ValueError(
            f"`{key}` must rise by {_NARROWEST_RANGE} or more, as in [40, 100]. "
            "For smaller numbers, record the signal in a smaller unit"
        )


class Number(Question):
    kind: ClassVar[str] = "number"
    measurement: Measurement
    options: NumberOptions
    mechanism: str
    grid: Grid
    encoding: Encoding
    # Whether intervals allow for the devices' rounding. Format 1's `[heart_rate]` never did, and
    # stored releases keep their intervals. It shows only where no local noise drowns it.
    counts_rounding: bool = False

    @model_validator(mode="after")
    def _table_fits_grid(self) -> Self:
        if len(self.encoding.table.weights) != len(self.grid.knots) + 1:
            raise ValueError("the table needs a row for each knot, and one for no reading")
        if self.grid.squares != ("sd" in self.options.outputs):
            raise ValueError("the grid has squares just when the sd is wanted")
        return self

    @classmethod
    def design(
        cls,
        measurement: Measurement,
        options: NumberOptions,
        inputs: DesignInputs,
        *,
        name: str = "",
        span: Span = "window",
        weight: int = 1,
    ) -> Self:
        # Imported here so that devices and readers never load the solver.
        from hushbeat_privacy.local.number_tables import design_encoding

        prior = measurement.expected(inputs.length(span), options.range, inputs.expected_share_worn)
        grid, encoding = design_encoding(
            prior,
            options.cell_bounds,
            tuple(options.partitions),
            replace(inputs, expected_share_worn=prior.share_with_value or 1),
            mean="mean" in options.outputs,
            share_worn="coverage" in options.outputs,
            sd="sd" in options.outputs,
        )
        return cls(
            name=name,
            span=span,
            weight=weight,
            measurement=measurement,
            options=options,
            mechanism=inputs.mechanism,
            grid=grid,
            encoding=encoding,
            counts_rounding=bool(name) or inputs.secure,
        )

    @property
    def client(self) -> "NumberClient":
        return NumberClient(self)

    @property
    def aggregator(self) -> SymbolAggregator:
        return SymbolAggregator(self.encoding)

    @property
    def collector(self) -> "NumberCollector":
        return NumberCollector(self)

    @property
    def reference(self) -> "NumberReference":
        return NumberReference(self)

    @property
    def measurements(self) -> tuple[Measurement]:
        return (self.measurement,)

    @property
    def least_change(self) -> float:
        """The least change to flag: a part of the spread between people, or 1 bpm of heart rate."""
        what = self.measurement
        if what.signal.name == HEART_RATE.name and what.reduce != "sum" and not what.baseline_days:
            return _LEAST_CHANGE_BPM
        _, spread = self.grid.signal.prior_moments()
        return float(f"{_LEAST_CHANGE_IN_SPREADS * spread:.2g}")

    @property
    def subject(self) -> str:
        what = self.measurement.phrase(self.span) if self.name else f"the {self.span}'s mean"
        return f"{what}, clipped to {describe_range(self.options.range)} {self.grid.signal.unit}"

    @property
    def method(self) -> str:
        symbols = self.encoding.table.symbols
        return f"{self.subject}, through the {self.mechanism} table of {symbols} symbols"

    def definition(self, statistic: Statistic, span_seconds: int) -> Hashable:
        if statistic.measure in ("mean", "sd"):
            return self.options.range
        if statistic.between is not None:
            # A share at an end of the range holds all that lies beyond it.
            return tuple(None if edge in self.options.range else edge for edge in statistic.between)
        return tuple(self.options.bin_bounds) if statistic.measure == "quantile" else ()

    def ratios(self, totals: Totals) -> dict[Statistic, Ratio]:
        grid, decoder = self.grid, TotalsDecoder(self.encoding, totals)
        (low, high), rate = self.options.range, totals.sampling_rate
        worn, ones = grid.between(low, high), np.ones(len(totals.sums))

        def ratio(top: Floats, bottom: Floats, unseen: float = 1, rounding: float = 0) -> Ratio:
            count = decoder.total(bottom)

            def variance_at(value: Floats) -> Floats:
                both, coefficients = np.array([top, bottom]), np.column_stack([ones, -value])
                rest = 2 * (1 - rate) * unseen**2 + rate * np.maximum(count, 0) * rounding
                return decoder.variance(both, coefficients, sampling=True) + rest

            noise = decoder.variance(bottom[None], ones[:, None], sampling=False)
            return Ratio(decoder.total(top), count, noise, variance_at, np.inf)

        found = {}
        for one in self.collector.statistics:
            if one.between is not None:
                found[one] = ratio(grid.between(*one.between), worn)
            elif one.measure == "coverage":
                found[one] = ratio(worn, grid.everyone())
            elif one.measure == "mean":
                mean = ratio(grid.sum_of_values(), worn, grid.signal.spread, grid.rounding_variance)
                found[one] = replace(mean, widest=max((high - low) / 2, 4 * grid.signal.spread))
        return found


@dataclass(frozen=True)
class NumberClient(SymbolClient):
    question: Number

    @property
    def ratio(self) -> Fraction:
        return self.question.encoding.table.ratio

    def observe(self, observations: Observations) -> Floats:
        values = self.question.measurement.observe(observations)
        return np.clip(values, *self.question.options.range)[:, None]

    def perturb(self, answers: Floats) -> Bytes:
        inputs = self.question.grid.rounded(answers[:, 0])
        return self.question.encoding.table.sample(inputs)[:, None]


@dataclass(frozen=True)
class NumberCollector(Collector):
    question: Number

    @property
    def statistics(self) -> tuple[Statistic, ...]:
        question, options = self.question, self.question.options
        outputs, unit, bins = options.outputs, question.grid.signal.unit, options.bin_bounds
        listed, least = [], question.least_change

        def add_value(name: str, measure: Measure, level: float | None = None) -> None:
            name = question.exported(name + options.suffix)
            listed.append(
                Statistic(name, measure, unit, options.range, level=level, least_change=least)
            )

        def add_share(name: str, measure: Measure, between: tuple[float, float] | None) -> None:
            listed.append(Statistic(question.exported(name), measure, "", SHARE_LIMITS, between))

        if "mean" in outputs:
            add_value("mean", "mean")
        if "sd" in outputs:
            widest = (options.range[1] - options.range[0]) / 2
            name = question.exported("sd")
            listed.append(Statistic(name, "sd", unit, (0, widest), least_change=least))
        listed.append(question.reports)
        if "coverage" in outputs:
            add_share(options.coverage_name, "coverage", None)
        if "zones" in outputs:
            for low, high in pairwise(options.zone_bounds):
                add_share(f"share_zone_{low:g}_{high:g}", "zone", (low, high))
        if "histogram" in outputs:
            for low, high in pairwise(bins):
                add_share(f"share_bin_{low:g}_{high:g}", "bin", (low, high))
            for edge in bins[1:-1]:
                add_share(f"cdf_{edge:g}", "cdf", (bins[0], edge))
        if "quantiles" in outputs:
            for level in sorted(options.quantiles):
                add_value(f"p{100 * level:g}", "quantile", level)
        return tuple({statistic.name: statistic for statistic in listed}.values())

    def estimate(self, totals: Totals) -> dict[Statistic, Estimate]:
        grid, options = self.question.grid, self.question.options
        decoder, (low, high) = TotalsDecoder(self.question.encoding, totals), options.range
        worn, edges = grid.between(low, high), np.array(options.bin_bounds)
        spread = grid.signal.spread
        rounding = grid.rounding_variance if self.question.counts_rounding else 0.0
        cdf = [
            decoder.ratio(grid.between(low, edge), worn)
            for edge in (edges[1:-1] if "quantiles" in options.outputs else ())
        ]

        def estimate(statistic: Statistic) -> Estimate:
            if statistic.level is not None:
                return _quantile(edges, cdf, statistic.level)
            if statistic.between is not None:
                return decoder.ratio(grid.between(*statistic.between), worn).clipped(0, 1)
            if statistic.measure == "coverage":
                return decoder.ratio(worn, grid.everyone()).clipped(0, 1)
            if statistic.measure == "mean":
                mean = decoder.ratio(grid.sum_of_values(), worn, unseen=spread, rounding=rounding)
                return grid.as_mean(mean)
            if statistic.measure == "sd":
                sd = decoder.deviation(grid.moment(1), grid.moment(2), worn, rounding / spread**2)
                return (
                    sd.scaled(spread).telling_below((high - low) / 2).clipped(0, (high - low) / 2)
                )
            return decoder.reports()

        return {statistic: estimate(statistic) for statistic in self.statistics}


@dataclass(frozen=True)
class NumberReference(Reference):
    question: Number

    def truth(self, answers: Floats, devices: Floats) -> dict[Statistic, float]:
        worn = ~np.isnan(answers[:, 0]) & (devices > 0)
        values, weights, top = answers[worn, 0], devices[worn], self.question.options.range[1]

        def truth(statistic: Statistic) -> float:
            if statistic.measure == "coverage":
                return float(weights.sum() / devices.sum()) if devices.sum() else np.nan
            if not worn.any():
                return np.nan
            if (level := statistic.level) is not None:
                return float(np.quantile(values, level, weights=weights, method="inverted_cdf"))
            if statistic.between is not None:
                low, high = statistic.between
                inside = (values >= low) & ((values < high) | (high == top))
                return float(np.average(inside, weights=weights))
            mean = float(np.average(values, weights=weights))
            if statistic.measure == "sd":
                return math.sqrt(np.average((values - mean) ** 2, weights=weights))
            return mean

        statistics = self.question.collector.statistics
        return {one: truth(one) for one in statistics if one.measure != "reports"}

    def extremes(self) -> Floats:
        knots = np.array(self.question.grid.knots)
        knots[:-1][knots[:-1] == knots[1:]] -= 1e-9  # the top of a cell, not the next one's foot
        return np.append(knots, np.nan)[:, None]

    def typical_features(self) -> Floats:
        return self.question.encoding.typical_features()


def describe_range(bounds: tuple[float, float]) -> str:
    """As in `40–100`, or `-20 to 20`."""
    return f"{bounds[0]:g}{' to ' if bounds[0] < 0 else '–'}{bounds[1]:g}"


def _quantile(edges: Floats, below: list[Estimate], level: float) -> Estimate:
    """Invert the CDF. The interval runs between edges, so it includes the width of a bin."""
    rows = np.arange(len(below[0].value))

    def curve(inner: list[Floats]) -> Floats:
        return np.column_stack([np.zeros(len(rows)), *inner, np.ones(len(rows))])

    cdf = np.sort(np.clip(curve([share.value for share in below]), 0, 1), axis=1)
    upper = np.clip((cdf < level).sum(axis=1), 1, len(edges) - 1)
    rise = np.maximum(cdf[rows, upper] - cdf[rows, upper - 1], 1e-9)
    widths = edges[upper] - edges[upper - 1]
    value = edges[upper - 1] + widths * (level - cdf[rows, upper - 1]) / rise
    low = edges[(curve([share.high for share in below]) >= level).argmax(axis=1) - 1]
    high = edges[-(curve([share.low for share in below]) <= level)[:, ::-1].argmax(axis=1)]
    noise = curve([share.variance for share in below])
    noise[:, -1] = 0
    variance = (noise[rows, upper] + noise[rows, upper - 1]) / 2 * (widths / rise) ** 2
    low, high = np.minimum(low, value), np.maximum(high, value)
    return Estimate(value, low, high, variance, below[0].clarity)
