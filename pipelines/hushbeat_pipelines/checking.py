"""From raw records to batches of checked reports.

What becomes of a report here depends on its own bytes and arrival time, and on nothing else.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from hushbeat_core.arrays import Bytes, Ints
from hushbeat_pipelines.elements import Batch
from hushbeat_pipelines.job import Job
from hushbeat_schemas import reports as wire
from hushbeat_transport.log import Records, Rejection

# A flood of bad records is counted in full, and only sampled for the dead letters.
MAX_REJECTIONS_AT_ONCE = 10_000


@dataclass(frozen=True)
class Checked:
    batches: list[Batch]
    too_late: int
    rejected: Counter[str]
    rejections: list[Rejection]


def check(records: Records, job: Job) -> Checked:
    lock, time = job.lock, job.lock.plan.time
    codec = wire.ReportCodec.of(lock)
    unpacked = codec.unpack(records.values)
    rows = unpacked.rows
    questions = rows[:, wire.QUESTION]
    starts = wire.number(rows[:, wire.WINDOW]).astype(np.int64) * time.window
    arrivals = records.arrivals_ms[unpacked.records] // 1000

    # Indexed by any byte: a question that the plan lacks has no symbol that fits.
    alphabets, lengths = np.zeros((256, lock.symbols), np.uint16), np.ones(256, np.int64)
    for number, question in enumerate(lock.questions):
        alphabets[number] = (*question.alphabet, *[1] * (lock.symbols - len(question.alphabet)))
        lengths[number] = lock.span_seconds(number)
    spans = lengths[questions]
    faults = {
        "out-of-alphabet": (rows[:, wire.SYMBOLS] >= alphabets[questions]).any(axis=1)
        | (wire.number(rows[:, wire.COHORT]) >= len(lock.plan.cohorts))
        | (starts % spans != 0),
        "future-dated": arrivals < starts - time.clock_tolerance,
    }
    tiers = np.searchsorted(time.delays, arrivals - starts - spans, side="right")
    late = tiers == len(time.delays)
    faults["out-of-span"] = ((starts < job.since) & ~late) | (starts >= job.stop)

    rejected = Counter(fragment.reason for fragment in unpacked.fragments)
    places = [(f.reason, f.record, f.byte, f.length) for f in unpacked.fragments]
    sound = np.ones(len(rows), np.bool_)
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
    batches = _batches(rows, wanted, starts, tiers, job.shards)
    return Checked(batches, int(np.count_nonzero(sound & late)), rejected, rejections)


def _batches(rows: Bytes, wanted: Ints, starts: Ints, tiers: Ints, shards: int) -> list[Batch]:
    """Copies of a report share a nonce, and so a shard."""
    if not len(wanted):
        return []
    shard = rows[:, wire.NONCE.stop - 1].astype(np.int64) % shards
    keys = (starts << 24 | rows[:, wire.QUESTION].astype(np.int64) << 16 | tiers << 8 | shard)[
        wanted
    ]
    order = np.argsort(keys, kind="stable")
    keys, rows = keys[order], rows.take(wanted[order], axis=0)
    cuts = np.flatnonzero(np.diff(keys)) + 1
    return [
        Batch(
            question=key >> 16 & 255,
            span_start=key >> 24,
            tier=key >> 8 & 255,
            shard=key & 255,
            rows=np.hstack([part[:, wire.NONCE], part[:, wire.COHORT], part[:, wire.SYMBOLS]]),
        )
        for key, part in zip(keys[np.r_[0, cuts]].tolist(), np.split(rows, cuts), strict=True)
    ]
