"""The leader's verification: from the log of sealed reports to both sides' share logs.

A crash is safe at any step, because a watermark follows all that it covers:

1. Read reports, and verify them with the helper, which appends its shares before it answers.
2. Append the leader's shares.
3. Send the log's clock to the helper, which remembers it and writes it as a watermark.
4. Write the same watermark to the leader's share log.

A run starts at step 3 with the helper's clock, and reads on from there. What it verifies again
gets the same verdicts, and becomes copies in the share logs.
"""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from hushbeat_core.arrays import Ints
from hushbeat_core.errors import UserError
from hushbeat_core.retry import retry_until_stopped
from hushbeat_pipelines import metrics
from hushbeat_pipelines.following import Follower
from hushbeat_pipelines.job import FOR_EVER, Job
from hushbeat_pipelines.screening import Screened
from hushbeat_pipelines.secure.helper_client import HelperClient
from hushbeat_pipelines.secure.share_log import ShareLog
from hushbeat_privacy.secure.layout import SealedReports
from hushbeat_privacy.secure.shares import vdaf_of
from hushbeat_privacy.secure.verification import Request, Response, Verdict, Verifier
from hushbeat_schemas.locks import Lock
from hushbeat_schemas.v2.helper import MAX_REPORTS_A_REQUEST, Mark
from hushbeat_transport.log import Cursor, Log, Records

_BYTES_A_READ = 16_000_000
_READ_SECONDS = 0.5
# While reports come, a live log gets a watermark this often, so that a restart repeats little.
_MARK_EVERY_SECONDS = 10.0
# One batch waits for the helper while the next is opened.
_BATCHES_AT_ONCE = 2
_REJECTING = (Verdict.BAD_SEAL, Verdict.BAD_PROOF, Verdict.CONFLICTING)


@dataclass(frozen=True)
class Verification:
    """`job` is the leader's job on its share log, and `lock` and `log` are those of the reports."""

    job: Job
    lock: Lock
    log: Log
    replay: bool
    verifier: Verifier
    helper: HelperClient

    def resume_cursor(self, verified_ms: int) -> Cursor:
        """Stamps may trail arrival times by as much as the plan lets clocks differ."""
        since_ms = verified_ms - 1000 * self.lock.plan.time.clock_tolerance
        return Cursor(max(since_ms, self.job.first_cursor().since_ms))

    def run(self) -> None:
        """Until the log ends, its clock passes the job's `until`, or the job is stopped."""
        mark = self.helper.state().mark
        self._check(mark)
        with closing(ShareLog(self.job.log, self.job.lock)) as shares:
            if mark.clock_ms:
                self._mark(shares, self._within_run(mark))
            if not self._is_last(mark):
                self._follow(shares, mark.clock_ms)

    def _check(self, mark: Mark) -> None:
        """A helper's clock that had run ahead would have the leader release its future, empty."""
        latest = time.time() + 2 * self.lock.plan.time.clock_tolerance
        if not self.replay and (mark.sealed_until is not None or mark.clock_ms > 1000 * latest):
            raise UserError(
                f"The helper at {self.helper.address} has already passed the present, as after a "
                "trial with --replay. Check this machine's clock, or make a new plan."
            )

    def _follow(self, shares: ShareLog, verified_ms: int) -> None:
        stop = self.job.control.stop
        reading = replace(self.job, log=self.log, replay=self.replay, collected=False)
        unmarked_since = None
        with (
            closing(Follower(reading, self.resume_cursor(verified_ms))) as log,
            ThreadPoolExecutor(_BATCHES_AT_ONCE, "verify") as pool,
        ):
            while not stop.is_set():
                parts = log.read(_BYTES_A_READ, _READ_SECONDS)
                screened = [self._screened(records, verified_ms) for records in parts]
                batches = [batch for part in screened for batch in self._batches(part)]
                verdicts = pool.map(lambda batch: self._verify(shares, *batch), batches)
                for (part, _, rows), own in zip(batches, verdicts, strict=True):
                    for verdict in _REJECTING:
                        part.reject(verdict.label, rows[own == verdict])
                    part.late[rows[own == Verdict.TOO_LATE]] = True
                for part in screened:
                    part.account_for(self.log)
                    # The job counts the others, as it reads their shares.
                    metrics.READ.inc(part.rejected.total() + part.too_late)
                    unmarked_since = unmarked_since or time.monotonic()
                cursor = log.cursor
                if cursor.clock_ms > verified_ms:
                    mark = Mark(clock_ms=cursor.clock_ms, sealed_until=cursor.sealed_until)
                    self._mark(shares, self._within_run(mark))
                    if self._is_last(mark):
                        return
                    verified_ms, unmarked_since = cursor.clock_ms, None
                elif unmarked_since and time.monotonic() - unmarked_since > _MARK_EVERY_SECONDS:
                    log.mark()
                    unmarked_since = None

    def _within_run(self, mark: Mark) -> Mark:
        until_ms = 1000 * self.job.until
        if self.job.until == FOR_EVER or mark.clock_ms < until_ms:
            return mark
        return Mark(clock_ms=until_ms)

    def _is_last(self, mark: Mark) -> bool:
        return mark.sealed_until is not None or mark.clock_ms >= 1000 * self.job.until

    def _mark(self, shares: ShareLog, mark: Mark) -> None:
        self.helper.mark(mark)
        retry_until_stopped(lambda: shares.mark(mark), self.job.control.stop)

    def _screened(self, records: Records, verified_ms: int) -> Screened:
        """Without those that an earlier run has finished with, or that a later one will take."""
        arrivals_ms = records.arrivals_ms
        kept = np.flatnonzero((arrivals_ms >= verified_ms) & (arrivals_ms < 1000 * self.job.until))
        values = [records.values[index] for index in kept.tolist()]
        fresh = Records(records.partition, records.offsets[kept], arrivals_ms[kept], values)
        return Screened(fresh, self.lock, self.job.since, self.job.stop)

    def _batches(self, part: Screened) -> Iterator[tuple[Screened, int, Ints]]:
        wanted = part.wanted(self.job.resume_from)
        for question in np.unique(part.reports.questions[wanted]).tolist():
            rows = wanted[part.reports.questions[wanted] == question]
            for batch in np.array_split(rows, -(-len(rows) // MAX_REPORTS_A_REQUEST)):
                yield part, question, batch

    def _verify(self, shares: ShareLog, part: Screened, question: int, rows: Ints) -> Ints:
        reports, sizes = part.reports.take(rows), vdaf_of(self.lock.questions[question]).sizes
        sealed = SealedReports.parse(
            sizes, reports.cohorts, reports.windows, reports.nonces, reports.payloads
        )
        # Only the revision matters, so the helper is told one time for a span's reports in each.
        _, alike = np.unique(reports.windows << 8 | part.revisions[rows], return_inverse=True)
        latest_ms = np.zeros(alike.max() + 1, np.int64)
        np.maximum.at(latest_ms, alike, part.arrivals_ms[rows])
        arrivals_ms = latest_ms[alike]

        def ask(sent: Ints, request: Request) -> Response:
            return self.helper.verify(question, request, arrivals_ms[sent])

        verified = self.verifier.lead(question, sealed, ask)
        retry_until_stopped(
            lambda: shares.append(question, sealed.metadata, arrivals_ms, verified),
            self.job.control.stop,
        )
        return verified.verdicts.astype(np.int64)
