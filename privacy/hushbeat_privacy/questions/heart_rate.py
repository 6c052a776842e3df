"""The question that every plan asks: a device's mean heart rate in one window.

The range is cut into *cells* at the edges of the zones and bins that the plan wants. A device
rounds its clipped mean at random to one of two neighbouring *knots* in its own cell, so that both
the mean and each cell's share stay unbiased. "No reading" is the last input.
"""

from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from hushbeat_core.arrays import Bytes, Floats, Ints
from hushbeat_privacy import randomness
from hushbeat_privacy.estimates import Estimate, Totals
from hushbeat_privacy.fields import Section
from hushbeat_privacy.local.encoding import Encoding, Reading
from hushbeat_privacy.local.grid import TYPICAL_SPREAD_BPM, Grid
from hushbeat_privacy.questions.base import DesignInputs, Observations, Question, Span, Weight

Statistic = Literal["mean_bpm", "reports", "share_worn", "zones", "histogram", "quantiles"]
Bpm = Annotated[float, Field(ge=0, le=400)]
MAX_CELLS = 40


class HeartRateSpec(Section):
    """The plan's `[heart_rate]` table."""

    range_bpm: tuple[Bpm, Bpm]
    zone_edges_bpm: tuple[Bpm, ...] = ()
    statistics: tuple[Statistic, ...] | None = None
    histogram_bins: Annotated[int, Field(ge=2, le=32)] = 16
    quantiles: tuple[Annotated[float, Field(gt=0, lt=1)], ...] = (0.05, 0.25, 0.5, 0.75, 0.95)
    weight: Weight = 1

    @model_validator(mode="after")
    def _edges_lie_in_order(self) -> Self:
        low, high = self.range_bpm
        if high - low < 1:
            raise ValueError("`range_bpm` must rise by 1 or more, as in [40, 200]")
        if any(a >= b for a, b in pairwise(self.zone_bounds)):
            raise ValueError("`zone_edges_bpm` must rise, and lie strictly inside `range_bpm`")
        if "zones" in self.wanted and not self.zone_edges_bpm:
            raise ValueError("the statistic `zones` needs `zone_edges_bpm`. Add them")
        if len(self.cell_bounds) > MAX_CELLS + 1:
            raise ValueError(f"zones and bins make more than {MAX_CELLS} cells. Use fewer")
        return self

    @property
    def wanted(self) -> frozenset[Statistic]:
        if self.statistics is not None:
            return frozenset(self.statistics)
        return frozenset(("mean_bpm", "zones") if self.zone_edges_bpm else ("mean_bpm",))

    @property
    def zone_bounds(self) -> tuple[float, ...]:
        return (self.range_bpm[0], *self.zone_edges_bpm, self.range_bpm[1])

    @property
    def bin_bounds(self) -> tuple[float, ...]:
        low, high = self.range_bpm
        inner = np.linspace(low, high, self.histogram_bins + 1)[1:-1].round(2)
        return (low, *inner.tolist(), high)

    @property
    def cell_bounds(self) -> tuple[float, ...]:
        bounds = set(self.range_bpm)
        if "zones" in self.wanted:
            bounds.update(self.zone_bounds)
        if self.wanted & {"histogram", "quantiles"}:
            bounds.update(self.bin_bounds)
        return tuple(sorted(bounds))

    @property
    def shares(self) -> dict[str, tuple[float, float]]:
        """The statistics that are a share of the worn devices, each with its range of bpm."""
        shares: dict[str, tuple[float, float]] = {}
        if "zones" in self.wanted:
            shares |= {f"share_zone_{a:g}_{b:g}": (a, b) for a, b in pairwise(self.zone_bounds)}
        if "histogram" in self.wanted:
            shares |= {f"share_bin_{a:g}_{b:g}": (a, b) for a, b in pairwise(self.bin_bounds)}
            shares |= {f"cdf_{b:g}": (self.range_bpm[0], b) for b in self.bin_bounds[1:-1]}
        return shares

    @property
    def quantile_levels(self) -> dict[str, float]:
        levels = sorted(self.quantiles) if "quantiles" in self.wanted else []
        return {f"p{100 * level:g}_bpm": level for level in levels}

    @property
    def covers(self) -> Span:
        return "window"

    def derive(self, setting: DesignInputs) -> "HeartRate":
        # Imported here so that devices and readers never load the solver.
        from hushbeat_privacy.local.number_tables import design_encoding

        partitions = [self.zone_bounds] if "zones" in self.wanted else []
        if self.wanted & {"histogram", "quantiles"}:
            partitions.append(self.bin_bounds)
        grid, encoding = design_encoding(
            self.cell_bounds,
            partitions,
            mean="mean_bpm" in self.wanted,
            share_worn="share_worn" in self.wanted,
            mechanism=setting.mechanism,
            epsilon=setting.epsilon,
            expected_share_worn=setting.expected_share_worn,
            expected_reports=setting.expected_reports,
            noise_load=setting.noise_load,
            plain_counts=setting.plain_counts,
        )
        return HeartRate(
            name="",
            span="window",
            weight=self.weight,
            ask=self,
            mechanism=setting.mechanism,
            grid=grid,
            encoding=encoding,
        )


class HeartRate(Question):
    kind: Literal["heart-rate"] = "heart-rate"
    ask: HeartRateSpec
    mechanism: str
    grid: Grid
    encoding: Encoding

    @model_validator(mode="after")
    def _table_fits_grid(self) -> Self:
        if len(self.encoding.table.weights) != len(self.grid.knots) + 1:
            raise ValueError("the table needs a row for each knot, and one for no reading")
        return self

    @property
    def alphabet(self) -> tuple[int, ...]:
        return (self.encoding.table.symbols,)

    @property
    def ratio(self) -> Fraction:
        return self.encoding.table.ratio

    @property
    def width(self) -> int:
        return self.encoding.width

    @property
    def squared_sensitivity(self) -> int:
        return self.encoding.squared_sensitivity

    @property
    def method(self) -> str:
        low, high = self.ask.range_bpm
        return (
            f"the window's mean, clipped to {low:g}–{high:g} bpm, through the {self.mechanism} "
            f"table of {self.encoding.table.symbols} symbols"
        )

    def observe(self, wearers: Observations) -> Floats:
        return np.clip(wearers.mean_bpm, *self.ask.range_bpm)[:, None]

    def perturb(self, observations: Floats) -> Bytes:
        bpm = observations[:, 0]
        lower, chance = self.grid.bracket(bpm)
        inputs = lower + (randomness.uniform(len(bpm)) < chance)
        return self.encoding.table.sample(inputs)[:, None]

    def extremes(self) -> Floats:
        knots = np.array(self.grid.knots)
        knots[:-1][knots[:-1] == knots[1:]] -= 1e-9  # the top of a cell, not the next one's foot
        return np.append(knots, np.nan)[:, None]

    def tally(self, symbols: Bytes, groups: Ints, group_count: int) -> Ints:
        return self.encoding.tally(symbols[:, 0], groups, group_count)

    def typical_features(self) -> Floats:
        return self.encoding.typical_features()

    def read(self, totals: Totals) -> dict[str, Estimate]:
        reading, grid = Reading(self.encoding, totals), self.grid
        low, high = self.ask.range_bpm
        worn = grid.between(low, high)
        statistics = {}
        if "mean_bpm" in self.ask.wanted:
            mean = reading.ratio(grid.sum_of_bpm(), worn, unseen=TYPICAL_SPREAD_BPM)
            widest = max((high - low) / 2, 4 * TYPICAL_SPREAD_BPM)
            statistics["mean_bpm"] = mean.telling_below(widest).clipped(low, high)
        statistics["reports"] = reading.reports()
        if "share_worn" in self.ask.wanted:
            statistics["share_worn"] = reading.ratio(worn, grid.everyone()).clipped(0, 1)
        for name, bounds in self.ask.shares.items():
            statistics[name] = reading.ratio(grid.between(*bounds), worn).clipped(0, 1)
        if self.ask.quantile_levels:
            below = [reading.ratio(grid.between(low, edge), worn) for edge in self._edges[1:-1]]
            for name, level in self.ask.quantile_levels.items():
                statistics[name] = _quantile(self._edges, below, level)
        return statistics

    @cached_property
    def _edges(self) -> Floats:
        return np.array(self.ask.bin_bounds)

    def truth(self, observations: Floats, devices: Floats) -> dict[str, float]:
        worn = ~np.isnan(observations[:, 0]) & (devices > 0)
        bpm, weights = observations[worn, 0], devices[worn]
        truth = {}
        if "share_worn" in self.ask.wanted and devices.sum():
            truth["share_worn"] = weights.sum() / devices.sum()
        if not worn.any():
            return {"mean_bpm": np.nan, **truth}
        truth["mean_bpm"] = np.average(bpm, weights=weights)
        for name, (low, high) in self.ask.shares.items():
            inside = (bpm >= low) & ((bpm < high) | (high == self.ask.range_bpm[1]))
            truth[name] = np.average(inside, weights=weights)
        for name, level in self.ask.quantile_levels.items():
            truth[name] = float(np.quantile(bpm, level, weights=weights, method="inverted_cdf"))
        return truth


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
