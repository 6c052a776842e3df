"""From stored nodes to one question's statistics, with suppressed rows left empty."""

from dataclasses import dataclass, replace

import numpy as np

from hushbeat_core.arrays import Floats, Ints
from hushbeat_privacy import suppression
from hushbeat_privacy.estimates import Estimate, Totals
from hushbeat_privacy.roles import Collector
from hushbeat_privacy.statistics import Statistic
from hushbeat_releases.progress import Progress
from hushbeat_releases.store import Store
from hushbeat_releases.sums import RangeSumReader, released


@dataclass(frozen=True)
class Ranges:
    """Released ranges of one question's spans, each with the newest revision to read."""

    starts: Ints
    stops: Ints
    revisions: Ints

    def __getitem__(self, rows: Ints) -> "Ranges":
        return Ranges(self.starts[rows], self.stops[rows], self.revisions[rows])


@dataclass(frozen=True)
class QuestionReader:
    """Reads one question for some cohorts. Results have a row for each range and cohort in turn.

    `cohorts` holds places in the plan; one past the last is the fleet. Every range starts and
    stops at a multiple of `grain_seconds`, and the tree's finer levels are not read.
    """

    store: Store
    progress: Progress
    question: int
    cohorts: Ints
    grain_seconds: int

    def released(self, starts: Ints, stops: Ints, revisions: int) -> Ranges:
        """The ranges that are released, each at the newest of the first `revisions` revisions."""
        newest, rows = np.full(len(starts), -1), np.arange(len(starts))
        for revision in range(revisions):
            rows = rows[
                released(self.progress, (self.question, revision), starts[rows], stops[rows])
            ]
            newest[rows] = revision
        return Ranges(starts, stops, newest)[np.flatnonzero(newest >= 0)]

    def totals(self, ranges: Ranges) -> Totals:
        lock = self.store.lock
        width = lock.questions[self.question].aggregator.width
        sums = np.zeros((len(ranges.starts), len(self.cohorts), width))
        variances = np.zeros(len(ranges.starts))
        for revision in range(ranges.revisions.max(initial=-1) + 1):
            rows = np.flatnonzero(ranges.revisions >= revision)
            reader = RangeSumReader(
                self.store, (self.question, revision), self.grain_seconds, self.cohorts
            )
            revision_sums, revision_variances = reader.read(ranges.starts[rows], ranges.stops[rows])
            sums[rows] += revision_sums
            variances[rows] += revision_variances
        return Totals(
            sums.reshape(-1, width),
            np.outer(variances, self._cohorts_summed).ravel(),
            lock.plan.sampling_rate(self.question),
        )

    def estimates(self, ranges: Ranges, collector: Collector) -> dict[Statistic, Estimate]:
        """Each of the collector's statistics, with NaN in its suppressed rows."""
        totals = self.totals(ranges)
        estimates, count = collector.estimate(totals), len(self.cohorts)
        least = np.min([estimate.clarity for estimate in estimates.values()], axis=0)
        in_doubt = ~(least.reshape(-1, count) >= suppression.BEYOND_DOUBT).all(axis=1)
        if not in_doubt.any():
            return estimates
        rows = np.repeat(in_doubt, count)
        sums, history = self._forecast_sums(ranges[np.flatnonzero(in_doubt)])
        forecasts = collector.estimate(
            replace(totals, sums=sums, noise_variance=totals.noise_variance[rows])
        )
        for key, estimate in estimates.items():
            shown = ~rows
            shown[rows] = suppression.shown(estimate.clarity[rows], forecasts[key].clarity, history)
            estimates[key] = estimate.only_where(shown)
        return estimates

    @property
    def _cohorts_summed(self) -> Ints:
        count = len(self.store.lock.plan.cohorts)
        return np.where(self.cohorts == count, count, 1)

    def _forecast_sums(self, ranges: Ranges) -> tuple[Floats, Floats]:
        """A forecast of each row's sums, and its history's length as a multiple of the row's.

        The history is the stretch just before the first node that the range's own sum uses, at
        the same revision. It is released before the range is, so a row is decided once for all.
        """
        lock, count = self.store.lock, len(self.cohorts)
        period, span = lock.plan.time.period, lock.span_seconds(self.question)
        lengths, period_starts = ranges.stops - ranges.starts, ranges.starts // period * period
        ends = period_starts + span * lock.strategy_of(self.question).first_window_read(
            (ranges.starts - period_starts) // span,
            np.minimum(ranges.stops - period_starts, period) // span,
        )
        wanted = np.clip(suppression.HISTORY * period // lengths, 1, suppression.HISTORY)
        multiples = np.minimum(wanted, (ends - self._unbroken_since(ranges)) // lengths)

        reports = lock.plan.expected_reports(self.question) * lengths / span
        typical = lock.questions[self.question].reference.typical_features()
        sums = np.outer(np.outer(reports, self._cohorts_summed), typical)
        known = np.flatnonzero(multiples > 0)
        earlier = Ranges(ends - multiples * lengths, ends, ranges.revisions)[known]
        history = np.repeat(np.where(multiples > 0, multiples, np.inf), count)
        rows = np.isfinite(history)
        sums[rows] = self.totals(earlier).sums / history[rows, None]
        return sums, history

    def _unbroken_since(self, ranges: Ranges) -> Ints:
        """The store's start, or the end of the last gap before each range in its revisions."""
        since = np.full(len(ranges.starts), self.progress.since)
        for gap in self.progress.gaps:
            question, revision = gap.series
            if question == self.question:
                behind = (revision <= ranges.revisions) & (gap.stop <= ranges.starts)
                since[behind] = np.maximum(since[behind], gap.stop)
        return since
