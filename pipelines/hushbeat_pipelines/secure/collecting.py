"""Collection: the two sides' noisy nodes, added up into an ordinary release store.

This is post-processing of two write-once stores, so doing it again gives the same values. Counts
and checksums are compared here, and go no further.
"""

import logging
from dataclasses import dataclass
from functools import partial

import numpy as np

from hushbeat_core.errors import UserError
from hushbeat_core.retry import retry_until_stopped
from hushbeat_pipelines import metrics
from hushbeat_pipelines.job import FOR_EVER, Job
from hushbeat_pipelines.secure.helper_client import HelperClient
from hushbeat_privacy.deadlines import SeriesKey
from hushbeat_privacy.secure.shares import ShareAggregator, symbols_of
from hushbeat_releases.progress import Progress
from hushbeat_releases.status import format_plan_time
from hushbeat_releases.store import Level, Store
from hushbeat_schemas.v2.helper import MAX_NUMBERS_A_FETCH, HelperState

_LOGGER = logging.getLogger(__name__)


@dataclass(frozen=True)
class Collection:
    job: Job  # the leader's, on its shares
    helper: HelperClient
    store: Store  # of releases

    def catch_up(self) -> tuple[Progress, bool]:
        """Release what both sides have. Returns the progress, and whether the helper is behind."""
        stop = self.job.control.stop
        own = retry_until_stopped(self.job.store.progress, stop)
        progress = retry_until_stopped(self.store.progress, stop)
        if not self._is_behind(progress, own, FOR_EVER):
            return progress, False
        theirs = self.helper.state()
        for series, start in progress.next_span.items():
            while not stop.is_set():
                step = partial(self._step, series, start, own, theirs)
                if (reached := retry_until_stopped(step, stop)) <= start:
                    break
                start = reached
        progress = retry_until_stopped(self.store.progress, stop)
        last = min(theirs.stop or FOR_EVER, theirs.mark.sealed_until or FOR_EVER)
        behind = self._is_behind(progress, own, last)
        if not behind and last == theirs.stop and self._is_behind(progress, own, FOR_EVER):
            raise UserError(
                f"The helper's releases end at {format_plan_time(own.lock.plan.time, last)}, at "
                "its cap or its hand-over to another plan. Hand this plan over at that time too."
            )
        return progress, behind

    def _is_behind(self, releases: Progress, shares: Progress, until: int) -> bool:
        """Whether the leader has shares of any span that ends by `until` and is not released."""
        until, floor = min(until, releases.stop or until), releases.lock.plan.time.floor
        return any(
            at < min(shares.next_span[key], floor(until, self.job.series[key].span_seconds))
            for key, at in releases.next_span.items()
        )

    def _step(self, series: SeriesKey, start: int, own: Progress, theirs: HelperState) -> int:
        """Release or give up some spans from `start` on, and return the series' new position."""
        if start >= own.next_span[series]:  # so no word of the helper's gives up the future
            return start
        time, span = own.lock.plan.time, self.job.series[series].span_seconds
        others = [one for one in theirs.series if (one.question, one.revision) == series]
        gaps = [
            (0, max(self.job.since, theirs.since)),
            *((gap.start, gap.stop) for gap in own.gaps if gap.series == series),
            *(gap for other in others for gap in other.gaps),
        ]
        if any(first <= start < end for first, end in gaps):
            return self._give_up(series, start, "an aggregator gave it up")
        width = len(own.lock.plan.cohorts) * self.job.aggregator(series[0]).width
        end = min(
            own.next_span[series],
            time.floor(max((other.next_span for other in others), default=0), span),
            time.period_start(start) + time.period,
            start + max(1, MAX_NUMBERS_A_FETCH // width) * span,
            *(time.floor(first, span) for first, _ in gaps if first > start),
        )
        return self._release(series, start, end) if end > start else start

    def _release(self, series: SeriesKey, start: int, end: int) -> int:
        lock = self.store.lock
        aggregator = ShareAggregator(symbols_of(lock.questions[series[0]]))
        levels = range(len(lock.strategy_of(series[0]).sizes))
        own = [self.job.store.nodes(series, level, start, end) for level in levels]
        ends = np.cumsum([level.sums.size for level in own])
        theirs = np.split(self.helper.nodes(series, start, end, int(ends[-1])), ends[:-1])
        combined, agreed_until = [], end
        for level, numbers in zip(own, theirs, strict=True):
            sums, agreed = aggregator.combine(level.sums, numbers.reshape(level.sums.shape))
            combined.append(Level(level.level, level.span_starts, sums))
            agreed_until = int(level.span_starts[~agreed].min(initial=agreed_until))
        # The store takes only the nodes that were due before that span, none of which covers it.
        reached = self.store.write(series, start, agreed_until, combined)
        if agreed_until == end or reached != agreed_until:
            return reached
        metrics.DISAGREEMENTS.inc()
        return self._give_up(series, agreed_until, "the aggregators disagree")

    def _give_up(self, series: SeriesKey, start: int, reason: str) -> int:
        self.store.skip(start + 1, reason, series)
        reached, lock = self.store.progress().next_span[series], self.store.lock
        if reached > start:
            _LOGGER.warning(
                "Revision %d of %s has a gap from %s to the end of that period: %s.",
                series[1],
                lock.questions[series[0]].title,
                format_plan_time(lock.plan.time, start),
                reason,
            )
        return reached
