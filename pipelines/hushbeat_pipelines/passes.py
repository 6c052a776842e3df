"""The default way to run: a bounded Beam pipeline, in this process, whenever deadlines come due.

Between passes the process keeps the checked reports of open spans and the exact sums of open
periods, and hands them back to Beam. A restart rebuilds both from the log.
"""

import copy
import time
import weakref
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, fields, replace
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.pipeline_utils import group_by_key_input_visitor
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.transforms.environments import EmbeddedPythonEnvironment

from hushbeat_pipelines.elements import Batch, Sums
from hushbeat_pipelines.following import Follower, Monitor, Watcher
from hushbeat_pipelines.job import Job
from hushbeat_pipelines.pipeline import PublishReleases
from hushbeat_privacy.deadlines import SeriesKey
from hushbeat_releases.progress import Progress
from hushbeat_transport.log import Cursor, Records

_BYTES_A_PASS = 24_000_000
_RECORDS_A_PASS = 500_000
_BACKLOG_BYTES = 1_000_000
_READ_SECONDS = 0.5
_CHECK_EVERY_SECONDS = 30.0  # so that the metrics move between distant deadlines

# The runner shares this process, so a pass takes its input and leaves its output here, uncopied.
_PASSES: dict[str, "_Pass"] = {}
_KEPT: "weakref.WeakValueDictionary[int, Batch]" = weakref.WeakValueDictionary()


def run_passes(job: Job, watch: Watcher | None = None) -> None:
    monitor, carried, pipeline = Monitor(job, watch), _Carried(job), _Pipeline()
    progress, closed, passed_at = monitor.look(), 0, time.monotonic()
    unchecked: list[Records] = []
    size = count = 0
    with closing(Follower(job, job.first_cursor())) as log:
        while not (job.control.stop.is_set() or job.is_done(progress, log.cursor.sealed_until)):
            size_before = size
            if _has_more(log.cursor, job):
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
            # In a backlog every read brings deadlines, and few large passes clear it soonest.
            backlog = size - size_before >= _BACKLOG_BYTES and _has_more(log.cursor, job)
            if full or stale or ((ticks or held_back) and not backlog):
                this_pass = replace(job, after=closed, until=clock, next_span=progress.next_span)
                feed: list[object] = [*unchecked, *ticks, *carried.needed(closed, clock)]
                output = pipeline.run(this_pass, feed)
                progress, closed, passed_at = monitor.look(), clock, time.monotonic()
                carried.keep(output, closed, progress)
                job = replace(job, stop=progress.stop or job.stop)  # a successor may be named
                unchecked, feed, size, count = [], [], 0, 0


def _has_more(cursor: Cursor, job: Job) -> bool:
    return cursor.sealed_until is None and cursor.clock_ms < 1000 * job.until


class _Kept(Batch):
    """Goes through Beam's shuffle as a reference. Each revision would otherwise copy it again."""

    def __reduce__(self) -> tuple[Any, ...]:
        _KEPT[id(self)] = self
        return _kept, (id(self),)


def _kept(key: int) -> Batch:
    return _KEPT[key]


class _Carried:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._batches: dict[tuple[int, int], list[Batch]] = defaultdict(list)
        self._sums: dict[SeriesKey, list[Sums]] = defaultdict(list)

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
                self._batches[element.question, element.span_start].append(_Kept(**vars(element)))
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


class _PassJob(Job):
    """Unpickles as the job of the pass under way, so that one pipeline serves every pass."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _job_of_pass, (self.control.token,)


@dataclass
class _Pass:
    job: _PassJob
    feed: list[object]
    output: list[object]


class _Pipeline:
    """Built once: that costs more than a small pass does."""

    def __init__(self) -> None:
        self._options, self._graph = PipelineOptions([]), None

    def run(self, job: Job, feed: list[object]) -> list[object]:
        token = job.control.token
        values = {field.name: getattr(job, field.name) for field in fields(job)}
        this = _PASSES[token] = _Pass(_PassJob(**values), feed, [])
        try:
            self._graph = self._graph or self._build(this.job)
            FnApiRunner().run_via_runner_api(copy.deepcopy(self._graph), self._options)
            return this.output
        except Exception:
            if job.control.error:
                raise job.control.error from None
            raise
        finally:
            del _PASSES[token]

    def _build(self, job: Job) -> Any:
        pipeline = beam.Pipeline(FnApiRunner(), self._options)
        results = (
            pipeline
            | "Start" >> beam.Impulse()
            | "Feed" >> beam.FlatMap(_take, job.control.token)
            | "Publish" >> PublishReleases(job)
        )
        for name in ("batches", "sums"):
            results[name] | f"Carry {name}" >> beam.Map(_leave, job.control.token)
        pipeline.visit(group_by_key_input_visitor())
        return pipeline.to_runner_api(default_environment=EmbeddedPythonEnvironment.default())


def _job_of_pass(token: str) -> Job:
    return _PASSES[token].job


def _take(_: bytes, token: str) -> list[object]:
    return _PASSES[token].feed


def _leave(element: object, token: str) -> None:
    _PASSES[token].output.append(element)
