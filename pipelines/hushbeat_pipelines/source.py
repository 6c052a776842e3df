"""The unbounded source: a splittable DoFn over the log, whose watermark is the log's clock."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from threading import Lock
from typing import Any

import apache_beam as beam
from apache_beam.coders import PickleCoder
from apache_beam.io.iobase import RestrictionProgress, RestrictionTracker
from apache_beam.io.watermark_estimators import ManualWatermarkEstimator
from apache_beam.transforms.window import TimestampedValue
from apache_beam.utils.timestamp import Duration, Timestamp

from hushbeat_pipelines.elements import LogChunk
from hushbeat_pipelines.following import Follower
from hushbeat_pipelines.job import Job
from hushbeat_transport.log import Cursor

_BYTES_A_READ = 4_000_000
_READ_SECONDS = 0.1
_IDLE_PAUSE = Duration(0.1)

# Runners move a reader shard between DoFn instances at will, and a connection is worth keeping.
_IDLE: dict[tuple[str, int], Follower] = {}
_IDLE_LOCK = Lock()


@beam.typehints.with_output_types(LogChunk)
class ReadLog(beam.PTransform):
    """The input of `PublishReleases`. With `parallel`, each partition has a reader shard.

    Only a runner that holds its watermark for the slowest shard may read in parallel. Flink does.
    Prism takes that of whichever shard ran last, and would drop the others' reports as late.
    """

    def __init__(self, job: Job, *, parallel: bool = False) -> None:
        super().__init__()
        self._job, self._parallel = job, parallel

    def expand(self, pipeline: Any) -> Any:
        state = self._job.log.state() if self._parallel else None
        reader_shards = state.partitions if state else 1
        cursors = [self._job.first_cursor(shard, reader_shards) for shard in range(reader_shards)]
        return (
            pipeline
            | "Open reader shards" >> beam.Create(cursors)
            | "Follow the log" >> beam.ParDo(FollowLog(self._job))
        )


@dataclass(frozen=True)
class LogRestriction:
    """The part of the log that a reader shard has still to read."""

    cursor: Cursor
    next_chunk: int = 0
    finished: bool = False  # it has nothing left


class LogTracker(RestrictionTracker):
    """A reader shard can be paused and resumed between reads, but not divided.

    Where a read ends is known only afterwards. So it is claimed twice: before, by the cursor that
    it starts from, and after, by the restriction that it leaves. In between there is no split.
    """

    def __init__(self, restriction: LogRestriction) -> None:
        self._restriction, self._reading = restriction, False

    def current_restriction(self) -> LogRestriction:
        return self._restriction

    def current_progress(self) -> Any:
        return RestrictionProgress(completed=1, remaining=0 if self._restriction.finished else 1)

    def try_claim(self, position: Cursor | LogRestriction) -> bool:
        if self._restriction.finished:
            return False
        self._reading = isinstance(position, Cursor)
        if isinstance(position, LogRestriction):
            self._restriction = position
        return True

    def try_split(
        self, fraction_of_remainder: float
    ) -> tuple[LogRestriction, LogRestriction] | None:
        if fraction_of_remainder > 0 or self._reading or self._restriction.finished:
            return None
        residual, self._restriction = self._restriction, replace(self._restriction, finished=True)
        return self._restriction, residual

    def check_done(self) -> None:
        if not self._restriction.finished:
            raise ValueError("a reader shard ended before its log did")

    def is_bounded(self) -> bool:
        return False


class _Restrictions(beam.RestrictionProvider):
    def initial_restriction(self, element: Cursor) -> LogRestriction:
        return LogRestriction(element)

    def create_tracker(self, restriction: LogRestriction) -> LogTracker:
        return LogTracker(restriction)

    def restriction_size(self, element: Cursor, restriction: LogRestriction) -> int:
        return 1

    def restriction_coder(self) -> Any:
        return PickleCoder()


class FollowLog(beam.DoFn):
    def __init__(self, job: Job) -> None:
        self._job = job

    @beam.DoFn.unbounded_per_element()
    def process(
        self,
        _first: Cursor,
        tracker: Any = beam.DoFn.RestrictionParam(_Restrictions()),
        watermark: Any = beam.DoFn.WatermarkEstimatorParam(
            ManualWatermarkEstimator.default_provider()
        ),
    ) -> Iterator[Any]:
        job, restriction = self._job, tracker.current_restriction()
        before, number = restriction.cursor, restriction.next_chunk
        if not tracker.try_claim(before):
            return
        with job.control.reporting():
            follower = self._borrow(before)
            records = follower.read(_BYTES_A_READ, _READ_SECONDS)
        after = follower.cursor
        self._give_back(follower)
        finished = after.clock_ms >= 1000 * job.until
        has_news = bool(records) or after.clock_ms > before.clock_ms
        tracker.try_claim(LogRestriction(after, number + has_news, finished))
        if has_news:
            yield TimestampedValue(LogChunk(number, records, after), _event_time(before))
        if not finished:
            watermark.set_watermark(_event_time(after))
            tracker.defer_remainder(None if records else _IDLE_PAUSE)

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
