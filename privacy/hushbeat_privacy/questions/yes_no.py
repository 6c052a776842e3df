"""A condition on a device's readings, answered by randomized response.

A device with no readings answers no. At ε = ln 3 the table is the two-coin survey: the truth
three times in four.
"""

from dataclasses import dataclass
from fractions import Fraction
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import PositiveInt, StrictBool, model_validator

from hushbeat_core.arrays import Bytes, Floats
from hushbeat_core.errors import UserError
from hushbeat_core.times import describe_duration, format_duration
from hushbeat_privacy.fields import Duration
from hushbeat_privacy.local.oracles import Direct
from hushbeat_privacy.local.symbols import SymbolClient
from hushbeat_privacy.question import DesignInputs, QuestionName, QuestionSpec, Span
from hushbeat_privacy.questions.choice import Choice
from hushbeat_privacy.questions.heart_rate import Bpm
from hushbeat_privacy.reference import Reference, weighted_mean
from hushbeat_privacy.signals import HEART_RATE, Observations, Signal
from hushbeat_privacy.statistics import Statistic

_TYPICAL_SHARES = (0.3, 0.7)


class YesNoSpec(QuestionSpec):
    name: QuestionName
    kind: Literal["yes-no"]
    above_bpm: Bpm | None = None
    below_bpm: Bpm | None = None
    for_at_least: Duration = 60
    consecutive: StrictBool = True
    span: Span = "period"

    @model_validator(mode="after")
    def _condition_can_hold(self) -> Self:
        if self.above_bpm is None and self.below_bpm is None:
            raise ValueError("a yes-no question needs `above_bpm` or `below_bpm`. Add one")
        if self.below_bpm is not None and (self.above_bpm or 0) >= self.below_bpm:
            raise ValueError("no reading can meet this condition. Raise `below_bpm`")
        if self.for_at_least < 60 or self.for_at_least % 60:
            raise ValueError('`for_at_least` must be a whole number of minutes, such as "10m"')
        return self

    @property
    def covers(self) -> Span:
        return self.span

    def derive(self, inputs: DesignInputs) -> "YesNo":
        seconds = inputs.window_seconds if self.span == "window" else inputs.period_seconds
        if self.for_at_least > max(seconds, 60):
            raise UserError(
                f"The question {self.name!r} needs {format_duration(self.for_at_least)} of "
                f"readings, but a {self.span} lasts {format_duration(seconds)}. "
                "Lower `for_at_least`."
            )
        return YesNo(
            name=self.name,
            span=self.span,
            weight=self.weight,
            signal=HEART_RATE,
            above=self.above_bpm,
            below=self.below_bpm,
            minutes=self.for_at_least // 60,
            consecutive=self.consecutive,
            oracle=Direct.design(1, inputs.epsilon),
        )


class YesNo(Choice):
    """Input and symbol 0 are yes, and 1 is no."""

    kind: ClassVar[str] = "yes-no"
    signal: Signal
    above: float | None
    below: float | None
    minutes: PositiveInt
    consecutive: bool
    oracle: Direct

    @model_validator(mode="after")
    def _table_has_two_answers(self) -> Self:
        if self.oracle.listed != 1:
            raise ValueError("the table needs a row for yes and a row for no")
        return self

    @property
    def client(self) -> "YesNoClient":
        return YesNoClient(self)

    @property
    def reference(self) -> "YesNoReference":
        return YesNoReference(self)

    @property
    def labels(self) -> tuple[str]:
        return ("yes",)

    @property
    def signals(self) -> tuple[Signal]:
        return (self.signal,)

    @property
    def method(self) -> str:
        limits = (("above", self.above), ("below", self.below))
        where = " and ".join(f"{side} {limit:g}" for side, limit in limits if limit is not None)
        length = describe_duration(60 * self.minutes)
        length = {"minute": "a minute", "hour": "an hour", "day": "a day"}.get(length, length)
        return (
            f"whether it was {where} {self.signal.unit} for {length} "
            f"{'on end' if self.consecutive else 'in all'} in the {self.span}, "
            "by randomized response"
        )


@dataclass(frozen=True)
class YesNoClient(SymbolClient):
    question: YesNo

    @property
    def ratio(self) -> Fraction:
        return self.question.oracle.ratio

    def observe(self, observations: Observations) -> Floats:
        question, needed = self.question, self.question.minutes
        minutes = observations.signals[question.signal.name].minutes
        above = -np.inf if question.above is None else question.above
        below = np.inf if question.below is None else question.below
        held = np.cumsum((minutes > above) & (minutes < below), axis=1, dtype=np.int32)
        if question.consecutive:
            held[:, needed:] = held[:, needed:] - held[:, :-needed]
        return np.asarray((held >= needed).any(axis=1), np.float64)[:, None]

    def perturb(self, answers: Floats) -> Bytes:
        return self.question.oracle.perturb(np.where(answers[:, 0] == 1, 0, 1))


@dataclass(frozen=True)
class YesNoReference(Reference):
    question: YesNo

    def truth(self, answers: Floats, devices: Floats) -> dict[Statistic, float]:
        return {self.question.shares[0]: weighted_mean(answers[:, 0], devices)}

    def extremes(self) -> Floats:
        return np.array([[1.0], [0.0]])

    def typical_features(self) -> Floats:
        return np.average(self.question.oracle.expected_features(), axis=0, weights=_TYPICAL_SHARES)
