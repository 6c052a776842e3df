"""Broken reports of every kind that the job must set aside."""

import os

import numpy as np

from hushbeat_core.times import DAY
from hushbeat_schemas.locks import Lock
from hushbeat_schemas.reports import ReportCodec
from hushbeat_schemas.v1.report import LENGTH, NONCE, QUESTION, WINDOW

KINDS = ("truncated", "oversized", "foreign", "future-dated", "out-of-alphabet")


def damaged(report: bytes, kind: str, lock: Lock, random: np.random.Generator) -> bytes:
    """A copy of a good report under a new nonce, broken in one way."""
    copy = bytearray(report)
    copy[NONCE] = os.urandom(len(copy[NONCE]))
    match kind:
        case "truncated":
            del copy[int(random.integers(3, len(copy))) :]
        case "oversized":
            copy[LENGTH] += 2
            copy.insert(LENGTH + 1, 0)
        case "foreign":
            copy[-1] ^= 0xFF
        case "future-dated":
            time = lock.plan.time
            ahead = -(-800 * DAY // time.period) * time.windows
            copy[WINDOW] = min(int.from_bytes(copy[WINDOW]) + ahead, 2**32 - 1).to_bytes(4)
        case _:
            payload = ReportCodec.of(lock).fields(np.frombuffer(copy, np.uint8)[None]).payloads
            payload[:, 0] = 255
            if lock.questions[copy[QUESTION]].aggregator.is_valid(payload)[0]:
                copy[QUESTION] = 255
    return bytes(copy)
