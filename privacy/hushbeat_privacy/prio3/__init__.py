"""Prio3 for two aggregators: draft-irtf-cfrg-vdaf-20, wire version 18.

This code has had no outside review, and is not constant-time. Every message is a row of bytes, and
every call takes a batch of them. `totals` has the arithmetic on output shares.
"""

from hushbeat_privacy.prio3 import totals
from hushbeat_privacy.prio3.circuits import (
    Circuit,
    Count,
    Histogram,
    MultihotCountVec,
    Sum,
    SumVec,
    best_chunk_length,
)
from hushbeat_privacy.prio3.field import FIELD64, FIELD128, Field
from hushbeat_privacy.prio3.messages import Outputs, Role, Shares, Sizes, Verdicts, VerifyState
from hushbeat_privacy.prio3.vdaf import Prio3

__all__ = [
    "FIELD64",
    "FIELD128",
    "Circuit",
    "Count",
    "Field",
    "Histogram",
    "MultihotCountVec",
    "Outputs",
    "Prio3",
    "Role",
    "Shares",
    "Sizes",
    "Sum",
    "SumVec",
    "Verdicts",
    "VerifyState",
    "best_chunk_length",
    "totals",
]
