"""Noisy totals going into a question's estimator, and the estimates that come out."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hushbeat_core.arrays import Bools, Floats

Z_95 = 1.959963984540054


@dataclass(frozen=True)
class Totals:
    """Noisy sums of a question's features, with a row for each cohort and range of spans."""

    sums: Floats  # rows by features
    noise_variance: Floats  # of the release noise in each of a row's features, independently
    # The chance that a given device reports this question on a given span. At 1 the reports are
    # a census and carry no sampling error.
    sampling_rate: float


@dataclass(frozen=True)
class Estimate:
    """One statistic for every row of a `Totals`, with its 95% interval.

    A ratio has a value even where the noise drowns it: `suppression` decides which rows to show.
    """

    value: Floats
    low: Floats
    high: Floats
    variance: Floats  # before clipping and suppression
    # How far each row stands out of the noise, where 1 is just enough. Infinite for a count.
    clarity: Floats

    @classmethod
    def normal(cls, value: Floats, variance: Floats) -> Self:
        margin = Z_95 * np.sqrt(variance)
        return cls(value, value - margin, value + margin, variance, np.full(len(value), np.inf))

    def no_clearer_than(self, clarity: Floats) -> Self:
        """The same estimate, with its clarity capped."""
        return replace(self, clarity=np.minimum(self.clarity, clarity))

    def telling_below(self, width: float) -> Self:
        """The same estimate, with a clarity below 1 where its interval is wider than this."""
        return self.no_clearer_than(width / np.maximum(self.high - self.low, 1e-30))

    def scaled(self, factor: float) -> Self:
        value, low, high = (factor * x for x in (self.value, self.low, self.high))
        return replace(self, value=value, low=low, high=high, variance=factor**2 * self.variance)

    def clipped(self, least: float, most: float) -> Self:
        value, low, high = (np.clip(x, least, most) for x in (self.value, self.low, self.high))
        return replace(self, value=value, low=low, high=high)

    def only_where(self, shown: Bools) -> Self:
        """The same estimate, with NaN for the value and the interval in the other rows."""
        value, low, high = (np.where(shown, x, np.nan) for x in (self.value, self.low, self.high))
        return replace(self, value=value, low=low, high=high)
