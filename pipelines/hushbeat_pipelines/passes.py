"""The default way to run: bounded Beam pipelines, in this process, whenever deadlines come due.

A pass has two pipelines, which read and write files in a work folder. The first checks what has
been read from the log, and files the reports by span. The second sums the spans whose deadlines
have passed, and releases them.
"""

import copy
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.pipeline_utils import group_by_key_input_visitor
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.transforms.environments import EmbeddedPythonEnvironment

from hushbeat_core.errors import UserError
from hushbeat_pipelines import spool
from hushbeat_pipelines.checking import CheckReports
from hushbeat_pipelines.elements import LogChunk, ReleaseTrigger, ReportBatch, SpanSums
from hushbeat_pipelines.following import Follower, Watcher, look_at_store
from hushbeat_pipelines.job import Job
from hushbeat_pipelines.pass_state import DueSpan, PassFiles, PassState, file_batch
from hushbeat_pipelines.releasing import ReleaseNodes
from hushbeat_pipelines.summing import SumDistinct
from hushbeat_privacy.deadlines import SeriesKey
from hushbeat_transport.log import Cursor

_BYTES_A_PASS = 24_000_000
_RECORDS_A_PASS = 500_000
_BACKLOG_BYTES = 1_000_000
_READ_SECONDS = 0.5
_CHECK_EVERY_SECONDS = 30.0  # so that the metrics move between distant deadlines


def check_pipeline(pipeline: Any, job: Job, files: PassFiles) -> None:
    checked = pipeline | "Read chunks" >> _ReadFile(files.chunks, LogChunk) | CheckReports(job)
    checked["batches"] | "File by span" >> beam.Map(file_batch, files)


def release_pipeline(pipeline: Any, job: Job, files: PassFiles) -> None:
    sums = (
        pipeline
        | "List the due spans" >> _ReadFile(files.due_spans, DueSpan)
        | "Read their reports" >> beam.FlatMap(DueSpan.batches).with_output_types(ReportBatch)
        | SumDistinct(job)
    )
    sums | "Keep the sums" >> beam.Map(lambda part: files.append(files.new_sums, [part]))
    earlier = pipeline | "Read earlier sums" >> _ReadFile(files.earlier_sums, SpanSums)
    triggers = pipeline | "Read triggers" >> _ReadFile(files.triggers, ReleaseTrigger)
    ((sums, earlier) | "Gather sums" >> beam.Flatten(), triggers) | ReleaseNodes(job)


def run_passes(job: Job, watch: Watcher | None = None) -> None:
    progress, passed_at = look_at_store(job, watch), time.monotonic()
    with spool.work_folder() as folder, closing(Follower(job, job.first_cursor())) as log:
        state = PassState(job, PassFiles(folder, job.control))
        check, release = _pipelines(job, state.files)
        while not (job.control.stop.is_set() or job.is_done(progress, log.cursor.sealed_until)):
            read_bytes = 0
            if _has_more(log.cursor, job):
                records = log.read(_BYTES_A_PASS // 4, _READ_SECONDS)
                read_bytes = state.add_unchecked(LogChunk(0, records, log.cursor))
            clock, end = min(log.cursor.clock_ms // 1000, job.until), log.cursor.sealed_until
            due = bool(list(_triggers(job, progress.next_span, clock, end)))
            # In a backlog every read brings deadlines, and few large passes clear it soonest.
            backlog = read_bytes >= _BACKLOG_BYTES and _has_more(log.cursor, job)
            full = state.unchecked_bytes >= _BYTES_A_PASS or state.unchecked >= _RECORDS_A_PASS
            stale = state.unchecked and time.monotonic() - passed_at > _CHECK_EVERY_SECONDS
            if not (full or stale or (due and not backlog)):
                continue
            if state.unchecked:
                check()
                state.note_checked()
            while not job.control.stop.is_set():
                reached = state.reach(clock, _BYTES_A_PASS)
                triggers = list(_triggers(job, progress.next_span, reached, end))
                groups = state.due_spans(reached, 2 * _BYTES_A_PASS)
                for spans in groups:
                    if state.prepare(spans, triggers if spans is groups[-1] else []):
                        release()
                        state.note_summed()
                progress, passed_at = look_at_store(job, watch), time.monotonic()
                state.note_released(reached, progress)
                if (progress.stop or job.stop) != job.stop:  # a successor has been named
                    job = replace(job, stop=progress.stop or job.stop)
                    check, release = _pipelines(job, state.files)
                if reached == clock:
                    break


def _has_more(cursor: Cursor, job: Job) -> bool:
    return cursor.sealed_until is None and cursor.clock_ms < 1000 * job.until


def _triggers(
    job: Job, released: Mapping[SeriesKey, int], clock: int, sealed_until: int | None
) -> Iterator[ReleaseTrigger]:
    for series, until in job.due_until(clock, sealed_until).items():
        if until > released[series]:
            yield ReleaseTrigger(series, released[series], until)


def _pipelines(job: Job, files: PassFiles) -> tuple[Callable[[], None], Callable[[], None]]:
    """Each is built once, since that costs more than a small pass does."""

    def built(compose: Callable[[Any, Job, PassFiles], None]) -> Callable[[], None]:
        pipeline = beam.Pipeline(FnApiRunner(), PipelineOptions([]))
        Path(pipeline.local_tempdir).rmdir()  # Beam removes it only in `Pipeline.run`
        compose(pipeline, job, files)
        pipeline.visit(group_by_key_input_visitor())
        graph = pipeline.to_runner_api(default_environment=EmbeddedPythonEnvironment.default())
        return partial(_run, graph, pipeline.options)

    return built(check_pipeline), built(release_pipeline)


def _run(graph: Any, options: Any) -> None:
    try:
        FnApiRunner().run_via_runner_api(copy.deepcopy(graph), options)
    except Exception as error:
        if isinstance(error.__context__, UserError):  # Beam raises a copy that names the step
            raise error.__context__ from None
        raise


class _ReadFile(beam.PTransform):
    """The elements that a file of the work folder holds when the pipeline runs."""

    def __init__(self, path: Path, element_type: type) -> None:
        super().__init__()
        self._path, self._type = path, element_type

    def expand(self, pipeline: Any) -> Any:
        path = self._path
        read = beam.FlatMap(lambda _: spool.read(path)).with_output_types(self._type)
        return pipeline | beam.Impulse() | "Read" >> read
