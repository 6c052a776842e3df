"""A report that is a vector of small integers, which Prio3's SumVec shares and sums."""

from dataclasses import dataclass

import numpy as np

from hushbeat_core.arrays import Bytes, Ints

# A coordinate lies between this and its negative, and its symbol is the coordinate plus this.
REACH = 127


@dataclass(frozen=True)
class BoundedVector:
    """A `FeatureMap`. The features are twice each coordinate, then a constant that counts reports.

    Doubling makes the constant part of every feature even, so that each aggregator adds half.

    Prio3 proves only that each coordinate is within reach. That the vector's squared length is at
    most `squared_length` is up to the device, whose own privacy is all that rests on it.
    """

    length: int
    squared_length: int
    half_count: int

    @property
    def alphabet(self) -> tuple[int, ...]:
        return (2 * REACH + 1,) * self.length

    @property
    def width(self) -> int:
        return self.length + 1

    @property
    def squared_sensitivity(self) -> int:
        return 4 * (self.squared_length + self.half_count**2)

    @property
    def matrix(self) -> Ints:
        """The features are `symbols @ matrix + 2 * half_constants`."""
        return 2 * np.eye(self.length, self.width, dtype=np.int64)

    @property
    def half_constants(self) -> Ints:
        return np.array([-REACH] * self.length + [self.half_count])

    def tally(self, symbols: Bytes, groups: Ints, group_count: int) -> Ints:
        sums = np.column_stack([np.bincount(groups, one, group_count) for one in symbols.T])
        counts = np.bincount(groups, minlength=group_count)
        return sums.astype(np.int64) @ self.matrix + 2 * np.outer(counts, self.half_constants)
