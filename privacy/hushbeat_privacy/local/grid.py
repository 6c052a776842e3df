"""The values that a table takes as inputs, and the totals that are estimated over them."""

import math
from itertools import pairwise
from typing import Self

import numpy as np
from pydantic import model_validator

from hushbeat_core.arrays import Floats, Ints
from hushbeat_privacy.estimates import Estimate
from hushbeat_privacy.fields import Section
from hushbeat_privacy.signals import Signal

_SHARE_ANYWHERE = 0.02


class Grid(Section):
    """Knots in rising order. An edge between cells is a knot twice, once in each cell.

    The totals are the number of reports, the worn devices in each cell and, with `mean`, the sum
    of their distances from `centre` in units of the signal's spread.
    """

    signal: Signal
    knots: tuple[float, ...]
    mean: bool
    centre: float

    @model_validator(mode="after")
    def _knots_rise(self) -> Self:
        steps = np.diff(self.knots)
        if not len(steps) or steps.min() < 0 or steps[-1] == 0:
            raise ValueError("a grid needs rising knots")
        return self

    @classmethod
    def over(
        cls, signal: Signal, cell_bounds: tuple[float, ...], steps: int, *, mean: bool
    ) -> Self:
        """Knots that are at most the range over `steps` apart."""
        spacing = (cell_bounds[-1] - cell_bounds[0]) / steps
        knots = [
            float(knot)
            for low, high in pairwise(cell_bounds)
            for knot in np.linspace(low, high, max(1, math.ceil((high - low) / spacing - 1e-9)) + 1)
        ]
        centre = min(max(signal.typical, cell_bounds[0]), cell_bounds[-1])
        return cls(signal=signal, knots=tuple(knots), mean=mean, centre=centre)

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
        lower, chance = self.bracket(values)
        matrix = np.zeros((len(values), len(self.knots) + 2))
        matrix[np.arange(len(values)), lower] = 1 - chance
        matrix[np.arange(len(values)), lower + 1] = chance
        return matrix[:, :-1]

    def prior(self, share_worn: float) -> Floats:
        """Each input's share in a generic population."""
        signal = self.signal
        values = np.linspace(signal.highest / 400, signal.highest, 1597)
        log_distance = np.log(values / signal.typical) * signal.typical / signal.spread
        density = np.exp(-(log_distance**2) / 2) / values
        worn = density @ self.rounding(np.clip(values, self.knots[0], self.knots[-1]))[:, :-1]
        worn = (1 - _SHARE_ANYWHERE) * worn / worn.sum() + _SHARE_ANYWHERE / len(worn)
        share = min(share_worn, 0.99)
        return np.append(share * worn, 1 - share)

    def targets(self) -> Floats:
        columns = [np.eye(self.cells)[self.cell_of_knot]]
        if self.mean:
            columns.append((np.array(self.knots)[:, None] - self.centre) / self.signal.spread)
        worn = np.hstack(columns)
        return np.column_stack([np.ones(len(worn) + 1), np.vstack([worn, 0 * worn[0]])])

    def everyone(self) -> Floats:
        return np.eye(1 + self.cells + self.mean)[0, :]

    def between(self, low: float, high: float) -> Floats:
        """The combination of totals that counts worn devices between two cell edges."""
        feet = np.array(self.knots)[np.diff(self.cell_of_knot, prepend=-1) > 0]
        return np.concatenate([[0.0], (feet >= low) & (feet < high), [0.0] * self.mean])

    def sum_of_values(self) -> Floats:
        return np.array([0, *[self.centre] * self.cells, self.signal.spread])

    def as_mean(self, ratio: Estimate) -> Estimate:
        """Within the range, and unclear where its interval is too wide to tell anything."""
        low, high = self.knots[0], self.knots[-1]
        widest = max((high - low) / 2, 4 * self.signal.spread)
        return ratio.telling_below(widest).clipped(low, high)
