"""What some people's devices hold about one span. Times are seconds on the plan's clock."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hushbeat_core.arrays import Floats, Ints

_VALUES_A_BLOCK = 1_000_000


@dataclass(frozen=True)
class SignalMinutes:
    """One signal's readings over one span, by the minute. A minute with none may be left out."""

    start: int  # of the span
    times: Ints  # the start of each minute, rising; or of the span, if that is later
    means: NDArray[np.floating[Any]]  # people by minutes. NaN means no reading
    counts: NDArray[Any]  # the readings behind each mean. It broadcasts against `means`

    @classmethod
    def steady(cls, start: int, end: int, means: NDArray[np.floating[Any]]) -> Self:
        """From a value for every minute that the span touches, which holds throughout it."""
        edges = np.clip(np.arange(start // 60, -(-end // 60) + 1) * 60, start, end)
        return cls(start, edges[:-1], means, np.diff(edges) / 60)

    def only(self, kept: NDArray[np.bool_]) -> "SignalMinutes":
        """The same span, without the readings of the other minutes."""
        counts = self.counts[..., kept] if self.counts.shape[-1:] == kept.shape else self.counts
        return SignalMinutes(self.start, self.times[kept], self.means[:, kept], counts)

    def totals(self) -> tuple[Floats, Floats]:
        """Each person's sum of readings, and their number."""
        sums, numbers = np.empty((2, len(self.means)))
        # All of a large fleet at once would take several copies of its readings, in 64 bits.
        people = max(1, _VALUES_A_BLOCK // max(1, len(self.times)))
        for first in range(0, len(self.means), people):
            rows = slice(first, first + people)
            sums[rows], numbers[rows] = self._totals_of(rows)
        return sums, numbers

    def _totals_of(self, rows: slice) -> tuple[Floats, Floats]:
        present = ~np.isnan(self.means[rows])
        means = np.where(present, self.means[rows], 0)
        if self.counts.shape == self.times.shape:
            counts = self.counts.astype(np.float64)
            return means @ counts, present @ counts
        counts = np.broadcast_to(self.counts, self.means.shape)[rows].astype(np.float64)
        return (means * counts).sum(axis=1), (present * counts).sum(axis=1)


@dataclass(frozen=True)
class Observations:
    people: int
    signals: Mapping[str, SignalMinutes]  # by name, for each of the question's `signals`
    attributes: Mapping[str, NDArray[Any]]  # floats or texts; a name may be absent
    # By `Measurement.daily_key`, for each measurement with a baseline: people by the days of
    # `Measurement.baseline_days_of`. NaN means no value.
    earlier_days: Mapping[str, Floats] = field(default_factory=dict)
    # By name, for each of the `signals` of a question that looks back: the `Question.look_back`
    # seconds that end where the span starts.
    earlier: Mapping[str, SignalMinutes] = field(default_factory=dict)
    # The weights of the question's model that the devices hold: one row for all, or one for each.
    # They are not trusted. None, or anything unfit, stands for the lock's initial weights.
    weights: Any = None
