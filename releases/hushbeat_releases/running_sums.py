"""The fleet's noisy sums from the store's start, as they stood at each span's first deadline."""

import threading

import numpy as np

from hushbeat_core.arrays import Floats, Ints
from hushbeat_privacy.cohorts import FLEET
from hushbeat_privacy.deadlines import SeriesKey, release_series
from hushbeat_privacy.estimates import Totals
from hushbeat_releases.groups import Groups
from hushbeat_releases.progress import Progress
from hushbeat_releases.store import Store
from hushbeat_releases.sums import RangeSumReader


class RunningSums:
    """One question's sums over all cohorts, periods and revisions. Any thread may read them.

    A sum holds just the nodes that were due by the first deadline of its last span, so it never
    changes. Each period's part is rounded to integers, which add up alike in any order. Whole
    periods are read once and kept, so a sum costs the nodes of one period in each revision.
    """

    def __init__(self, store: Store, question: int) -> None:
        lock = store.lock
        self._store, self._question, self._time = store, question, lock.plan.time
        self._span, self._fleet = (
            lock.span_seconds(question),
            Groups.named(lock.plan.cells, [FLEET]),
        )
        own = [one for one in release_series(lock).values() if one.question == question]
        deadline = own[0].deadline(self._time.origin - self._span)
        # How far each revision trails the first.
        self._lags = {one.key: self._time.origin - one.closed_until(deadline) for one in own}
        # Row n sums the first n periods. Here and below, a last column holds the variance.
        self._columns = lock.questions[question].aggregator.width + 1
        self._periods = {series: np.zeros((1, self._columns)) for series in self._lags}
        self._extending = threading.Lock()

    def settled_until(self, progress: Progress) -> int:
        """The end of the last span whose sum has all its nodes, written or given up."""
        return min(progress.next_span[series] + lag for series, lag in self._lags.items())

    def read(self, progress: Progress, ends: Ints) -> Totals:
        """A row for each of these ends of spans, none of which is later than `settled_until`."""
        rows = np.zeros((len(ends), self._columns))
        for series, lag in self._lags.items():
            assert progress.since is not None
            stops = np.maximum(ends - lag, progress.since)
            periods = (stops - progress.since) // self._time.period
            rows += self._whole_periods(progress, series, int(periods.max()))[periods]
            rows += self._parts(progress, series, self._time.period_start(stops), stops)
        rate = self._store.lock.plan.sampling_rate(self._question)
        return Totals(rows[:, :-1], rows[:, -1], rate)

    def _whole_periods(self, progress: Progress, series: SeriesKey, count: int) -> Floats:
        assert progress.since is not None
        with self._extending:
            known, period = self._periods[series], self._time.period
            if len(starts := progress.since + period * np.arange(len(known) - 1, count)):
                parts = self._parts(progress, series, starts, starts + period)
                self._periods[series] = np.vstack([known, known[-1] + np.cumsum(parts, axis=0)])
            return self._periods[series]

    def _parts(self, progress: Progress, series: SeriesKey, starts: Ints, stops: Ints) -> Floats:
        """The sums from periods' starts to times within them, or to a gap that comes first."""
        for gap in progress.gaps:
            if gap.series == series:
                stops = np.where(starts < gap.stop, np.minimum(stops, gap.start), stops)
        parts, some = np.zeros((len(starts), self._columns)), starts < stops
        if some.any():
            reader = RangeSumReader(self._store, series, self._span, self._fleet)
            sums, variances = reader.read(starts[some], stops[some])
            parts[some] = np.column_stack([sums[:, 0], variances * self._fleet.sizes[0]])
        return np.rint(parts)
