"""Trees of window sums: the tuned tree, the binary tree, and independent noise (one level)."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Self

import numpy as np
from pydantic import model_validator

from hushbeat_core.arrays import Floats, Ints
from hushbeat_privacy.fields import Section


class Tree(Section):
    """A node of level l sums `sizes[l]` windows, and is due with the last of them.

    A period's last windows have no parent where a size does not divide the period.
    """

    sizes: tuple[int, ...]

    @model_validator(mode="after")
    def _levels_nest(self) -> Self:
        if self.sizes[:1] != (1,) or any(b <= a or b % a for a, b in pairwise(self.sizes)):
            raise ValueError("a tree's sizes start at 1, and each divides the next")
        return self

    def nodes(self, leaves: Ints, first: int) -> Iterator[tuple[int, Ints, Ints]]:
        """For each level, the windows from `first` on at which a node is due, and its sums."""
        for level, size in enumerate(self.sizes):
            start, stop = first // size, len(leaves) // size
            blocks = leaves[start * size : stop * size].reshape(-1, size, leaves.shape[1])
            yield level, np.arange(start + 1, stop + 1) * size - 1, blocks.sum(axis=1)

    def loads(self, schedules: Ints, windows: int) -> Ints:
        """For each schedule and level, the sum over nodes of (its reports in the node)²."""
        places = np.arange(schedules.shape[1])
        loads = []
        for size in self.sizes:
            opens = np.diff(schedules // size, axis=1, prepend=-1) > 0
            rank = places - np.maximum.accumulate(np.where(opens, places, 0), axis=1)
            released = schedules < windows - windows % size
            # A node's next report takes its square from r² to (r + 1)².
            loads.append(((2 * rank + 1) * released).sum(axis=1))
        return np.column_stack(loads)

    def independent_before(self, starts: Ints, stops: Ints) -> Ints:
        """For each range, the first window of any node that `read` uses for it."""
        first = starts
        for size in self.sizes:
            ancestor = starts // size * size
            first = np.where(ancestor + size <= stops, ancestor, first)
        return first

    def read(
        self, nodes: Sequence[Floats], variances: Sequence[float], starts: Ints, stops: Ints
    ) -> tuple[Floats, Floats]:
        """Least-squares sums of the windows [start, stop), from the nodes due by `stop` alone.

        `nodes[level]` has a row for each node. Returns the sums and their variances.
        """
        subtrees, spreads = [nodes[0]], [variances[0]]
        for level, (below, size) in enumerate(pairwise(self.sizes), start=1):
            own, fan = nodes[level], size // below
            children = subtrees[-1][: len(own) * fan].reshape(-1, fan, own.shape[1]).sum(axis=1)
            gain = fan * spreads[-1] / (fan * spreads[-1] + variances[level])
            subtrees.append(children + gain * (own - children))
            spreads.append(gain * variances[level])
        running = [np.vstack([np.zeros((1, s.shape[1])), np.cumsum(s, axis=0)]) for s in subtrees]

        # Climb from the first window, adding the closed subtrees to its right. Each closed
        # ancestor then corrects the part of the range that lies under it, as a Kalman step.
        value = subtrees[0][starts].copy()
        variance = np.full(len(starts), spreads[0])
        covariance = variance.copy()
        reached = starts + 1
        for level, (below, size) in enumerate(pairwise(self.sizes), start=1):
            fan, parent = size // below, starts // size
            rows = np.flatnonzero((parent + 1) * size <= stops)
            parent, sums = parent[rows], running[level - 1]
            first, last = reached[rows] // below, (parent + 1) * fan
            added = (last - first) * spreads[level - 1]
            shared = covariance[rows] + added
            surprise_variance = fan * spreads[level - 1] + variances[level]
            surprise = nodes[level][parent] - (sums[last] - sums[parent * fan])
            value[rows] += (
                sums[last] - sums[first] + (shared / surprise_variance)[:, None] * surprise
            )
            variance[rows] += added - shared**2 / surprise_variance
            covariance[rows] = shared * variances[level] / surprise_variance
            reached[rows] = last * below
        # What is left is covered by whole subtrees, largest first.
        for level, size in reversed(list(enumerate(self.sizes))):
            rows = np.flatnonzero((reached % size == 0) & (reached + size <= stops))
            first, last = reached[rows] // size, stops[rows] // size
            value[rows] += running[level][last] - running[level][first]
            variance[rows] += (last - first) * spreads[level]
            reached[rows] = last * size
        return value, variance

    def covariance(self, variances: Sequence[float], starts: Ints, stops: Ints) -> Floats:
        """Of the noise in the sums that `read` gives for these ranges, pair by pair.

        Two least-squares sums vary together as they would if both used the later one's nodes.
        """
        windows = np.arange(stops.max())[:, None]
        leaves = np.where((starts <= windows) & (windows < stops), variances[0], 0.0)
        parents = [np.zeros((len(windows) // size, len(starts))) for size in self.sizes[1:]]
        with_earlier = self.read([leaves, *parents], variances, starts, stops)[0]
        return np.where(stops[:, None] >= stops, with_earlier, with_earlier.T)
