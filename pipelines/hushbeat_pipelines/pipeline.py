"""The job, on one screen."""

from typing import Any

import apache_beam as beam
from apache_beam.transforms.window import FixedWindows, GlobalWindows

from hushbeat_pipelines import steps
from hushbeat_pipelines.elements import Batch, Sums, Tick
from hushbeat_pipelines.job import Job
from hushbeat_transport.log import Records

_KINDS = (Records, Tick, Batch, Sums)


class PublishReleases(beam.PTransform):
    """Turns a feed of the log's `Records` and `Tick`s into noisy nodes in the job's store.

    A feed may also bring `Batch`es that are checked already, and the `Sums` of earlier passes. The
    result has `released`, a tick for each advance of a stream; and `batches` and `sums`, which hold
    reports and exact sums and must never be published.
    """

    def __init__(self, job: Job) -> None:
        super().__init__()
        self._job = job

    def expand(self, feed: Any) -> Any:
        job = self._job
        records, ticks, old_batches, old_sums = feed | "Sort the feed" >> beam.Partition(
            lambda element, _: [isinstance(element, kind) for kind in _KINDS].index(True),
            len(_KINDS),
        )
        batches = records | "Check reports" >> beam.FlatMap(steps.check_reports, job)
        sums = (
            (batches, old_batches)
            | "Gather batches" >> beam.Flatten()
            | "Assign deadlines"
            >> beam.FlatMap(steps.assign_deadlines, job).with_output_types(
                tuple[steps.GroupKey, Any]
            )
            | "Window by deadline" >> beam.WindowInto(FixedWindows(steps.WINDOW_SECONDS))
            | "Group by span and shard" >> beam.GroupByKey()
            | "De-duplicate and sum" >> beam.FlatMap(steps.sum_distinct, job)
            | "Leave the windows" >> beam.WindowInto(GlobalWindows())
        )
        released = (
            (sums, old_sums, ticks)
            | "Gather sums" >> beam.Flatten()
            | "Key by stream" >> beam.Map(steps.key_by_stream)
            | "Add noise and store" >> beam.ParDo(steps.ReleaseNodes(job))
        )
        return {"released": released, "batches": batches, "sums": sums}
