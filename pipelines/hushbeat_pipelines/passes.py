"""The default way to run: a bounded Beam pipeline, in this process, whenever deadlines come due.

Between passes the process keeps the checked reports of open spans and the exact sums of open
periods, and hands them back to Beam. A restart rebuilds both from the log.
"""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

from hushbeat_pipelines.elements import Batch, Sums
from hushbeat_pipelines.following import Follower, Monitor, Watcher
from hushbeat_pipelines.job import Job
from hushbeat_pipelines.pipeline import PublishReleases
from hushbeat_privacy.deadlines import StreamKey
from hushbeat_releases.progress import Progress
from hushbeat_schemas.log import Records

_BYTES_A_PASS = 24_000_000
_RECORDS_A_PASS = 500_000
_READ_SECONDS = 0.5
_CHECK_EVERY_SECONDS = 30.0  # so that the metrics move between distant deadlines

# The runner shares this process, so a pass takes its input and leaves its output here, uncopied.
_INPUTS: dict[int, list[object]] = {}
_OUTPUTS: dict[int, list[object]] = {}


def run_passes(job: Job, watch: Watcher | None = None) -> None:
    monitor, carried = Monitor(job, watch), _Carried(job)
    progress, closed, passed_at = monitor.look(), 0, time.monotonic()
    unchecked: list[Records] = []
    size = count = 0
    with closing(Follower(job, job.first_cursor())) as log:
        while not (job.control.stop.is_set() or job.is_done(progress, log.cursor.sealed_until)):
            if log.cursor.sealed_until is None and log.cursor.clock_ms < 1000 * job.until:
                for records in log.read(_BYTES_A_PASS // 4, _READ_SECONDS):
                    unchecked.append(records)
                    size += sum(map(len, records.values))
                    count += len(records.values)
            clock = carried.reach(closed, min(log.cursor.clock_ms // 1000, job.until))
            ticks = job.ticks(clock, log.cursor.sealed_until)
            ticks = [tick for tick in ticks if tick.until > progress.next_span[tick.stream]]
            stale = unchecked and time.monotonic() - passed_at > _CHECK_EVERY_SECONDS
            full = size >= _BYTES_A_PASS or count >= _RECORDS_A_PASS
            held_back = clock < min(log.cursor.clock_ms // 1000, job.until)
            if ticks or stale or full or held_back:
                this_pass = replace(job, after=closed, until=clock, next_span=progress.next_span)
                feed = [*unchecked, *ticks, *carried.needed(closed, clock)]
                output = _run_pass(this_pass, feed)
                progress, closed, passed_at = monitor.look(), clock, time.monotonic()
                carried.keep(output, closed, progress)
                job = replace(job, stop=progress.stop or job.stop)  # a successor may be named
                unchecked, feed, size, count = [], [], 0, 0


class _Carried:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._batches: dict[tuple[int, int], list[Batch]] = defaultdict(list)
        self._sums: dict[StreamKey, list[Sums]] = defaultdict(list)

    def reach(self, closed: int, clock: int) -> int:
        """How far one pass may move the clock without taking on too many reports at once."""
        size = 0
        for deadline, span in sorted(self._closing(closed, clock)):
            size += sum(batch.rows.nbytes for batch in self._batches[span])
            if size >= _BYTES_A_PASS:
                return deadline
        return clock

    def needed(self, closed: int, clock: int) -> Iterator[Batch | Sums]:
        for span in {span for _, span in self._closing(closed, clock)}:
            yield from self._batches[span]
        for sums in self._sums.values():
            yield from sums

    def keep(self, output: list[object], closed: int, progress: Progress) -> None:
        time = self._job.lock.plan.time
        for element in output:
            if isinstance(element, Batch):
                self._batches[element.question, element.span_start].append(element)
            elif isinstance(element, Sums):
                self._sums[element.stream].append(element)
        for question, start in list(self._batches):
            if self._job.streams[question, len(time.revisions)].deadline(start) <= closed:
                del self._batches[question, start]
        for stream, sums in self._sums.items():
            self._sums[stream] = Sums.merged(sums, time.period_start(progress.next_span[stream]))

    def _closing(self, after: int, until: int) -> Iterator[tuple[int, tuple[int, int]]]:
        for question, start in self._batches:
            for tier in range(len(self._job.lock.plan.time.delays)):
                if after < (deadline := self._job.streams[question, tier].deadline(start)) <= until:
                    yield deadline, (question, start)


def _run_pass(job: Job, feed: list[object]) -> list[object]:
    key = id(feed)
    _INPUTS[key], _OUTPUTS[key] = feed, []
    try:
        with beam.Pipeline(FnApiRunner(), PipelineOptions([])) as pipeline:
            results = (
                pipeline
                | "Start" >> beam.Impulse()
                | "Feed" >> beam.FlatMap(_take, key)
                | "Publish" >> PublishReleases(job)
            )
            for name in ("batches", "sums"):
                results[name] | f"Carry {name}" >> beam.Map(_leave, key)
        return _OUTPUTS[key]
    except Exception:
        if job.control.error:
            raise job.control.error from None
        raise
    finally:
        del _INPUTS[key], _OUTPUTS[key]


def _take(_: bytes, key: int) -> list[object]:
    return _INPUTS[key]


def _leave(element: object, key: int) -> None:
    _OUTPUTS[key].append(element)
