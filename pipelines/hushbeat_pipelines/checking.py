"""From raw records to batches of checked reports.

What becomes of a report here depends on its own bytes and arrival time, and on nothing else.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import apache_beam as beam
import numpy as np

from hushbeat_core.arrays import Bools, Ints
from hushbeat_pipelines import metrics
from hushbeat_pipelines.elements import ChunkReceipt, LogChunk, ReportBatch
from hushbeat_pipelines.job import Job
from hushbeat_pipelines.screening import Screened
from hushbeat_schemas.reports import Reports
from hushbeat_transport.log import Records


@beam.typehints.with_input_types(LogChunk)
class CheckReports(beam.PTransform):
    """`LogChunk`s in. Out come `batches` of good reports, and `receipts`, one for each chunk.

    Bad records are counted and set aside.
    """

    def __init__(self, job: Job) -> None:
        super().__init__()
        self._job = job

    def expand(self, chunks: Any) -> Any:
        checked = chunks | beam.FlatMap(_check_chunk, self._job).with_outputs(
            "receipts", main="good"
        )
        checked.good.element_type, checked.receipts.element_type = ReportBatch, ChunkReceipt
        return {"batches": checked.good, "receipts": checked.receipts}


def _check_chunk(chunk: LogChunk, job: Job) -> Iterator[Any]:
    receipt = ChunkReceipt(chunk.number, chunk.cursor, Counter())
    for records in chunk.records:
        checked = check(records, job)
        checked.screened.account_for(job.log)
        metrics.READ.inc(len(checked.screened))
        for batch in checked.batches:
            receipt.batches.update(((batch.question, r), batch.span_start) for r in batch.revisions)
            yield batch
    yield beam.TaggedOutput("receipts", receipt)


@dataclass(frozen=True)
class Checked:
    batches: list[ReportBatch]
    screened: Screened


def check(records: Records, job: Job) -> Checked:
    screened = Screened(records, job.lock, job.since, job.stop)
    reports = screened.reports
    screened.reject("out-of-alphabet", np.flatnonzero(~_has_valid_payload(reports, job)))
    wanted = screened.wanted(job.resume_from)
    batches = _batches(reports, wanted, screened.starts, screened.revisions, job)
    return Checked(list(batches), screened)


def _has_valid_payload(reports: Reports, job: Job) -> Bools:
    """False for a question that the plan lacks."""
    valid, questions = np.zeros(len(reports), np.bool_), reports.questions.copy()
    for question in range(len(job.lock.questions)):
        asked = questions == question
        if asked.all():
            return job.aggregator(question).is_valid(reports.payloads)
        valid[asked] = job.aggregator(question).is_valid(reports.payloads[asked])
    return valid


def _batches(
    reports: Reports, wanted: Ints, starts: Ints, revisions: Ints, job: Job
) -> Iterator[ReportBatch]:
    keys = (starts << 16 | reports.questions.astype(np.int64) << 8 | revisions)[wanted]
    for rows in _groups(keys):
        first, alike = wanted[rows[0]], reports.take(wanted[rows])
        question, revision = int(alike.questions[0]), int(revisions[first])
        decoded = job.aggregator(question).decode(alike.nonces, alike.cohorts, alike.payloads)
        shards = {0: decoded}
        if job.shards > 1:
            of_report = (decoded.hashes % np.uint64(job.shards)).astype(np.int64)
            shards = {int(of_report[part[0]]): decoded.take(part) for part in _groups(of_report)}
        for shard, contributions in shards.items():
            entering = job.revisions[revision:]
            yield ReportBatch(
                question, int(starts[first]), shard, revision, entering, contributions
            )


def _groups(keys: Ints) -> Iterator[Ints]:
    """The places of each distinct key."""
    order = np.argsort(keys, kind="stable")
    edges = np.flatnonzero(np.diff(keys[order], prepend=-1, append=-1)).tolist()
    return (order[start:stop] for start, stop in pairwise(edges))
