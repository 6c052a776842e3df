"""The unbounded source: a splittable DoFn over the log, whose watermark is the log's clock.

It checks its records itself, so that it can count the batches that it sends on.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from threading import Lock
from typing import Any

import apache_beam as beam
from apache_beam.coders import PickleCoder
from apache_beam.io.iobase import RestrictionProgress, RestrictionTracker
from apache_beam.io.watermark_estimators import ManualWatermarkEstimator
from apache_beam.transforms.window import TimestampedValue
from apache_beam.utils.timestamp import Duration, Timestamp

from hushbeat_pipelines.elements import Manifest, Tick
from hushbeat_pipelines.following import Follower
from hushbeat_pipelines.job import Job
from hushbeat_pipelines.steps import check_reports
from hushbeat_privacy.deadlines import SeriesKey
from hushbeat_transport.log import Cursor

_Counts = Counter[tuple[SeriesKey, int]]  # batches sent, by stream and span

_BYTES_A_READ = 4_000_000
_READ_SECONDS = 0.1
_IDLE_PAUSE = Duration(0.1)

# Runners move a lane between DoFn instances at will, and a connection is worth keeping.
_IDLE: dict[tuple[str, int], Follower] = {}
_IDLE_LOCK = Lock()


class ReadLog(beam.PTransform):
    """The feed of `PublishReleases`. With `parallel`, a lane reads each partition.

    Only a runner that holds its watermark for the slowest lane may read in parallel. Flink does.
    Prism takes that of whichever lane ran last, and would drop the others' reports as late.
    """

    def __init__(self, job: Job, *, parallel: bool = False) -> None:
        super().__init__()
        self._job, self._parallel = job, parallel

    def expand(self, pipeline: Any) -> Any:
        state = self._job.log.state() if self._parallel else None
        reader_shards = state.partitions if state else 1
        cursors = [
            self._job.first_cursor(reader_shard, reader_shards)
            for reader_shard in range(reader_shards)
        ]
        return (
            pipeline
            | "Open lanes" >> beam.Create(cursors)
            | "Follow the log" >> beam.ParDo(_Follow(self._job))
        )


@dataclass(frozen=True)
class _Rest:
    """The log from a cursor on; or, once finished, nothing."""

    cursor: Cursor
    finished: bool = False
    unannounced: _Counts = field(default_factory=Counter)


class _Tracker(RestrictionTracker):
    """A lane can be paused and resumed, but not divided."""

    def __init__(self, rest: _Rest) -> None:
        self._rest = rest

    def current_restriction(self) -> _Rest:
        return self._rest

    def current_progress(self) -> Any:
        return RestrictionProgress(completed=1, remaining=0 if self._rest.finished else 1)

    def try_claim(self, position: _Rest) -> bool:
        if self._rest.finished:
            return False
        self._rest = position
        return True

    def try_split(self, fraction_of_remainder: float) -> tuple[_Rest, _Rest] | None:
        if fraction_of_remainder > 0 or self._rest.finished:
            return None
        residual, self._rest = self._rest, replace(self._rest, finished=True)
        return self._rest, residual

    def check_done(self) -> None:
        if not self._rest.finished:
            raise ValueError("a lane ended before its log did")

    def is_bounded(self) -> bool:
        return False


class _Restrictions(beam.RestrictionProvider):
    def initial_restriction(self, element: Cursor) -> _Rest:
        return _Rest(element)

    def create_tracker(self, restriction: _Rest) -> _Tracker:
        return _Tracker(restriction)

    def restriction_size(self, element: Cursor, restriction: _Rest) -> int:
        return 1

    def restriction_coder(self) -> Any:
        return PickleCoder()


class _Follow(beam.DoFn):
    def __init__(self, job: Job) -> None:
        self._job = job

    @beam.DoFn.unbounded_per_element()
    def process(
        self,
        _lane: Cursor,
        tracker: Any = beam.DoFn.RestrictionParam(_Restrictions()),
        watermark: Any = beam.DoFn.WatermarkEstimatorParam(
            ManualWatermarkEstimator.default_provider()
        ),
    ) -> Iterator[TimestampedValue]:
        job, rest = self._job, tracker.current_restriction()
        before = rest.cursor
        with job.control.reporting():
            follower = self._borrow(before)
            records = follower.read(_BYTES_A_READ, _READ_SECONDS)
        after = follower.cursor
        self._give_back(follower)
        finished = after.clock_ms >= 1000 * job.until
        batches = [batch for part in records for batch in check_reports(part, job)]
        unannounced = Counter(rest.unannounced)
        unannounced.update(
            ((batch.question, tier), batch.span_start)
            for batch in batches
            for tier in range(batch.tier, len(job.lock.plan.time.delays))
        )
        ticks = list(self._ticks(before, after, unannounced))
        if not tracker.try_claim(_Rest(after, finished, unannounced)):
            return
        for element in (*batches, *ticks):
            yield TimestampedValue(element, _event_time(before))
        if not finished:
            watermark.set_watermark(_event_time(after))
            tracker.defer_remainder(None if records else _IDLE_PAUSE)

    def _ticks(self, before: Cursor, after: Cursor, unannounced: _Counts) -> Iterator[Tick]:
        """A tick for each stream that has advanced. Its spans' counts move into its manifest."""
        job = self._job
        old, new = (job.ticks(at.clock_ms // 1000, at.sealed_until) for at in (before, after))
        for last, tick in zip(old, new, strict=True):
            since = max(last.until, job.next_span[tick.stream])
            if tick.until > since:
                due = [key for key in unannounced if key[0] == tick.stream and key[1] < tick.until]
                counts = {key[1]: unannounced.pop(key) for key in due}
                yield replace(
                    tick, manifest=Manifest(after.reader_shard, after.reader_shards, since, counts)
                )

    def _borrow(self, cursor: Cursor) -> Follower:
        with _IDLE_LOCK:
            follower = _IDLE.pop((self._job.control.token, cursor.reader_shard), None)
        if follower is not None and follower.cursor == cursor:
            return follower
        if follower is not None:
            follower.close()
        return Follower(self._job, cursor)

    def _give_back(self, follower: Follower) -> None:
        with _IDLE_LOCK:
            kept = _IDLE.setdefault(
                (self._job.control.token, follower.cursor.reader_shard), follower
            )
        if kept is not follower:
            follower.close()


def close_idle_followers(job: Job) -> None:
    with _IDLE_LOCK:
        for key in [key for key in _IDLE if key[0] == job.control.token]:
            _IDLE.pop(key).close()


def _event_time(cursor: Cursor) -> Any:
    return Timestamp.of(cursor.clock_ms // 1000)
