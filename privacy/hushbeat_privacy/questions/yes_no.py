"""A condition on a device's readings, answered by randomized response.

With `above` or `below` it is a `Threshold`, whose share is among those with a value. With
`above_bpm` or `below_bpm` it is a `YesNo`, to which a device with no readings answers no. At
ε = ln 3 that table is the two-coin survey: the truth three times in four.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import StrictBool, model_validator

from hushbeat_core.arrays import Bytes, Floats
from hushbeat_core.errors import UserError
from hushbeat_core.times import format_duration
from hushbeat_privacy.fields import Bound, Duration
from hushbeat_privacy.local.oracles import Direct
from hushbeat_privacy.local.symbols import SymbolClient
from hushbeat_privacy.measurements import Measurement, MeasurementKeys
from hushbeat_privacy.observations import Observations
from hushbeat_privacy.question import DesignInputs, QuestionName, QuestionSpec, Span
from hushbeat_privacy.questions.choice import Choice
from hushbeat_privacy.questions.classified import Threshold
from hushbeat_privacy.questions.conditions import Condition
from hushbeat_privacy.questions.heart_rate import Bpm
from hushbeat_privacy.reference import Reference, weighted_mean
from hushbeat_privacy.signals import HEART_RATE, Signal
from hushbeat_privacy.statistics import Statistic

_TYPICAL_SHARES = (0.3, 0.7)


class YesNoSpec(MeasurementKeys, QuestionSpec):
    name: QuestionName
    kind: Literal["yes-no"]
    above: Bound | None = None
    below: Bound | None = None
    above_bpm: Bpm | None = None
    below_bpm: Bpm | None = None
    for_at_least: Duration | None = None
    consecutive: StrictBool = True
    span: Span = "period"

    @model_validator(mode="before")
    @classmethod
    def _bpm_goes_by_the_minute(cls, table: Any) -> Any:
        in_bpm = isinstance(table, dict) and any(
            table.get(key) is not None for key in ("above_bpm", "below_bpm")
        )
        return {**table, "for_at_least": table.get("for_at_least") or "1m"} if in_bpm else table

    @model_validator(mode="after")
    def _condition_can_hold(self) -> Self:
        if self._in_bpm and (self.measures or (self.above, self.below) != (None, None)):
            raise ValueError(
                "`above_bpm` and `below_bpm` ask about each minute's heart rate alone. Write "
                "`above` or `below` in their place"
            )
        if not self._in_bpm and self.above is None and self.below is None:
            keys = "`above` or `below`" if self.measures else "`above_bpm` or `below_bpm`"
            raise ValueError(f"a yes-no question needs {keys}. Add one")
        if not self._in_bpm and self.signal is None:
            raise ValueError("`above` and `below` need a `signal`. Add one")
        if self.below_bpm is not None and (self.above_bpm or 0) >= self.below_bpm:
            raise ValueError("no reading can meet this condition. Raise `below_bpm`")
        if self.above is not None and self.below is not None and self.above >= self.below:
            raise ValueError("no value can meet this condition. Raise `below`")
        if self.for_at_least is not None and (self.for_at_least < 60 or self.for_at_least % 60):
            raise ValueError('`for_at_least` must be a whole number of minutes, such as "10m"')
        if self.for_at_least is not None and (self.reduce or self.baseline):
            raise ValueError(
                "`for_at_least` looks at each minute, so it takes no `reduce` or `baseline`. "
                "Remove one of them"
            )
        return self

    @property
    def _in_bpm(self) -> bool:
        return self.above_bpm is not None or self.below_bpm is not None

    @property
    def covers(self) -> Span:
        return self.span

    @property
    def signal_names(self) -> tuple[str]:
        return (self.signal or HEART_RATE.name,)

    def measurements(self, signals: Mapping[str, Signal]) -> tuple[Measurement]:
        measurement = self.measurement(signals[self.signal_names[0]])
        if measurement.signal.daily and self.for_at_least:
            raise ValueError(f"{self.signal} has one value a day. Remove `for_at_least`")
        return (measurement,)

    def derive(self, inputs: DesignInputs) -> "YesNo | Threshold":
        seconds, (measurement,) = inputs.length(self.span), self.measurements(inputs.signals)
        if self.for_at_least is not None and self.for_at_least > max(seconds, 60):
            raise UserError(
                f"The question {self.name!r} needs {format_duration(self.for_at_least)} of "
                f"readings, but a {self.span} lasts {format_duration(seconds)}. "
                "Lower `for_at_least`."
            )
        condition = Condition(
            above=self.above_bpm if self._in_bpm else self.above,
            below=self.below_bpm if self._in_bpm else self.below,
            minutes=(self.for_at_least or 0) // 60,
            consecutive=self.consecutive,
        )
        common: dict[str, Any] = {
            "name": self.name,
            "span": self.span,
            "weight": self.weight,
            "measurement": measurement,
            "condition": condition,
        }
        if self._in_bpm:
            return YesNo(**common, oracle=Direct.design(1, inputs.epsilon))
        return Threshold.design(inputs, **common)


class YesNo(Choice):
    """Input and symbol 0 are yes, and 1 is no."""

    kind: ClassVar[str] = "yes-no"
    measurement: Measurement
    condition: Condition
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
    def measurements(self) -> tuple[Measurement]:
        return (self.measurement,)

    @property
    def subject(self) -> str:
        condition = self.condition.phrase(self.measurement.signal.unit)
        return f"whether it was {condition} in the {self.span}"

    @property
    def method(self) -> str:
        return f"{self.subject}, by randomized response"

    def definition(self, statistic: Statistic, span_seconds: int) -> Hashable:
        return statistic.label and ("of all", self.condition.meaning(span_seconds))


@dataclass(frozen=True)
class YesNoClient(SymbolClient):
    question: YesNo

    @property
    def ratio(self) -> Fraction:
        return self.question.oracle.ratio

    def observe(self, observations: Observations) -> Floats:
        held = self.question.condition.holds(self.question.measurement, observations)
        return np.nan_to_num(held)[:, None]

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
