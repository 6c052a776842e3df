"""A local mechanism as a table of integers."""

from fractions import Fraction
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import model_validator

from hushbeat_core.arrays import Bytes, Floats, Ints
from hushbeat_privacy import randomness
from hushbeat_privacy.accounting import ratio_within
from hushbeat_privacy.fields import Section

WEIGHT_BITS = 48
TOTAL_WEIGHT = 1 << WEIGHT_BITS
MAX_SYMBOLS = 256
MAX_INPUTS = 4096
# Beyond this a report is all but never changed, and the weights could not show the difference.
MAX_USEFUL_EPSILON = 30.0


def useful_epsilon(epsilon: Fraction) -> float:
    return min(float(epsilon), MAX_USEFUL_EPSILON)


class Table(Section):
    """Input i gives symbol j with probability `weights[i][j] / 2**48`.

    Any two inputs are neighbours. The privacy loss is the logarithm of the largest ratio between
    two weights in one column.
    """

    weights: tuple[tuple[int, ...], ...]

    @model_validator(mode="after")
    def _rows_are_distributions(self) -> Self:
        if not 1 <= len(self.weights) <= MAX_INPUTS or not 1 <= self.symbols <= MAX_SYMBOLS:
            raise ValueError(f"a table has at most {MAX_INPUTS} inputs and {MAX_SYMBOLS} symbols")
        for row in self.weights:
            if len(row) != self.symbols or min(row) < 1 or sum(row) != TOTAL_WEIGHT:
                raise ValueError("each row needs a positive weight a symbol, summing to 2**48")
        return self

    @classmethod
    def rounded(cls, probabilities: Floats, epsilon: Fraction) -> Self:
        """The integer table nearest to an ε-private matrix whose own loss is at most ε.

        Rounding can push a ratio past e^ε, so rows are blended with their mean, by as little as
        makes the exact check pass. Blending keeps every unbiased estimator possible.
        """
        rows = probabilities / probabilities.sum(axis=1, keepdims=True)
        for blend in (0.0, *np.geomspace(1e-11, 1e-3, 9)):
            exact = ((1 - blend) * rows + blend * rows.mean(axis=0)) * TOTAL_WEIGHT
            weights = np.maximum(np.rint(exact).astype(np.int64), 1)
            weights[np.arange(len(rows)), rows.argmax(axis=1)] += TOTAL_WEIGHT - weights.sum(axis=1)
            table = cls(weights=weights.tolist())
            if ratio_within(table.ratio, epsilon):
                return table
        raise ValueError("the matrix is not ε-private")

    @property
    def symbols(self) -> int:
        return len(self.weights[0])

    @property
    def ratio(self) -> Fraction:
        """e^ε, exactly."""
        columns = zip(*self.weights, strict=True)
        return max(Fraction(max(column), min(column)) for column in columns)

    @cached_property
    def probabilities(self) -> Floats:
        return np.array(self.weights, np.float64) / TOTAL_WEIGHT

    @cached_property
    def _boundaries(self) -> Ints:
        return np.cumsum(np.array(self.weights, np.int64))

    def sample(self, inputs: Ints) -> Bytes:
        """One symbol for each input, drawn with integers alone."""
        draws = inputs * TOTAL_WEIGHT + randomness.bits(WEIGHT_BITS, len(inputs))
        cells = np.searchsorted(self._boundaries, draws, side="right")
        return (cells % self.symbols).astype(np.uint8)


def count_symbols(symbols: Bytes, size: int, groups: Ints, group_count: int) -> Ints:
    """Groups by symbols."""
    counts = np.bincount(groups * size + symbols, minlength=group_count * size)
    return counts.reshape(group_count, size)
