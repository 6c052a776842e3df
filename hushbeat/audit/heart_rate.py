"""The heart-rate question's table, as an attacker who has read the lock uses it."""

from typing import cast

import numpy as np

from hushbeat_core.arrays import Floats, Ints
from hushbeat_device import answers
from hushbeat_privacy.questions.heart_rate import HeartRate
from hushbeat_schemas.locks import Lock
from hushbeat_schemas.reports import SYMBOLS


def heart_rate_of(lock: Lock) -> HeartRate:
    return cast(HeartRate, lock.questions[0])


def symbol_chances(question: HeartRate, bpm: Floats) -> Floats:
    """Readings by symbols, exactly."""
    inputs = question.grid.rounding(np.clip(bpm, *question.ask.range_bpm))
    return inputs @ question.encoding.table.probabilities


def report_symbols(lock: Lock, bpm: Floats) -> Ints:
    """The symbol of a real report on each window mean."""
    observations = np.clip(bpm, *lock.plan.heart_rate.range_bpm)[:, None]
    reports = answers.make_reports(lock, 0, 0, np.zeros(len(bpm), np.int64), observations)
    return reports[:, SYMBOLS][:, 0].astype(np.int64)
