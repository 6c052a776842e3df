"""Windowing, de-duplication and exact sums. Event time is the log's clock.

Each revision has the plan's windows, shifted so that they end at its deadlines. Deadlines are
whole seconds, and so are watermarks, since Flink drops their fractions. So a window with the
deadline D ends at D - 0.5 s, and the release step's timer is set at D - 0.25 s. A source that has
read up to D moves its watermark to D, and every sum then reaches the release step before its timer
fires, however a runner compares equal times.
"""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import apache_beam as beam
import numpy as np
from apache_beam.transforms.window import FixedWindows, GlobalWindows, TimestampedValue

from hushbeat_pipelines import metrics
from hushbeat_pipelines.coders import SizedCoder
from hushbeat_pipelines.copies import first_arrivals
from hushbeat_pipelines.elements import ReportBatch, SpanSums
from hushbeat_pipelines.job import Job
from hushbeat_privacy.roles import Contributions

_STAMP_BEFORE_DEADLINE, _END_BEFORE_DEADLINE, TIMER_BEFORE_DEADLINE = 0.75, 0.5, 0.25
_Key = tuple[int, int]  # the question and the shard


@beam.typehints.with_input_types(ReportBatch)
@beam.typehints.with_output_types(SpanSums)
class SumDistinct(beam.PTransform):
    """For each span, revision and shard, the exact sums of the reports that are new in it."""

    def __init__(self, job: Job) -> None:
        super().__init__()
        self._job = job

    def expand(self, batches: Any) -> Any:
        job = self._job
        sums = [batches | f"Revision {r}" >> _SumRevision(job, r) for r in job.revisions]
        return sums | "Gather revisions" >> beam.Flatten() | "Drop the key" >> beam.Values()


class _SumRevision(beam.PTransform):
    def __init__(self, job: Job, revision: int) -> None:
        super().__init__()
        self._job, self._revision = job, revision

    def expand(self, batches: Any) -> Any:
        job, revision, time = self._job, self._revision, self._job.lock.plan.time
        offset = (time.origin + time.delays[revision] - _END_BEFORE_DEADLINE) % time.window
        return (
            batches
            | "Stamp with the deadline"
            >> beam.FlatMap(_stamp, job, revision).with_output_types(tuple[_Key, ReportBatch])
            | "Window" >> beam.WindowInto(FixedWindows(time.window, offset))
            | "Sum first arrivals" >> beam.CombinePerKey(FirstArrivals(job, revision))
            # Nodes span many windows, so the release step keeps its state in none of them.
            | "Leave the window" >> beam.WindowInto(GlobalWindows())
        )


def _stamp(batch: ReportBatch, job: Job, revision: int) -> Iterator[TimestampedValue]:
    deadline = job.series[batch.question, revision].deadline(batch.span_start)
    if revision in batch.revisions and deadline <= job.until:
        keyed = (batch.question, batch.shard), batch
        yield TimestampedValue(keyed, deadline - _STAMP_BEFORE_DEADLINE)


class FirstArrivals(beam.CombineFn):
    """Sums the distinct reports of one span and shard that first arrived in one revision.

    A copy may be in any batch, so the accumulator keeps the batches, and sums only at the end.
    """

    def __init__(self, job: Job, revision: int) -> None:
        self._job, self._revision = job, revision

    def create_accumulator(self) -> list[ReportBatch]:
        return []

    def get_accumulator_coder(self) -> Any:
        return beam.coders.ListCoder(SizedCoder())

    def add_input(self, batches: list[ReportBatch], batch: ReportBatch) -> list[ReportBatch]:
        batches.append(batch)
        return batches

    def merge_accumulators(self, accumulators: Iterable[list[ReportBatch]]) -> list[ReportBatch]:
        return list(chain.from_iterable(accumulators))

    def extract_output(self, batches: list[ReportBatch]) -> SpanSums:
        lock, first = self._job.lock, batches[0]
        aggregator, cohorts = self._job.aggregator(first.question), len(lock.plan.cohorts)
        series = first.question, self._revision
        earlier = [batch.contributions for batch in batches if batch.arrived_in < self._revision]
        own = [batch.contributions for batch in batches if batch.arrived_in == self._revision]
        values = aggregator.zeros(1, cohorts)
        if own:
            fresh = first_arrivals(Contributions.concatenate(own), earlier)
            metrics.count("counted", len(fresh))
            metrics.count("duplicate", sum(map(len, own)) - len(fresh))
            metrics.VOLUME.count(lock, series, first.span_start, first.shard, fresh.cohorts)
            values = aggregator.accumulate(fresh, cohorts)
        return SpanSums(series, np.array([first.span_start]), values, np.array([len(batches)]))
