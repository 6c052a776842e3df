"""The Beam steps of the job. Event time is the log's clock.

Deadlines are whole seconds, and so are watermarks, since Flink drops their fractions. For a
deadline D, a span's reports lie in a window from D - 1 s to D - 0.5 s, and its release timer is set
at D - 0.25 s. A source that has read up to D moves its watermark to D. So every sum reaches the
release step before its timer fires, however a runner compares equal times.
"""

import logging
from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
import numpy as np
from apache_beam.coders import PickleCoder, VarIntCoder
from apache_beam.transforms import userstate
from apache_beam.transforms.timeutil import TimeDomain
from apache_beam.transforms.window import TimestampedValue

from hushbeat_core.errors import UserError
from hushbeat_pipelines import metrics
from hushbeat_pipelines.checking import check
from hushbeat_pipelines.elements import Batch, Sums, Tick
from hushbeat_pipelines.job import Job
from hushbeat_pipelines.manifests import Expected
from hushbeat_pipelines.releasing import release
from hushbeat_pipelines.summing import cohorts_of, first_arrivals, sum_by_cohort
from hushbeat_transport.log import Records

WINDOW_SECONDS, _REPORTS_OFFSET, _TIMER_OFFSET = 0.5, -0.75, -0.25
_LOGGER = logging.getLogger(__name__)

GroupKey = tuple[int, int, int, int]  # question, span's start, tier that closes, shard


def check_reports(records: Records, job: Job) -> list[Batch]:
    checked = check(records, job)
    metrics.count("too_late", checked.too_late)
    for reason, count in checked.rejected.items():
        metrics.count("rejected", count, reason)
    if checked.rejections:
        try:
            job.log.set_aside(checked.rejections)
        except UserError as error:
            _LOGGER.warning("Bad records were counted, but could not be set aside. %s", error)
    return checked.batches


def assign_deadlines(batch: Batch, job: Job) -> Iterator[TimestampedValue]:
    """Send a batch to its own tier's deadline to be counted, and to later ones to expose copies."""
    for tier in range(batch.tier, len(job.lock.plan.time.delays)):
        deadline = job.streams[batch.question, tier].deadline(batch.span_start)
        if job.after < deadline <= job.until:
            key = (batch.question, batch.span_start, tier, batch.shard)
            yield TimestampedValue((key, batch), deadline + _REPORTS_OFFSET)


def sum_distinct(group: tuple[GroupKey, Iterable[Batch]], job: Job) -> Iterator[Sums]:
    (question, span_start, tier, shard), batches = group[0], list(group[1])
    rows = batches[0].rows[:0]
    if any(batch.tier == tier for batch in batches):
        rows, copies = first_arrivals(batches, tier)
        metrics.count("counted", len(rows))
        metrics.count("duplicate", copies)
        metrics.VOLUME.count(job.lock, (question, tier), span_start, shard, cohorts_of(rows))
    values = sum_by_cohort(job.lock, question, rows)
    yield Sums((question, tier), np.array([span_start]), values, np.array([len(batches)]))


def key_by_stream(element: Sums | Tick) -> tuple[str, Sums | Tick]:
    return str(element.stream), element


class ReleaseNodes(beam.DoFn):
    """Keeps a stream's sums for the open period, and releases up to each tick once it is safe.

    Noise and the write happen in this one step, because Beam keeps no order between steps. It
    does not trust the watermark alone, which a drain moves to the end of time: every lane must have
    ticked, and their manifests must agree with the sums.
    """

    SUMS = userstate.BagStateSpec("sums", PickleCoder())
    TICKS = userstate.BagStateSpec("ticks", PickleCoder())
    EXPECTED = userstate.ReadModifyWriteStateSpec("expected", PickleCoder())
    POSITION = userstate.ReadModifyWriteStateSpec("position", VarIntCoder())
    DUE = userstate.TimerSpec("due", TimeDomain.WATERMARK)

    def __init__(self, job: Job) -> None:
        self._job = job

    def process(
        self,
        keyed: tuple[str, Sums | Tick],
        sums: Any = beam.DoFn.StateParam(SUMS),
        ticks: Any = beam.DoFn.StateParam(TICKS),
        expected: Any = beam.DoFn.StateParam(EXPECTED),
        due: Any = beam.DoFn.TimerParam(DUE),
    ) -> None:
        element = keyed[1]
        if isinstance(element, Sums):
            sums.add(element)
            return
        if manifest := element.manifest:
            first = self._job.next_span[element.stream]
            reader_shards = expected.read() or Expected([first] * manifest.reader_shards)
            slowest = min(reader_shards.reached)
            reader_shards.add(element, manifest)
            expected.write(reader_shards)
            if min(reader_shards.reached) == slowest:
                return
            element = Tick(element.stream, min(reader_shards.reached))
        ticks.add(element)
        self._wait_for_earliest(list(ticks.read()), due)

    @userstate.on_timer(DUE)
    def release_due(
        self,
        now: Any = beam.DoFn.TimestampParam,
        sums: Any = beam.DoFn.StateParam(SUMS),
        ticks: Any = beam.DoFn.StateParam(TICKS),
        expected: Any = beam.DoFn.StateParam(EXPECTED),
        position: Any = beam.DoFn.StateParam(POSITION),
        due: Any = beam.DoFn.TimerParam(DUE),
    ) -> Iterator[Tick]:
        job, waiting = self._job, list(ticks.read())
        ready = [tick for tick in waiting if self._deadline(tick) + _TIMER_OFFSET <= float(now)]
        waiting = [tick for tick in waiting if tick not in ready]
        _replace(ticks, waiting)
        self._wait_for_earliest(waiting, due)
        if ready:
            stream, period_start = ready[0].stream, job.lock.plan.time.period_start
            start = position.read() or job.next_span[stream]
            known = Sums.merged(list(sums.read()), period_start(start))
            until = max(tick.until for tick in ready)
            with job.control.reporting():
                if reader_shards := expected.read():
                    reader_shards.check(known, period_start(start), until)
                    expected.write(reader_shards)
                reached = release(job, stream, known, start, until)
            position.write(reached)
            _replace(sums, Sums.merged(known, period_start(reached)))
            yield Tick(stream, reached)

    def _deadline(self, tick: Tick) -> int:
        return tick.until + self._job.streams[tick.stream].delay_seconds

    def _wait_for_earliest(self, ticks: list[Tick], due: Any) -> None:
        if ticks:
            due.set(min(map(self._deadline, ticks)) + _TIMER_OFFSET)


def _replace(bag: Any, elements: Iterable[object]) -> None:
    bag.clear()
    for element in elements:
        bag.add(element)
