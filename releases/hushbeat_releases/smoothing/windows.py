"""One store's released windows, read by least squares, with the covariance of their noise."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Self

import numpy as np

from hushbeat_core.arrays import Floats, Ints
from hushbeat_privacy.estimates import Totals
from hushbeat_privacy.release.sensitivity import Strategy
from hushbeat_privacy.release.tree import Tree
from hushbeat_releases.estimation import QuestionReader
from hushbeat_releases.ranges import Ranges

_LONGEST_RUN, _MOST_WINDOWS = 96, 4096


@dataclass(frozen=True)
class Windows:
    """Windows in *runs*: neighbours at one revision, under one node or in one period.

    A window uses every node that was due by its run's end, where an exported one uses only those
    due by its own. Runs share no noise, except through nodes longer than `_LONGEST_RUN` spans.
    What those add to the accuracy is not counted.
    """

    reader: QuestionReader
    ranges: Ranges
    edges: Ints  # the first window of each run, and then the number of windows

    @classmethod
    def released(
        cls, reader: QuestionReader, since: int, until: int, seconds: int, revision: int | None
    ) -> Self:
        """Shorter spans are read together, in lengths as near to `seconds` as fit a period."""
        lock, progress = reader.store.lock, reader.progress
        time, span = lock.plan.time, lock.span_seconds(reader.question)
        length = math.lcm(span, math.gcd(seconds, time.period)) if seconds % span == 0 else span
        until = time.floor(min(until, progress.next_span[reader.question, 0]), length)
        since = time.ceil(max(since, until - _MOST_WINDOWS * length), length)
        starts, last = np.arange(since, until, length), len(time.revisions)
        most = last if revision is None else min(revision, last)
        ranges = reader.released(starts, starts + length, most + 1)
        periods = time.period_start(ranges.starts)
        nodes = (ranges.starts - periods) // (span * _run_length(lock.strategy_of(reader.question)))
        skipped = ranges.starts - length * np.arange(len(periods))
        keys = np.array([periods, nodes, ranges.revisions, skipped])
        firsts = np.flatnonzero(np.diff(keys, prepend=-1).any(axis=0))
        return cls(reader, ranges, np.append(firsts, len(periods)))

    def __len__(self) -> int:
        return len(self.ranges.starts)

    @cached_property
    def covariances(self) -> list[Floats]:
        """For each run, that of the release noise in one feature of one cell."""
        lock, number, ranges = self.reader.store.lock, self.reader.question, self.ranges
        span, strategy = lock.span_seconds(number), lock.strategy_of(number)
        variances = tuple(lock.noise_variances(number))
        offsets = (ranges.starts - lock.plan.time.period_start(ranges.starts)) // span
        if isinstance(strategy, Tree):
            strategy = Tree(sizes=tuple(n for n in strategy.sizes if n <= _LONGEST_RUN))
            offsets %= strategy.sizes[-1]
        lengths = (ranges.stops - ranges.starts) // span
        return [
            (ranges.revisions[a] + 1)
            * _covariance(strategy, variances, int(offsets[a]), int(lengths[a]), b - a)
            for a, b in pairwise(self.edges.tolist())
        ]

    def totals(self, reader: QuestionReader) -> Totals:
        """A row for each window and each of this reader's groups in turn."""
        ranges, lasts = self.ranges, self.edges[1:] - 1
        ends = np.repeat(ranges.stops[lasts], np.diff(self.edges))
        to_end = reader.totals(Ranges(ranges.starts, ends, ranges.revisions))
        sums = to_end.sums.reshape(len(self), len(reader.groups), -1)
        after = np.roll(sums, -1, axis=0)
        after[lasts] = 0
        variances: Floats = np.concatenate([np.diag(run) for run in self.covariances])
        return Totals(
            (sums - after).reshape(to_end.sums.shape),
            np.outer(variances, reader.groups.sizes).ravel(),
            to_end.sampling_rate,
        )


def _run_length(strategy: Strategy) -> int:
    if isinstance(strategy, Tree):
        return max(size for size in strategy.sizes if size <= _LONGEST_RUN)
    return _LONGEST_RUN


@lru_cache(maxsize=256)
def _covariance(
    strategy: Strategy, variances: tuple[float, ...], offset: int, length: int, count: int
) -> Floats:
    """Each window is the sum from its start to the run's end, less that from the next one's."""
    starts = offset + length * np.arange(count)
    to_end = strategy.covariance(variances, starts, np.full(count, offset + length * count))
    return np.diff(np.diff(to_end, axis=0, append=0), axis=1, append=0)
