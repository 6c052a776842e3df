"""A lock's heart-rate question, and its table as an attacker who has read the lock uses it."""

from typing import cast

import numpy as np

from hushbeat.audit.payloads import draw_payloads
from hushbeat_core.arrays import Floats, Ints
from hushbeat_core.errors import UserError
from hushbeat_privacy.design import Design
from hushbeat_privacy.questions.number import Number
from hushbeat_privacy.signals import HEART_RATE
from hushbeat_schemas.locks import Lock


def heart_rate_number(design: Design) -> int:
    """The number of the question about each window's mean heart rate."""
    for number, question in enumerate(design.questions):
        windowed = isinstance(question, Number) and question.span == "window"
        if windowed and question.signals[0].name == HEART_RATE.name:
            return number
    raise UserError(
        f"The plan {design.plan.name} does not ask for each window's mean heart rate, on which "
        "the audit's attacks are built. Audit a plan that has a `[heart_rate]` table."
    )


def heart_rate_of(design: Design) -> Number:
    return cast(Number, design.questions[heart_rate_number(design)])


def symbol_chances(question: Number, bpm: Floats) -> Floats:
    """The exact chance of each symbol, with a row for each window mean."""
    inputs = question.grid.rounding(np.clip(bpm, *question.options.range))
    return inputs @ question.encoding.table.probabilities


def report_symbols(lock: Lock, bpm: Floats) -> Ints:
    """The symbol of a real report on each window mean."""
    answers = np.clip(bpm, *heart_rate_of(lock).options.range)[:, None]
    return draw_payloads(lock, heart_rate_number(lock), answers)[:, 0].astype(np.int64)
