"""What the C library needs of each kind of question, and what its firmware has to compute."""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from hushbeat_core.errors import UserError
from hushbeat_privacy.local.oracles import Direct
from hushbeat_privacy.local.table import Table
from hushbeat_privacy.measurements import Measurement
from hushbeat_privacy.question import Question
from hushbeat_privacy.questions.category import Category
from hushbeat_privacy.questions.classified import Bands, Codes, Threshold
from hushbeat_privacy.questions.learned import LearnedNumber
from hushbeat_privacy.questions.number import Number
from hushbeat_privacy.questions.regression import Regression
from hushbeat_privacy.questions.yes_no import YesNo


@dataclass(frozen=True)
class Served:
    """The parts of an `hb_question` that differ by kind."""

    kind: str
    table: Table
    value: str  # what `hb_answer` takes, in words
    other: str = ""
    points: tuple[float, ...] = ()
    candidates: tuple[str, ...] = ()
    numbers: dict[str, float | None] = field(default_factory=dict)  # further fields, by name


def serve(question: Question) -> Served:
    """By exact type, since a subclass may choose its row in another way."""
    if type(question) not in _KINDS:
        raise _unserved(question, f"is of the kind `{question.kind}`")
    return _KINDS[type(question)](question)


def _unserved(question: Question, reason: str) -> UserError:
    return UserError(
        f"The question {question.title!r} {reason}, which the C library does not serve: it "
        "answers by one draw from one table. Use the Python device, or lock a plan without that "
        "question."
    )


def _measured(measurement: Measurement, span: str) -> str:
    words = f"{measurement.phrase(span)}, in {measurement.signal.unit}"
    return f"{words}, rounded to 4 decimals" if measurement.baseline_days else words


def _number(question: Number) -> Served:
    return Served(
        "HB_NUMBER",
        question.encoding.table,
        _measured(question.measurement, question.span),
        points=question.grid.knots,
        numbers={"squares": question.grid.squares},
    )


def _learned(question: LearnedNumber) -> Served:
    trait = question.trait
    return Served(
        "HB_LEARNED",
        question.encoding.table,
        _measured(question.measurement, question.span),
        _listed(trait.attribute) if trait.values else f"the wearer's {trait.attribute}",
        points=question.grid.knots,
        candidates=tuple(unicodedata.normalize("NFC", value) for value in trait.values),
        numbers=_limits(trait.above, trait.below),
    )


def _listed(attribute: str) -> str:
    return f"hb_candidate(slot.question, the wearer's {attribute})"


def _limits(above: float | None, below: float | None) -> dict[str, float | None]:
    given = {"has_above": above is not None, "has_below": below is not None}
    return {**given, "above": above, "below": below}


def _condition(kind: str, table: Table, question: YesNo | Threshold) -> Served:
    condition, measurement = question.condition, question.measurement
    value = _measured(measurement, question.span)
    if condition.minutes:
        signal, limits = measurement.signal, condition.model_copy(update={"minutes": 0})
        value = (
            f"the {'longest run' if condition.consecutive else 'number'} of the {question.span}'s "
            f"minutes{measurement.qualifier} whose {'total' if signal.additive else 'mean'} "
            f"{signal.title} was {limits.phrase(signal.unit)}"
        )
    numbers = {
        **_limits(condition.above, condition.below),
        "minutes": condition.minutes,
        "consecutive": condition.consecutive and condition.minutes > 0,
    }
    return Served(kind, table, value, numbers=numbers)


def _classified(kind: str, points: tuple[float, ...], question: Bands | Codes) -> Served:
    value = _measured(question.measurement, question.span)
    return Served(kind, question.table, value, points=points)


def _category(question: Category) -> Served:
    if type(question.oracle) is not Direct:
        raise _unserved(question, "is a category by a method other than `direct`")
    value = _listed(question.attribute)
    return Served("HB_CATEGORY", question.oracle.table, value, candidates=question.candidates)


def _regression(question: Regression) -> Served:
    low, high = question.attribute_range
    against, span = question.against, question.span
    return Served(
        "HB_REGRESSION",
        question.table,
        _measured(question.measurement, span),
        _measured(against, span) if against else f"the wearer's {question.attribute}",
        points=question.grid.knots,
        numbers={
            "squares": question.grid.squares,
            "other_low": low,
            "other_high": high,
            "intervals": question.intervals,
        },
    )


_KINDS: dict[type[Question], Callable[[Any], Served]] = {
    Number: _number,
    LearnedNumber: _learned,
    YesNo: lambda question: _condition("HB_YES_NO", question.oracle.table, question),
    Threshold: lambda question: _condition("HB_THRESHOLD", question.table, question),
    Bands: lambda question: _classified("HB_BANDS", question.edges, question),
    Codes: lambda question: _classified("HB_CODES", question.codes, question),
    Category: _category,
    Regression: _regression,
}
