"""Noisy sums over ranges of spans, read from one stream's stored nodes."""

import math

import numpy as np

from hushbeat_privacy.arrays import Bools, Floats, Ints
from hushbeat_privacy.deadlines import StreamKey
from hushbeat_privacy.errors import UserError
from hushbeat_privacy.release.tree import Tree
from hushbeat_releases.progress import Progress
from hushbeat_releases.store import Store


class StreamReader:
    """Reads ranges whose ends are multiples of `grain_seconds`, skipping levels finer than that.

    A range uses only nodes that were due by its own end, so its sum never changes.
    """

    def __init__(
        self, store: Store, progress: Progress, stream: StreamKey, grain_seconds: int
    ) -> None:
        lock = store.lock
        self._store, self._progress, self._stream = store, progress, stream
        self._period, self._span = lock.plan.time.period, lock.span_seconds(stream[0])
        self._width = len(lock.plan.cohorts) * lock.questions[stream[0]].width
        strategy = lock.strategy_of(stream[0])
        grain = math.gcd(grain_seconds, self._period) // self._span
        finest = max(level for level, size in enumerate(strategy.sizes) if grain % size == 0)
        self._levels = range(finest, len(strategy.sizes))
        self._unit = strategy.sizes[finest] * self._span
        coarse = tuple(size // strategy.sizes[finest] for size in strategy.sizes[finest:])
        self._strategy = Tree(sizes=coarse) if finest else strategy
        self._variances = [scale**2 for scale in lock.noise_scales[stream[0]][finest:]]

    def released(self, starts: Ints, stops: Ints) -> Bools:
        """Which ranges have all their nodes in the store."""
        periods, first, last = self._periods(starts, stops)
        ends = np.array([self._progress.released_until(self._stream, p) for p in periods.tolist()])
        unfinished = np.r_[0, np.cumsum(ends < periods + self._period)]
        released: Bools = (unfinished[last] == unfinished[first]) & (stops <= ends[last])
        return released

    def read(self, starts: Ints, stops: Ints) -> tuple[Floats, Floats]:
        """Sums (ranges by cohorts × features) and their noise variances, for released ranges."""
        periods, first, last = self._periods(starts, stops)
        stored = [
            self._store.nodes(self._stream, level, int(periods[0]), int(stops.max()))
            for level in self._levels
        ]
        sums, variances = np.zeros((len(starts), self._width)), np.zeros(len(starts))
        for index, period in enumerate(periods.tolist()):
            rows = np.flatnonzero((first <= index) & (index <= last))
            if not len(rows):
                continue
            begin = (np.maximum(starts[rows], period) - period) // self._unit
            end = (np.minimum(stops[rows], period + self._period) - period) // self._unit
            nodes = []
            for level, size in zip(stored, self._strategy.sizes, strict=True):
                bounds = np.searchsorted(
                    level.span_starts, [period, period + end.max() * self._unit]
                )
                nodes.append(level.sums[slice(*bounds)].astype(np.float64))
                if len(nodes[-1]) != end.max() // size:
                    raise UserError(
                        f"The store {self._store.address} is damaged: nodes are missing. "
                        "Read from a backup, and see the runbook before you run the job on it."
                    )
            # Many long ranges cover the whole period, which is read once.
            _, distinct, copies = np.unique(begin << 32 | end, True, True)
            part = self._strategy.read(nodes, self._variances, begin[distinct], end[distinct])
            sums[rows] += part[0][copies]
            variances[rows] += part[1][copies]
        return sums, variances

    def _periods(self, starts: Ints, stops: Ints) -> tuple[Ints, Ints, Ints]:
        """The starts of all periods touched, and each range's first and last among them."""
        first, last = starts // self._period, (stops - 1) // self._period
        base = first.min()
        return np.arange(base, last.max() + 1) * self._period, first - base, last - base
