"""Noisy sums over ranges of spans, read from one series' stored nodes."""

import math

import numpy as np

from hushbeat_core.arrays import Bools, Floats, Ints
from hushbeat_core.errors import UserError
from hushbeat_privacy.deadlines import SeriesKey
from hushbeat_privacy.release.tree import Tree
from hushbeat_releases.groups import Groups
from hushbeat_releases.progress import Progress
from hushbeat_releases.store import Store
from hushbeat_schemas.locks import Lock

_NUMBERS_A_BATCH = 250_000
_MAX_SLICES = 16


def given_up(progress: Progress, series: SeriesKey, starts: Ints, stops: Ints) -> Bools:
    """Which ranges touch a gap, so that the series will never release them."""
    touched = np.zeros(len(starts), bool)
    for gap in progress.gaps:
        if gap.series == series:
            touched |= (starts < gap.stop) & (gap.start < stops)
    return touched


def released(progress: Progress, series: SeriesKey, starts: Ints, stops: Ints) -> Bools:
    """Which ranges have all their nodes in the store."""
    if progress.since is None:
        return np.zeros(len(starts), bool)
    inside = (starts >= progress.since) & (stops <= progress.next_span[series])
    return inside & ~given_up(progress, series, starts, stops)


def finest_level(lock: Lock, question: int, grain_seconds: int) -> int:
    """The lowest level of the tree that is read for ranges whose ends are multiples of a grain."""
    grain = math.gcd(grain_seconds, lock.plan.time.period) // lock.span_seconds(question)
    sizes = lock.strategy_of(question).sizes
    return max(level for level, size in enumerate(sizes) if grain % size == 0)


class RangeSumReader:
    """Adds up one series' nodes over ranges whose ends lie whole grains from the origin.

    Levels finer than that grain are skipped. A range uses only nodes that were due by its own end,
    so its sum never changes. The nodes are read a few periods at a time, and only the groups' sums
    are kept, so memory does not grow with a range's length.
    """

    def __init__(self, store: Store, series: SeriesKey, grain_seconds: int, groups: Groups) -> None:
        lock = store.lock
        self._store, self._series = store, series
        self._period, span = lock.plan.time.period, lock.span_seconds(series[0])
        self._features = lock.questions[series[0]].aggregator.width
        strategy = lock.strategy_of(series[0])
        finest = finest_level(lock, series[0], grain_seconds)
        self._levels = range(finest, len(strategy.sizes))
        self._unit = strategy.sizes[finest] * span
        coarse = tuple(size // strategy.sizes[finest] for size in strategy.sizes[finest:])
        self._strategy = Tree(sizes=coarse) if finest else strategy
        self._variances = lock.noise_variances(series[0])[finest:]

        self._slices = _slices_holding(groups.places)
        fetched = np.concatenate([np.arange(part.start, part.stop) for part in self._slices])
        self._places, self._firsts = np.searchsorted(fetched, groups.places), groups.firsts
        self._width = len(groups) * self._features

    def read(self, starts: Ints, stops: Ints) -> tuple[Floats, Floats]:
        """Released ranges' sums (ranges by groups by features), and one cell's variances."""
        sums, variances = np.zeros((len(starts), self._width)), np.zeros(len(starts))
        numbers_a_period = self._period // self._unit * self._width
        step = max(1, _NUMBERS_A_BATCH // numbers_a_period) * self._period
        reached = int(starts.min())
        while (ahead := stops > reached).any():
            first = self._store.lock.plan.time.period_start(max(reached, int(starts[ahead].min())))
            reached = first + step
            rows = np.flatnonzero((starts < reached) & (stops > first))
            end = min(reached, int(stops[rows].max()))
            stored = [self._nodes(level, first, end) for level in self._levels]
            for period in range(first, end, self._period):
                here = rows[(starts[rows] < period + self._period) & (stops[rows] > period)]
                if len(here):
                    part = self._read_period(stored, period, starts[here], stops[here])
                    sums[here] += part[0]
                    variances[here] += part[1]
        return sums.reshape(len(starts), -1, self._features), variances

    def _nodes(self, level: int, start: int, stop: int) -> tuple[Ints, Floats]:
        """The spans with which a level's nodes were due, and their sums for the groups."""
        spans, sums = [np.zeros(0, np.int64)], [np.zeros((0, self._width))]
        for part in self._store.scan(self._series, level, start, stop, self._slices):
            by_cell = part.sums.reshape(len(part.sums), -1, self._features)
            chosen = np.add.reduceat(by_cell.take(self._places, axis=1), self._firsts, axis=1)
            spans.append(part.span_starts)
            sums.append(chosen.reshape(-1, self._width).astype(np.float64))
        return np.concatenate(spans), np.concatenate(sums)

    def _read_period(
        self, stored: list[tuple[Ints, Floats]], period: int, starts: Ints, stops: Ints
    ) -> tuple[Floats, Floats]:
        """The part of each range that lies in one period."""
        begin = (np.maximum(starts, period) - period) // self._unit
        end = (np.minimum(stops, period + self._period) - period) // self._unit
        nodes = []
        for (spans, sums), size in zip(stored, self._strategy.sizes, strict=True):
            bounds = np.searchsorted(spans, [period, period + end.max() * self._unit])
            nodes.append(sums[slice(*bounds)])
            if len(nodes[-1]) != end.max() // size:
                raise UserError(
                    f"The store {self._store.address} is damaged: nodes are missing. "
                    "Read from a backup, and see the runbook before you run the job on it."
                )
        # Many long ranges cover the whole period, which is read once.
        _, distinct, copies = np.unique(begin << 32 | end, True, True)
        part = self._strategy.read(nodes, self._variances, begin[distinct], end[distinct])
        return part[0][copies], part[1][copies]


def _slices_holding(cells: Ints) -> list[range]:
    """A few runs of neighbouring cells that hold these, and leave out the widest holes."""
    places = np.unique(cells)
    holes = np.diff(places) - 1
    widest = np.argsort(-holes)[: _MAX_SLICES - 1]
    runs = np.split(places, np.sort(widest[holes[widest] > 0]) + 1)
    return [range(run[0], run[-1] + 1) for run in runs]
