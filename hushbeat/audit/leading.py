"""The number that the attacks aim at, and its table as a reader of the lock uses it."""

from typing import cast

import numpy as np

from hushbeat.audit.payloads import draw_payloads
from hushbeat_core.arrays import Floats, Ints
from hushbeat_privacy.design import Design
from hushbeat_privacy.questions.learned import LearnedNumber
from hushbeat_privacy.questions.number import Number
from hushbeat_privacy.signals import HEART_RATE
from hushbeat_schemas.locks import Lock


def heart_rate_number(design: Design) -> int | None:
    """The number of the question about each window's mean heart rate, if there is one."""
    for number, question in enumerate(design.questions):
        if isinstance(question, Number) and question.span == "window":
            asked = question.measurement
            plain = asked.reduce == "mean" and not (asked.hours or asked.baseline_days)
            if plain and asked.signal.name == HEART_RATE.name:
                return number
    return None


def leading_number(design: Design) -> int | None:
    """That question's number, or else the number of the first that asks for a `Number`."""
    if (heart_rate := heart_rate_number(design)) is not None:
        return heart_rate
    return next((n for n, one in enumerate(design.questions) if isinstance(one, Number)), None)


def number_question(design: Design, number: int) -> Number:
    return cast(Number, design.questions[number])


def answers_on(question: Number, values: Floats) -> Floats:
    """The answer for each value. A learned table is given no trait."""
    answers = np.clip(values, *question.options.range)[:, None]
    if isinstance(question, LearnedNumber):
        return np.column_stack([answers, np.full(len(answers), np.nan)])
    return answers


def answer_chances(question: Number, answers: Floats) -> Floats:
    """The exact chance of each symbol, with a row for each answer."""
    inputs, table = question.grid.rounding(answers[:, 0]), question.encoding.table.probabilities
    if not isinstance(question, LearnedNumber):
        return inputs @ table
    rows = question.first_rows(answers[:, 1])[:, None] + np.arange(inputs.shape[1])
    chances: Floats = (inputs[:, None] @ table[rows])[:, 0]
    return chances


def symbol_chances(question: Number, values: Floats) -> Floats:
    """The same for each value."""
    return answer_chances(question, answers_on(question, values))


def report_symbols(lock: Lock, number: int, values: Floats) -> Ints:
    """The symbol of a real report on each value."""
    answers = answers_on(number_question(lock, number), values)
    return draw_payloads(lock, number, answers)[:, 0].astype(np.int64)
