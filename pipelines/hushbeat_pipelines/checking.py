"""From raw records to batches of checked reports.

What becomes of a report here depends on its own bytes and arrival time, and on nothing else.
"""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import apache_beam as beam
import numpy as np

from hushbeat_core.arrays import Bools, Ints
from hushbeat_core.errors import UserError
from hushbeat_pipelines import metrics
from hushbeat_pipelines.elements import ChunkReceipt, LogChunk, ReportBatch
from hushbeat_pipelines.job import Job
from hushbeat_schemas.reports import ReportCodec, Reports
from hushbeat_transport.log import Records, Rejection

# A flood of bad records is counted in full, and only sampled for the dead letters.
MAX_REJECTIONS_AT_ONCE = 10_000
_LOGGER = logging.getLogger(__name__)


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
        _account_for(checked, job)
        for batch in checked.batches:
            receipt.batches.update(((batch.question, r), batch.span_start) for r in batch.revisions)
            yield batch
    yield beam.TaggedOutput("receipts", receipt)


@dataclass(frozen=True)
class Checked:
    batches: list[ReportBatch]
    too_late: int
    rejected: Counter[str]
    rejections: list[Rejection]


def _account_for(checked: Checked, job: Job) -> None:
    good = sum(len(batch.contributions) for batch in checked.batches)
    metrics.READ.inc(good + checked.too_late + checked.rejected.total())
    metrics.count("too_late", checked.too_late)
    for reason, count in checked.rejected.items():
        metrics.count("rejected", count, reason)
    if checked.rejections:
        try:
            job.log.set_aside(checked.rejections)
        except UserError as error:
            _LOGGER.warning("Bad records were counted, but could not be set aside. %s", error)


def check(records: Records, job: Job) -> Checked:
    lock, time, codec = job.lock, job.lock.plan.time, ReportCodec.of(job.lock)
    unpacked = codec.unpack(records.values)
    reports = unpacked.reports
    starts = time.window_start(reports.windows)
    arrivals = (records.arrivals_ms // 1000)[unpacked.records]
    lengths = [lock.span_seconds(number) for number in range(len(lock.questions))]
    spans = np.take(lengths, reports.questions, mode="clip")
    revisions = np.searchsorted(time.delays, arrivals - starts - spans, side="right")
    late = revisions == len(time.delays)
    faults = {
        "out-of-alphabet": ~_has_valid_payload(reports, job)
        | (reports.cohorts >= len(lock.plan.cohorts))
        | ((starts - time.origin) % spans != 0),
        "future-dated": arrivals < starts - time.lead,
        "out-of-span": (starts < time.origin)
        | ((starts < job.since) & ~late)
        | (starts >= job.stop),
    }

    rejected = Counter(fragment.reason for fragment in unpacked.fragments)
    places = [(f.reason, f.record, f.byte, f.length) for f in unpacked.fragments]
    sound = np.ones(len(reports), np.bool_)
    for reason, fault in faults.items():
        found = np.flatnonzero(fault & sound)
        sound[found] = False
        rejected[reason] += len(found)
        places += [
            (reason, int(unpacked.records[row]), int(unpacked.bytes[row]), codec.size)
            for row in found[:MAX_REJECTIONS_AT_ONCE]
        ]
    rejections = [
        Rejection(
            why, records.partition, int(records.offsets[i]), byte, size, int(records.arrivals_ms[i])
        )
        for why, i, byte, size in places[:MAX_REJECTIONS_AT_ONCE]
    ]
    # Periods before `resume_from` are released in full, so an earlier run has counted theirs.
    wanted = np.flatnonzero(sound & ~late & (starts >= job.resume_from))
    batches = list(_batches(reports, wanted, starts, revisions, job))
    return Checked(batches, int(np.count_nonzero(sound & late)), rejected, rejections)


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
