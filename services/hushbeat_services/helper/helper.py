"""What the helper does with each of its leader's requests.

A leader may drop, delay, repeat or invent reports. It gains no second noisy view of an honest one:
the seal fixes the report's lock, question, cohort and window, the job counts it in one revision,
and a node is served from a write-once store.
"""

import time

import numpy as np

from hushbeat_core.arrays import Bytes, Ints
from hushbeat_core.errors import UserError
from hushbeat_core.times import format_time
from hushbeat_pipelines import metrics
from hushbeat_pipelines.job import Job
from hushbeat_pipelines.secure.share_log import ShareLog
from hushbeat_privacy.deadlines import SeriesKey
from hushbeat_privacy.secure.shares import vdaf_of
from hushbeat_privacy.secure.verification import Verdict, Verifier
from hushbeat_schemas.locks import Lock
from hushbeat_schemas.v2 import helper as wire
from hushbeat_services.helper.verdicts import VerdictBook
from hushbeat_transport.log import END_OF_TIME_MS


class RefusedError(UserError):
    """A request that no honest leader makes. The leader is told the message."""


class TooEarlyError(RefusedError):
    """The leader names a time that has not come yet by the helper's clock."""


class Helper:
    """`job` is its own, on its share log. With `replay`, it believes the leader's times."""

    def __init__(self, lock: Lock, verifier: Verifier, job: Job, *, replay: bool) -> None:
        self.lock, self.token = lock, verifier.secrets.token
        self._verifier, self._job, self._replay = verifier, job, replay
        self._shares, self._book = ShareLog(job.log, job.lock), VerdictBook(job.store.address)

    def close(self) -> None:
        self._shares.close()
        self._book.close()

    def state(self) -> wire.HelperState:
        progress = self._job.store.progress()
        series = tuple(
            wire.SeriesState(
                question=key[0],
                revision=key[1],
                next_span=next_span,
                gaps=tuple((gap.start, gap.stop) for gap in progress.gaps if gap.series == key),
            )
            for key, next_span in progress.next_span.items()
        )
        return wire.HelperState(
            store_id=self._job.store.store_id,
            mark=self._book.mark(),
            replay=self._replay,
            since=self._job.since,
            stop=progress.stop,
            series=series,
        )

    def most_request_bytes(self, question: int) -> int:
        if not 0 <= question < len(self.lock.questions):
            raise RefusedError("The plan has no such question.")
        sizes = vdaf_of(self.lock.questions[question]).sizes
        return wire.MAX_REPORTS_A_REQUEST * wire.request_row(sizes).itemsize

    def verify(self, question: int, body: bytes) -> bytes:
        """Answers once the accepted shares are in the helper's log."""
        sizes, plan_time = vdaf_of(self.lock.questions[question]).sizes, self.lock.plan.time
        try:
            request, arrivals_ms = wire.read_request(sizes, body)
        except ValueError:
            raise RefusedError("The request is not a whole number of reports.") from None
        self._check_times(int(arrivals_ms.min(initial=0)), int(arrivals_ms.max(initial=0)))
        starts = plan_time.window_start(request.metadata.windows)
        if (arrivals_ms // 1000 < starts - plan_time.lead).any():
            raise RefusedError("The request has a future-dated report, which a leader sets aside.")
        deadlines = starts + self.lock.span_seconds(question) + plan_time.delays[-1]

        def admit(rows: Ints, identities: Bytes, requests: Bytes) -> Bytes:
            return self._book.admit(deadlines[rows], identities, requests)

        response, verified = self._verifier.help(question, request, admit)
        stamps_ms = np.maximum(arrivals_ms, self._book.mark().clock_ms)
        self._shares.append(question, request.metadata, stamps_ms, verified)
        for verdict in Verdict:
            count = int(np.count_nonzero(response.verdicts == verdict))
            metrics.VERDICTS.labels(verdict.label).inc(count)
        return wire.write_response(sizes, response)

    def mark(self, mark: wire.Mark) -> wire.HelperState:
        """A mark that is no later than the newest changes nothing.

        It is remembered before it is written, so that after a crash between the two, the leader
        sends it again and offers no report to a log that has ended.
        """
        if mark.sealed_until is None:
            self._check_times(0, mark.clock_ms)
        elif not self._replay:
            raise RefusedError("This helper follows the clock, so its log cannot end.")
        elif 1000 * mark.sealed_until >= END_OF_TIME_MS or mark.clock_ms != END_OF_TIME_MS:
            raise RefusedError("That is not how a log ends.")
        self._book.advance(mark)
        self._shares.mark(self._book.mark())
        return self.state()

    def nodes(self, series: SeriesKey, start: int, stop: int) -> bytes:
        if series not in self._job.series:
            raise RefusedError("The plan has no such question and revision.")
        spans = -(-(stop - start) // self._job.series[series].span_seconds)
        width = len(self.lock.plan.cohorts) * self._job.aggregator(series[0]).width
        if start < 0 or not 0 < spans <= max(1, wire.MAX_NUMBERS_A_FETCH // width):
            raise RefusedError("That range of spans is empty or too long.")
        if stop > self._job.store.progress().next_span[series]:
            raise TooEarlyError("The helper has not released those spans yet.")
        levels = range(len(self.lock.strategy_of(series[0]).sizes))
        nodes = (self._job.store.nodes(series, level, start, stop) for level in levels)
        return b"".join(level.sums.astype("<i8").tobytes() for level in nodes)

    def _check_times(self, least_ms: int, most_ms: int) -> None:
        """A leader that could run ahead would spend the plan's periods before they came."""
        if least_ms < 0 or most_ms >= END_OF_TIME_MS:
            raise RefusedError("A time in the request is out of range.")
        now = time.time()
        if not self._replay and most_ms / 1000 > now + self.lock.plan.time.clock_tolerance:
            raise TooEarlyError(
                f"The leader's log is at {format_time(most_ms // 1000)}, ahead of the helper's "
                "clock. Check the clocks of the helper and of the leader's brokers."
            )
