"""The Beam steps of the job. Event time is the log's clock.

Deadlines are whole seconds. Within the second of a deadline D, a span's reports are stamped just
before D, its release timer is set at D + 0.25 s, and a source that has read up to D moves its
watermark to D + 0.5 s. So every sum reaches the release step before its timer fires, however a
runner rounds or compares times.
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

from hushbeat_pipelines import metrics
from hushbeat_pipelines.checking import check
from hushbeat_pipelines.elements import Batch, Sums, Tick
from hushbeat_pipelines.job import Job
from hushbeat_pipelines.releasing import release
from hushbeat_pipelines.summing import first_arrivals, sum_by_cohort
from hushbeat_privacy.errors import UserError
from hushbeat_schemas.log import Records

BEFORE_DEADLINE, TIMER_OFFSET, WATERMARK_OFFSET = -0.25, 0.25, 0.5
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
            yield TimestampedValue((key, batch), deadline + BEFORE_DEADLINE)


def sum_distinct(group: tuple[GroupKey, Iterable[Batch]], job: Job) -> Iterator[Sums]:
    (question, span_start, tier, _), batches = group[0], list(group[1])
    if any(batch.tier == tier for batch in batches):
        rows, copies = first_arrivals(batches, tier)
        metrics.count("counted", len(rows))
        metrics.count("duplicate", copies)
        yield Sums(
            (question, tier), np.array([span_start]), sum_by_cohort(job.lock, question, rows)
        )


def key_by_stream(element: Sums | Tick) -> tuple[str, Sums | Tick]:
    return str(element.stream), element


class ReleaseNodes(beam.DoFn):
    """Keeps a stream's sums for the open period, and releases up to each tick once it is safe.

    Noise and the write happen in this one step, because Beam keeps no order between steps. It
    waits for every lane's tick as well as for the watermark, which a runner that drains a job
    moves to the end of time, whatever is still unread.
    """

    SUMS = userstate.BagStateSpec("sums", PickleCoder())
    TICKS = userstate.BagStateSpec("ticks", PickleCoder())
    LANES = userstate.ReadModifyWriteStateSpec("lanes", PickleCoder())
    POSITION = userstate.ReadModifyWriteStateSpec("position", VarIntCoder())
    DUE = userstate.TimerSpec("due", TimeDomain.WATERMARK)

    def __init__(self, job: Job) -> None:
        self._job = job

    def process(
        self,
        keyed: tuple[str, Sums | Tick],
        sums: Any = beam.DoFn.StateParam(SUMS),
        ticks: Any = beam.DoFn.StateParam(TICKS),
        lanes: Any = beam.DoFn.StateParam(LANES),
        due: Any = beam.DoFn.TimerParam(DUE),
    ) -> None:
        element = keyed[1]
        if isinstance(element, Sums):
            sums.add(element)
            return
        reached = list(lanes.read() or [0] * element.lanes)
        slowest = min(reached)
        reached[element.lane] = max(reached[element.lane], element.until)
        lanes.write(reached)
        if min(reached) > slowest:
            ticks.add(Tick(element.stream, min(reached)))
            self._wait_for_earliest(list(ticks.read()), due)

    @userstate.on_timer(DUE)
    def release_due(
        self,
        now: Any = beam.DoFn.TimestampParam,
        sums: Any = beam.DoFn.StateParam(SUMS),
        ticks: Any = beam.DoFn.StateParam(TICKS),
        position: Any = beam.DoFn.StateParam(POSITION),
        due: Any = beam.DoFn.TimerParam(DUE),
    ) -> Iterator[Tick]:
        job, waiting = self._job, list(ticks.read())
        ready = [tick for tick in waiting if self._deadline(tick) <= float(now)]
        waiting = [tick for tick in waiting if tick not in ready]
        _replace(ticks, waiting)
        self._wait_for_earliest(waiting, due)
        if ready:
            stream, period_start = ready[0].stream, job.lock.plan.time.period_start
            start = position.read() or job.next_span[stream]
            known = Sums.merged(list(sums.read()), period_start(start))
            with job.control.reporting():
                reached = release(job, stream, known, start, max(tick.until for tick in ready))
            position.write(reached)
            _replace(sums, Sums.merged(known, period_start(reached)))
            yield Tick(stream, reached)

    def _deadline(self, tick: Tick) -> int:
        return tick.until + self._job.streams[tick.stream].delay_seconds

    def _wait_for_earliest(self, ticks: list[Tick], due: Any) -> None:
        if ticks:
            due.set(min(map(self._deadline, ticks)) + TIMER_OFFSET)


def _replace(bag: Any, elements: Iterable[object]) -> None:
    bag.clear()
    for element in elements:
        bag.add(element)
