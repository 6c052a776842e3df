"""What some people's devices hold about one span. Times are seconds on the plan's clock."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hushbeat_core.arrays import Floats, Ints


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
        present = ~np.isnan(self.means)
        means, counts = np.where(present, self.means, 0), self.counts.astype(np.float64)
        if counts.shape == self.times.shape:
            return means @ counts, present @ counts
        return (means * counts).sum(axis=1), (present * counts).sum(axis=1)


@dataclass(frozen=True)
class Observations:
    people: int
    signals: Mapping[str, SignalMinutes]  # by name, for each of the question's `signals`
    attributes: Mapping[str, NDArray[Any]]  # floats or texts; a name may be absent
    # By `Measurement.daily_key`, for each measurement with a baseline: people by the days of
    # `Measurement.baseline_days_of`. NaN means no value.
    earlier_days: Mapping[str, Floats] = field(default_factory=dict)
