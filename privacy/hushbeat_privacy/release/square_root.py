"""The square-root factorization of running totals (Fichtenberger, Henzinger and Upadhyay, 2023).

The matrix of running totals is C·C for a lower-triangular Toeplitz C with slowly falling entries.
Noise goes on C·windows, and readers multiply by the inverse of the very integers that were used,
so rounding C costs a trace of accuracy and no bias.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import model_validator

from hushbeat_core.arrays import Floats, Ints
from hushbeat_privacy.fields import Section

FIRST_WEIGHT = 2**12


class SquareRoot(Section):
    """The node due with window w is the sum of `weights[w - v]` times window v, for v up to w."""

    weights: tuple[int, ...]

    @model_validator(mode="after")
    def _weights_are_positive(self) -> Self:
        if min(self.weights, default=0) < 1:
            raise ValueError("the weights must be positive")
        return self

    @classmethod
    def over(cls, windows: int) -> Self:
        """The series of (1 − x)^(−1/2), scaled to integers."""
        series = np.cumprod([1.0, *(1 - 0.5 / np.arange(1, windows))])
        return cls(weights=np.rint(FIRST_WEIGHT * series).astype(int).tolist())

    @property
    def sizes(self) -> tuple[int, ...]:
        """One level, with a node due at every window."""
        return (1,)

    def nodes(self, leaves: Ints, first: int) -> Iterator[tuple[int, Ints, Ints]]:
        due = np.arange(first, len(leaves))
        yield 0, due, _toeplitz(np.array(self.weights), due, len(leaves)) @ leaves

    def loads(self, schedules: Ints, windows: int) -> Ints:
        """For each schedule, the sum over nodes of (the weights of its windows)²."""
        weights = np.array(self.weights)
        sums = np.zeros((len(schedules), windows), np.int64)
        for row, schedule in zip(sums, schedules, strict=True):
            for window in schedule:
                row[window:] += weights[: windows - window]
        loads: Ints = (sums**2).sum(axis=1, keepdims=True)
        return loads

    @cached_property
    def _running_total_weights(self) -> Floats:
        weights = np.array(self.weights, np.float64)
        inverse = np.zeros(len(weights))
        inverse[0] = 1 / weights[0]
        for lag in range(1, len(weights)):
            inverse[lag] = -(weights[lag:0:-1] @ inverse[:lag]) / weights[0]
        return np.cumsum(inverse)

    def independent_before(self, starts: Ints, stops: Ints) -> Ints:
        """For each range, a window before which sums share next to none of its noise.

        All of a period's sums share some, but at this distance the correlation is below 0.05.
        """
        return np.maximum(starts - 4 * (stops - starts), 0)

    def read(
        self, nodes: Sequence[Floats], variances: Sequence[float], starts: Ints, stops: Ints
    ) -> tuple[Floats, Floats]:
        """Sums of the windows [start, stop), as differences of running totals, and variances."""
        weights = self._node_weights(starts, stops, len(nodes[0]))
        return weights @ nodes[0], variances[0] * (weights**2).sum(axis=1)

    def covariance(self, variances: Sequence[float], starts: Ints, stops: Ints) -> Floats:
        """Of the noise in the sums that `read` gives for these ranges, pair by pair."""
        weights = self._node_weights(starts, stops, int(stops.max()))
        return variances[0] * weights @ weights.T

    def _node_weights(self, starts: Ints, stops: Ints, nodes: int) -> Floats:
        series = self._running_total_weights
        weights: Floats = _toeplitz(series, stops - 1, nodes) - _toeplitz(series, starts - 1, nodes)
        return weights


def _toeplitz(series: np.ndarray, rows: Ints, columns: int) -> np.ndarray:
    lags = rows[:, None] - np.arange(columns)
    return np.where(lags >= 0, series[np.maximum(lags, 0)], 0)
