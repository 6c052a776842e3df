"""Broken reports of every kind that the job must set aside."""

import os

import numpy as np

from hushbeat_core.times import DAY
from hushbeat_schemas.locks import Lock
from hushbeat_schemas.reports import ReportCodec
from hushbeat_schemas.v1.report import NONCE, QUESTION, WINDOW

KINDS = ("truncated", "oversized", "foreign", "future-dated", "out-of-alphabet")


def damaged(report: bytes, kind: str, lock: Lock, random: np.random.Generator) -> bytes:
    """A copy of a good report under a new nonce, broken in one way."""
    copy = bytearray(report)
    copy[NONCE] = os.urandom(len(copy[NONCE]))
    codec = ReportCodec.of(lock)
    fields = codec.fields(np.frombuffer(copy, np.uint8)[None])
    match kind:
        case "truncated":
            return bytes(copy[: int(random.integers(3, len(copy)))])
        case "oversized":
            wider = ReportCodec(codec.fingerprint, codec.symbols + 1)
            cohorts, window = fields.cohorts.astype(np.int64), int(fields.windows[0])
            row = wider.encode(cohorts, copy[QUESTION], window, fields.nonces, fields.payloads)
            return row.tobytes()
        case "foreign":
            copy[-1] ^= 0xFF
        case "future-dated":
            time = lock.plan.time
            ahead = -(-800 * DAY // time.period) * time.windows
            copy[WINDOW] = min(int.from_bytes(copy[WINDOW]) + ahead, 2**32 - 1).to_bytes(4)
        case _:
            fields.payloads[:, 0] = 255
            if lock.questions[copy[QUESTION]].aggregator.is_valid(fields.payloads)[0]:
                copy[QUESTION] = 255
    return bytes(copy)
