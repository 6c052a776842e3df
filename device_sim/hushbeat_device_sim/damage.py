"""Broken reports of every kind that the job must set aside."""

import os

import numpy as np

from hushbeat_core.times import DAY
from hushbeat_schemas.locks import Lock
from hushbeat_schemas.reports import LENGTH, NONCE, QUESTION, SYMBOLS, WINDOW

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
            copy.insert(SYMBOLS.start, 0)
        case "foreign":
            copy[-1] ^= 0xFF
        case "future-dated":
            time = lock.plan.time
            ahead = -(-800 * DAY // time.period) * time.windows
            copy[WINDOW] = min(int.from_bytes(copy[WINDOW]) + ahead, 2**32 - 1).to_bytes(4)
        case _ if lock.questions[copy[QUESTION]].alphabet[0] < 256:
            copy[SYMBOLS.start] = 255
        case _:
            copy[QUESTION] = 255
    return bytes(copy)
