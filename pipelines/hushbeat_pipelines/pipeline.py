"""The streaming job, on one screen. `passes.py` composes the same transforms in two pipelines."""

from typing import Any

import apache_beam as beam

from hushbeat_pipelines.checking import CheckReports
from hushbeat_pipelines.elements import LogChunk
from hushbeat_pipelines.job import Job
from hushbeat_pipelines.releasing import ReleaseNodes
from hushbeat_pipelines.summing import SumDistinct
from hushbeat_pipelines.triggering import TriggerReleases


@beam.typehints.with_input_types(LogChunk)
class PublishReleases(beam.PTransform):
    """Turns the output of `ReadLog` into noisy nodes in the job's store.

    The result has `released`, with an element each time a question and revision advance; and
    `batches` and `sums`, which hold reports and exact sums and must never be published.
    """

    def __init__(self, job: Job) -> None:
        super().__init__()
        self._job = job

    def expand(self, chunks: Any) -> Any:
        job = self._job
        checked = chunks | CheckReports(job)
        sums = checked["batches"] | SumDistinct(job)
        triggers = checked["receipts"] | TriggerReleases(job)
        released = (sums, triggers) | ReleaseNodes(job)
        return {"released": released, "batches": checked["batches"], "sums": sums}
