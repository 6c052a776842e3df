"""Reading a log up to its deadlines, and keeping watch on the store: both drivers need these."""

import time
from collections.abc import Callable

from hushbeat_core.retry import retry_until_stopped
from hushbeat_pipelines import commit, metrics
from hushbeat_pipelines.job import Job
from hushbeat_pipelines.startup import explain_loss
from hushbeat_releases.progress import Progress
from hushbeat_transport.log import Cursor, DataLostError, Records

Watcher = Callable[[Progress], object]
_MARK_AGAIN_SECONDS = 1.0
_LAG_EVERY_SECONDS = 5.0


class Follower:
    """A reader that appends a watermark record to a live log whenever a deadline has passed.

    The local clock only says when to append one. The log stamps it, and that stamp decides what
    closes. So a job whose clock is wrong is late, or appends too many, and releases the same.
    """

    def __init__(self, job: Job, cursor: Cursor) -> None:
        self._job = job
        self._reader = retry_until_stopped(lambda: job.log.reader(cursor), job.control.stop)
        self._marked_at = self._measured_at = -float("inf")

    @property
    def cursor(self) -> Cursor:
        return self._reader.cursor

    def read(self, max_bytes: int, timeout: float) -> list[Records]:
        try:
            return retry_until_stopped(
                lambda: self._read(max_bytes, timeout), self._job.control.stop
            )
        except DataLostError as error:
            raise explain_loss(error) from None

    def mark(self) -> None:
        """Append a watermark to a live log now, between deadlines."""
        if not self._job.replay:
            retry_until_stopped(self._reader.mark, self._job.control.stop)

    def close(self) -> None:
        self._reader.close()

    def _read(self, max_bytes: int, timeout: float) -> list[Records]:
        now = time.monotonic()
        if not self._job.replay:
            wait = self._job.deadline_after(self.cursor.clock_ms // 1000) - time.time()
            if wait > 0:
                timeout, self._marked_at = min(timeout, wait), -float("inf")
            elif now - self._marked_at >= _MARK_AGAIN_SECONDS:
                self._reader.mark()
                self._marked_at = now
        if not self._job.collected and now - self._measured_at >= _LAG_EVERY_SECONDS:
            metrics.LAG.labels(self.cursor.reader_shard).set(self._reader.lag())
            self._measured_at = now
        return self._reader.read(max_bytes, timeout)


def look_at_store(job: Job, watch: Watcher | None) -> Progress:
    """Pass the store's progress on to the metrics and the user."""
    progress = commit.confirm(job)
    if not job.collected:
        metrics.observe(progress)
    if watch:
        watch(progress)
    return progress
