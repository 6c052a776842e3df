"""One turning point a report: whether peak or trough, its coarse time and its height."""

from fractions import Fraction
from functools import cached_property
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from hushbeat_core.arrays import Bytes, Floats, Ints
from hushbeat_privacy import randomness
from hushbeat_privacy.estimates import Estimate
from hushbeat_privacy.fields import Section
from hushbeat_privacy.local.grid import Grid
from hushbeat_privacy.local.histogram import Histogram, response_cost
from hushbeat_privacy.local.oracles import response_table, shown_share
from hushbeat_privacy.local.table import MAX_SYMBOLS, Table, useful_epsilon
from hushbeat_privacy.signals import Signal

MAX_SLOTS = 48
SIDES = ("peak", "trough")


class TurningPoints(Section):
    """A *cell* is a peak's slot, or `slots` plus a trough's.

    Input `cell * len(grid.knots) + knot` goes through one table, so that the time is as private
    as the height. Having no turning point is the last input.
    """

    slots: Annotated[int, Field(ge=1, le=MAX_SLOTS)]
    grid: Grid
    table: Table

    @model_validator(mode="after")
    def _table_fits_grid(self) -> Self:
        inputs = 2 * self.slots * len(self.grid.knots) + 1
        if not len(self.table.weights) == self.table.symbols == inputs:
            raise ValueError("the table needs a row and a symbol for each point, and one more")
        return self

    @classmethod
    def design(
        cls,
        signal: Signal,
        slots: int,
        bounds: tuple[float, float],
        epsilon: Fraction,
        noise_load: float,
    ) -> Self:
        """Choose the number of knots that makes a cell's mean height most exact."""

        def cost(grid: Grid) -> float:
            prior = _prior(slots, grid)
            errors = np.zeros(len(prior))
            errors[: len(grid.knots)] = np.array(grid.knots) - grid.centre
            return response_cost(prior, errors, useful_epsilon(epsilon), noise_load)

        choices = range(1, (MAX_SYMBOLS - 1) // (2 * slots))
        grid = min((Grid.over(signal, bounds, steps, mean=True) for steps in choices), key=cost)
        table = response_table(2 * slots * len(grid.knots) + 1, epsilon)
        return cls(slots=slots, grid=grid, table=table)

    def perturb(self, cells: Ints, heights: Floats) -> Bytes:
        """A symbol for each turning point. A height of NaN means that the curve has none."""
        knot, chance = self.grid.bracket(heights)
        knot = knot + (randomness.uniform(len(heights)) < chance)
        inputs = np.clip(cells, 0, 2 * self.slots - 1) * len(self.grid.knots) + knot
        return self.table.sample(np.where(np.isnan(heights), self.table.symbols - 1, inputs))

    def typical_counts(self) -> Floats:
        return _prior(self.slots, self.grid) @ self.table.probabilities

    @cached_property
    def _values(self) -> Floats:
        """Inputs by totals: each cell's points, and heights, then all peaks and all troughs."""
        points = np.repeat(np.eye(2 * self.slots), len(self.grid.knots), axis=0)
        heights = points * np.tile(self.grid.knots, 2 * self.slots)[:, None]
        values = np.hstack([points, heights, points.reshape(-1, 2, self.slots).sum(axis=2)])
        return np.vstack([values, 0 * values[0]])

    def read(
        self, counts: Floats, noise_variance: Floats
    ) -> tuple[Estimate, list[Estimate], list[Estimate]]:
        """The number of reports, each cell's share of its side, and each cell's mean height."""
        histogram = Histogram(self.table, counts, noise_variance, self._values)
        cells = 2 * self.slots
        shares, heights = [], []
        for cell in range(cells):
            shares.append(shown_share(histogram.ratio(cell, 2 * cells + cell // self.slots, 1)))
            height = histogram.ratio(cells + cell, cell, self.grid.signal.spread)
            heights.append(self.grid.as_mean(height))
        return histogram.reports, shares, heights


def _prior(slots: int, grid: Grid) -> Floats:
    knots = grid.prior(0.9)
    return np.append(np.tile(knots[:-1], 2 * slots) / (2 * slots), knots[-1])
