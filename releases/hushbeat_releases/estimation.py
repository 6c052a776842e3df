"""From stored nodes to one question's statistics, with suppressed rows left empty."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from hushbeat_core.arrays import Bools, Floats, Ints
from hushbeat_core.times import DAY
from hushbeat_privacy import suppression
from hushbeat_privacy.estimates import Estimate, Totals
from hushbeat_privacy.roles import Collector
from hushbeat_privacy.statistics import Statistic
from hushbeat_releases import history
from hushbeat_releases.groups import Groups
from hushbeat_releases.progress import Progress
from hushbeat_releases.ranges import Ranges
from hushbeat_releases.store import Store
from hushbeat_releases.sums import RangeSumReader, given_up, released


@dataclass(frozen=True)
class QuestionReader:
    """Reads one question for some groups. Results have a row for each range and group in turn.

    Every range starts and stops at a multiple of `grain_seconds` from the origin, and the tree's
    finer levels are not read. Each cell has noise of its own, so a group has that of all its cells.
    """

    store: Store
    progress: Progress
    question: int
    groups: Groups
    grain_seconds: int

    def released(self, starts: Ints, stops: Ints, revisions: int) -> Ranges:
        """The ranges that are released, each at the newest of the first `revisions` revisions."""
        newest = self.newest_revisions(starts, stops, revisions)
        return Ranges(starts, stops, newest)[np.flatnonzero(newest >= 0)]

    def newest_revisions(self, starts: Ints, stops: Ints, revisions: int) -> Ints:
        """For each range, the newest of the first `revisions` revisions that is released, or -1."""
        newest, rows = np.full(len(starts), -1), np.arange(len(starts))
        for revision in range(revisions):
            rows = rows[
                released(self.progress, (self.question, revision), starts[rows], stops[rows])
            ]
            newest[rows] = revision
        return newest

    def final(self, ranges: Ranges) -> Bools:
        """Which can get no further revision: they have the last, or the next was given up."""
        last = len(self.store.lock.plan.time.revisions)
        final: Bools = ranges.revisions == last
        for revision in range(last):
            series = self.question, revision + 1
            next_lost = given_up(self.progress, series, ranges.starts, ranges.stops)
            final |= (ranges.revisions == revision) & next_lost
        return final

    def totals(self, ranges: Ranges) -> Totals:
        lock = self.store.lock
        width = lock.questions[self.question].aggregator.width
        sums = np.zeros((len(ranges.starts), len(self.groups), width))
        variances = np.zeros(len(ranges.starts))
        for revision in range(ranges.revisions.max(initial=-1) + 1):
            rows = np.flatnonzero(ranges.revisions >= revision)
            reader = RangeSumReader(
                self.store, (self.question, revision), self.grain_seconds, self.groups
            )
            revision_sums, revision_variances = reader.read(ranges.starts[rows], ranges.stops[rows])
            sums[rows] += revision_sums
            variances[rows] += revision_variances
        return Totals(
            sums.reshape(-1, width),
            np.outer(variances, self.groups.sizes).ravel(),
            lock.plan.sampling_rate(self.question),
        )

    def estimates(self, ranges: Ranges, collector: Collector) -> dict[Statistic, Estimate]:
        """Each of the collector's statistics, with NaN in its suppressed rows."""
        totals = self.totals(ranges)
        estimates, count = collector.estimate(totals), len(self.groups)
        least = np.min([estimate.clarity for estimate in estimates.values()], axis=0)
        in_doubt = ~(least.reshape(-1, count) >= suppression.BEYOND_DOUBT).all(axis=1)
        if not in_doubt.any():
            return estimates
        rows = np.repeat(in_doubt, count)
        noise = totals.noise_variance[rows]
        forecasts = [
            (collector.estimate(replace(totals, sums=sums, noise_variance=noise)), multiples)
            for sums, multiples in self.forecasts(ranges[np.flatnonzero(in_doubt)])
        ]
        for key, estimate in estimates.items():
            expected = [suppression.marked_down(f[key].clarity, length) for f, length in forecasts]
            shown = ~rows
            shown[rows] = suppression.shown(estimate.clarity[rows], np.min(expected, axis=0))
            estimates[key] = estimate.only_where(shown)
        return estimates

    def forecasts(self, ranges: Ranges) -> Iterator[tuple[Floats, Floats]]:
        """Forecasts of each row's sums, with their history's length as a multiple of the row's."""
        lock = self.store.lock
        spans = (ranges.stops - ranges.starts) / lock.span_seconds(self.question)
        of_fleet = lock.plan.expected_reports(self.question) * len(lock.plan.cohorts)
        reports = np.outer(of_fleet * spans, self.groups.totals(lock.plan.cells.shares))
        planned = np.outer(reports, lock.questions[self.question].reference.typical_features())
        recent = self._improved(
            planned,
            np.full(len(planned), np.inf),
            history.just_before(self.progress, self.question, ranges),
        )
        yield recent
        if DAY % math.gcd(self.grain_seconds, lock.plan.time.period) == 0:
            same_hours = history.on_earlier_days(self.progress, self.question, ranges)
            if len(same_hours.rows):
                yield self._improved(*recent, same_hours)

    def _improved(
        self, sums: Floats, multiples: Floats, earlier: history.History
    ) -> tuple[Floats, Floats]:
        """A forecast, with the mean of `earlier` in its place for the rows that have any."""
        count, width = len(self.groups), sums.shape[1]
        totals = np.zeros((len(earlier.multiples), count * width))
        np.add.at(totals, earlier.rows, self.totals(earlier.ranges).sums.reshape(-1, count * width))
        lengths = np.repeat(earlier.multiples, count)
        means = totals.reshape(-1, width) / np.maximum(lengths, 1)[:, None]
        return np.where(lengths[:, None] > 0, means, sums), np.where(
            lengths > 0, lengths, multiples
        )
