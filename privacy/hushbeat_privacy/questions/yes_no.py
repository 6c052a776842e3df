"""A condition on a device's readings, answered by randomized response.

A device with no readings answers no. At ε = ln 3 the table is the two-coin survey: the truth
three times in four.
"""

from typing import Literal, Self

import numpy as np
from pydantic import StrictBool, model_validator

from hushbeat_core.arrays import Bytes, Floats
from hushbeat_core.errors import UserError
from hushbeat_core.times import describe_duration, format_duration
from hushbeat_privacy.estimates import Estimate, Totals
from hushbeat_privacy.fields import Duration
from hushbeat_privacy.questions.base import DesignInputs, Observations, QuestionSpec, Span
from hushbeat_privacy.questions.heart_rate import Bpm
from hushbeat_privacy.questions.oracles import Direct, NamingQuestion, weighted_mean

_TYPICAL_SHARES = (0.3, 0.7)


class YesNoSpec(QuestionSpec):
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

    def derive(self, setting: DesignInputs) -> "YesNo":
        seconds = setting.window_seconds if self.span == "window" else setting.period_seconds
        if self.for_at_least > max(seconds, 60):
            raise UserError(
                f"The question {self.name!r} needs {format_duration(self.for_at_least)} of "
                f"readings, but a {self.span} lasts {format_duration(seconds)}. "
                "Lower `for_at_least`."
            )
        naming = Direct.design(1, setting.epsilon)
        return YesNo(name=self.name, span=self.span, weight=self.weight, ask=self, naming=naming)


class YesNo(NamingQuestion):
    """Input and symbol 0 are yes, and 1 is no."""

    kind: Literal["yes-no"] = "yes-no"
    ask: YesNoSpec
    naming: Direct

    @model_validator(mode="after")
    def _table_has_two_answers(self) -> Self:
        if self.naming.listed != 1:
            raise ValueError("the table needs a row for yes and a row for no")
        return self

    @property
    def method(self) -> str:
        ask = self.ask
        limits = (("above", ask.above_bpm), ("below", ask.below_bpm))
        where = " and ".join(f"{side} {bpm:g}" for side, bpm in limits if bpm is not None)
        length = "a minute" if ask.for_at_least == 60 else describe_duration(ask.for_at_least)
        length = {"hour": "an hour", "day": "a day"}.get(length, length)
        return (
            f"whether it was {where} bpm for {length} {'on end' if ask.consecutive else 'in all'} "
            f"in the {self.span}, by randomized response"
        )

    def observe(self, wearers: Observations) -> Floats:
        ask, minutes = self.ask, wearers.minutes
        above = -np.inf if ask.above_bpm is None else ask.above_bpm
        below = np.inf if ask.below_bpm is None else ask.below_bpm
        held = np.cumsum((minutes > above) & (minutes < below), axis=1, dtype=np.int32)
        needed = ask.for_at_least // 60
        if ask.consecutive:
            held[:, needed:] = held[:, needed:] - held[:, :-needed]
        return np.asarray((held >= needed).any(axis=1), np.float64)[:, None]

    def perturb(self, observations: Floats) -> Bytes:
        return self.naming.perturb(np.where(observations[:, 0] == 1, 0, 1))

    def extremes(self) -> Floats:
        return np.array([[1.0], [0.0]])

    def typical_features(self) -> Floats:
        return np.average(self.naming.expected_features(), axis=0, weights=_TYPICAL_SHARES)

    def read(self, totals: Totals) -> dict[str, Estimate]:
        reports, (share,) = self.naming.read(totals)
        return {self.statistic("share_yes"): share, self.statistic("reports"): reports}

    def truth(self, observations: Floats, devices: Floats) -> dict[str, float]:
        return {self.statistic("share_yes"): weighted_mean(observations[:, 0], devices)}
