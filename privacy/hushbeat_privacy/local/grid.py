"""The values that a table takes as inputs, and the totals that are estimated over them."""

import math
from itertools import pairwise
from typing import Self

import numpy as np
from pydantic import model_validator

from hushbeat_core.arrays import Floats, Ints
from hushbeat_privacy import randomness
from hushbeat_privacy.estimates import Estimate
from hushbeat_privacy.fields import Section
from hushbeat_privacy.local import spline
from hushbeat_privacy.signals import Signal

_SHARE_ANYWHERE = 0.02


class Grid(Section):
    """Knots in rising order. An edge between cells is a knot twice, once in each cell.

    The totals are the number of reports, the worn devices in each cell and, with `mean`, the sum
    of their distances from `centre` in units of the signal's spread. With `squares`, the sum of the
    squared distances follows, and a cell's knots are the inputs of a `spline`.
    """

    signal: Signal
    knots: tuple[float, ...]
    mean: bool
    centre: float
    squares: bool = False

    @model_validator(mode="after")
    def _knots_rise(self) -> Self:
        steps = np.diff(self.knots)
        if not len(steps) or steps.min() < 0 or steps[-1] == 0:
            raise ValueError("a grid needs rising knots")
        if self.squares and not (self.mean and np.bincount(self.cell_of_knot).min() >= 3):
            raise ValueError("a grid with squares needs a mean, and three knots in each cell")
        return self

    @classmethod
    def over(
        cls,
        signal: Signal,
        cell_bounds: tuple[float, ...],
        steps: int,
        *,
        mean: bool,
        squares: bool = False,
    ) -> Self:
        """Knots that are at most the range over `steps` apart."""
        spacing = (cell_bounds[-1] - cell_bounds[0]) / steps
        knots: list[float] = []
        for low, high in pairwise(cell_bounds):
            intervals = max(1, math.ceil((high - low) / spacing - 1e-9))
            own = np.linspace(low, high, intervals + 1)
            knots += (np.r_[low, (own[:-1] + own[1:]) / 2, high] if squares else own).tolist()
        centre = min(max(signal.typical, cell_bounds[0]), cell_bounds[-1])
        return cls(signal=signal, knots=tuple(knots), mean=mean, centre=centre, squares=squares)

    @property
    def cell_of_knot(self) -> Ints:
        return np.cumsum(np.diff(self.knots, prepend=np.nan) == 0)

    @property
    def cells(self) -> int:
        return int(self.cell_of_knot[-1]) + 1

    def bracket(self, values: Floats) -> tuple[Ints, Floats]:
        """The input at or below each value, and the chance of taking the next one instead."""
        knots = np.array(self.knots)
        lower = np.clip(np.searchsorted(knots, values, side="right") - 1, 0, len(knots) - 2)
        chance = (values - knots[lower]) / (knots[lower + 1] - knots[lower])
        absent = np.isnan(values)
        return np.where(absent, len(knots), lower), np.where(absent, 0, chance)

    def rounding(self, values: Floats) -> Floats:
        """For each value, the chance of each input."""
        middle, before, after = self._neighbours(values)
        matrix, rows = np.zeros((len(values), len(self.knots) + 3)), np.arange(len(values))
        for offset, chance in ((0, before), (1, 1 - before - after), (2, after)):
            matrix[rows, middle + offset] = chance
        return matrix[:, 1:-1]

    def rounded(self, values: Floats) -> Ints:
        """An input for each value, drawn so that every total stays unbiased."""
        middle, before, after = self._neighbours(values)
        draw = randomness.uniform(len(values))
        inputs: Ints = middle + (draw < after) - (1 - draw <= before)
        return inputs

    def _neighbours(self, values: Floats) -> tuple[Ints, Floats, Floats]:
        """An input near each value, and the chances of the ones before and after it."""
        lower, chance = self.bracket(values)
        if not self.squares:
            return lower, np.zeros(len(values)), chance
        absent, knots = np.isnan(values), np.array(self.knots)
        first, last = self._cell_ends
        cell = self.cell_of_knot[np.where(absent, 0, lower)]
        low, high = knots[first[cell]], knots[last[cell]]
        within = np.where(absent, 0, 2 * (values - low) / (high - low) - 1)
        middle, before, after = spline.bracket(within, (last - first - 1)[cell])
        return np.where(absent, lower, first[cell] + middle), before * ~absent, after * ~absent

    @property
    def _cell_ends(self) -> tuple[Ints, Ints]:
        """Each cell's first and last input."""
        ends = np.cumsum(np.bincount(self.cell_of_knot))
        return np.r_[0, ends[:-1]], ends - 1

    @property
    def rounding_variance(self) -> float:
        """What rounding adds to the variance of a value in the widest interval, on average."""
        return float(np.diff(self.knots).max()) ** 2 / (4 if self.squares else 6)

    def prior(self, share_worn: float) -> Floats:
        """Each input's share in a generic population."""
        values, density = self.signal.prior()
        worn = density @ self.rounding(np.clip(values, self.knots[0], self.knots[-1]))[:, :-1]
        worn = (1 - _SHARE_ANYWHERE) * worn / worn.sum() + _SHARE_ANYWHERE / len(worn)
        share = min(share_worn, 0.99)
        return np.append(share * worn, 1 - share)

    def targets(self) -> Floats:
        columns = [np.eye(self.cells)[self.cell_of_knot]]
        if self.mean:
            columns.append((np.array(self.knots)[:, None] - self.centre) / self.signal.spread)
        if self.squares:
            columns.append(self._squared_distances()[:, None])
        worn = np.hstack(columns)
        return np.column_stack([np.ones(len(worn) + 1), np.vstack([worn, 0 * worn[0]])])

    def _squared_distances(self) -> Floats:
        """What each knot stands for in the sum of squares."""
        distances = (np.array(self.knots) - self.centre) / self.signal.spread
        parts = []
        for first, last in zip(*self._cell_ends, strict=True):
            middle, half = np.array([[1, 1], [-1, 1]]) @ distances[[first, last]] / 2
            x, xx = spline.powers(last - first - 1)
            parts.append(middle**2 + 2 * middle * half * x + half**2 * xx)
        return np.concatenate(parts)

    def everyone(self) -> Floats:
        return np.eye(1 + self.cells + self.mean + self.squares)[0, :]

    def moment(self, order: int) -> Floats:
        """The total of the distances from `centre`, in spreads, to the power of 1 or 2."""
        return np.eye(1 + self.cells + self.mean + self.squares)[self.cells + order, :]

    def between(self, low: float, high: float) -> Floats:
        """The combination of totals that counts worn devices between two cell edges."""
        feet = np.array(self.knots)[np.diff(self.cell_of_knot, prepend=-1) > 0]
        moments = [0.0] * (self.mean + self.squares)
        return np.concatenate([[0.0], (feet >= low) & (feet < high), moments])

    def sum_of_values(self) -> Floats:
        return np.array([0, *[self.centre] * self.cells, self.signal.spread, *[0] * self.squares])

    def as_mean(self, ratio: Estimate) -> Estimate:
        """Within the range, and unclear where its interval is too wide to tell anything."""
        low, high = self.knots[0], self.knots[-1]
        widest = max((high - low) / 2, 4 * self.signal.spread)
        return ratio.telling_below(widest).clipped(low, high)
