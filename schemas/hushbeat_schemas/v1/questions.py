"""How a format-1 lock file spells each kind of question. `ask` repeats its table in the plan."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field

from hushbeat_privacy.fields import Section
from hushbeat_privacy.question import Question
from hushbeat_privacy.questions.category import Category
from hushbeat_privacy.questions.conditions import Condition
from hushbeat_privacy.questions.number import Number, NumberOptions, Output
from hushbeat_privacy.questions.regression import Regression
from hushbeat_privacy.questions.salient_points import SalientPoints
from hushbeat_privacy.questions.turning_points import TurningPoints
from hushbeat_privacy.questions.yes_no import YesNo
from hushbeat_schemas.v1 import plan
from hushbeat_schemas.v1.tables import (
    MEAN_HEART_RATE_V1,
    DirectV1,
    EncodingV1,
    GridV1,
    OracleV1,
    TableV1,
    write_oracle,
)

_OUTPUTS: dict[str, Output] = {
    "mean_bpm": "mean",
    "share_worn": "coverage",
    "zones": "zones",
    "histogram": "histogram",
    "quantiles": "quantiles",
}


def _options(ask: plan.HeartRateV1) -> NumberOptions:
    usual = ("mean_bpm", "zones") if ask.zone_edges_bpm else ("mean_bpm",)
    wanted = usual if ask.statistics is None else ask.statistics
    return NumberOptions(
        range=ask.range_bpm,
        outputs=frozenset(_OUTPUTS[name] for name in wanted if name != "reports"),
        zone_edges=ask.zone_edges_bpm,
        histogram_bins=ask.histogram_bins,
        quantiles=ask.quantiles,
        suffix="_bpm",
    )


def _heading(question: "Question | _Locked") -> dict[str, Any]:
    return {"name": question.name, "span": question.span, "weight": question.weight}


class _Locked(Section):
    name: str
    span: plan.Span
    weight: plan.Weight


class LockedHeartRate(_Locked):
    kind: Literal["heart-rate"] = "heart-rate"
    ask: plan.HeartRateV1
    mechanism: str
    grid: GridV1
    encoding: EncodingV1

    @classmethod
    def of(cls, question: Number, ask: plan.HeartRateV1) -> Self:
        if question.options.outputs != _options(ask).outputs:
            raise ValueError("format 1 would read other statistics from this table")
        return cls(
            **_heading(question),
            ask=ask,
            mechanism=question.mechanism,
            grid=GridV1.of(question.grid),
            encoding=EncodingV1.of(question.encoding, question.grid),
        )

    def read(self) -> Number:
        return Number(
            **_heading(self),
            measurement=MEAN_HEART_RATE_V1,
            options=_options(self.ask),
            mechanism=self.mechanism,
            grid=self.grid.read(),
            encoding=self.encoding.read(),
        )


class TurningPointsV1(Section):
    slots: int
    grid: GridV1
    table: TableV1


class LockedSalientPoints(_Locked):
    kind: Literal["salient-points"] = "salient-points"
    ask: plan.SalientPointsV1
    steps: int
    step_seconds: int
    curve: LockedHeartRate
    turning: TurningPointsV1

    @classmethod
    def of(cls, question: SalientPoints, ask: plan.SalientPointsV1) -> Self:
        curve, turning = question.curve, question.turning
        return cls(
            **_heading(question),
            ask=ask,
            steps=question.steps,
            step_seconds=question.step_seconds,
            curve=LockedHeartRate.of(curve, plan.HeartRateV1(range_bpm=curve.options.range)),
            turning=TurningPointsV1(
                slots=turning.slots, grid=GridV1.of(turning.grid), table=TableV1.of(turning.table)
            ),
        )

    def read(self) -> SalientPoints:
        turning = self.turning
        return SalientPoints(
            **_heading(self),
            points=self.ask.points,
            steps=self.steps,
            step_seconds=self.step_seconds,
            curve=self.curve.read(),
            turning=TurningPoints(
                slots=turning.slots, grid=turning.grid.read(), table=turning.table.read()
            ),
        )


class LockedYesNo(_Locked):
    kind: Literal["yes-no"] = "yes-no"
    ask: plan.YesNoV1
    naming: DirectV1

    @classmethod
    def of(cls, question: YesNo, ask: plan.YesNoV1) -> Self:
        naming = DirectV1(table=TableV1.of(question.oracle.table))
        return cls(**_heading(question), ask=ask, naming=naming)

    def read(self) -> YesNo:
        return YesNo(
            **_heading(self),
            measurement=MEAN_HEART_RATE_V1,
            condition=Condition(
                above=self.ask.above_bpm,
                below=self.ask.below_bpm,
                minutes=max(1, self.ask.for_at_least // 60),
                consecutive=self.ask.consecutive,
            ),
            oracle=self.naming.read(),
        )


class LockedCategory(_Locked):
    kind: Literal["category"] = "category"
    ask: plan.CategoryV1
    naming: OracleV1

    @classmethod
    def of(cls, question: Category, ask: plan.CategoryV1) -> Self:
        return cls(**_heading(question), ask=ask, naming=write_oracle(question.oracle))

    def read(self) -> Category:
        return Category(
            **_heading(self),
            attribute=self.ask.attribute,
            candidates=self.ask.candidates,
            oracle=self.naming.read(),
        )


class LockedRegression(_Locked):
    kind: Literal["regression"] = "regression"
    ask: plan.RegressionV1
    intervals: int
    grid: GridV1
    table: TableV1

    @classmethod
    def of(cls, question: Regression, ask: plan.RegressionV1) -> Self:
        return cls(
            **_heading(question),
            ask=ask,
            intervals=question.intervals,
            grid=GridV1.of(question.grid),
            table=TableV1.of(question.table),
        )

    def read(self) -> Regression:
        return Regression(
            **_heading(self),
            measurement=MEAN_HEART_RATE_V1,
            attribute=self.ask.attribute,
            attribute_range=self.ask.attribute_range,
            intervals=self.intervals,
            grid=self.grid.read(),
            table=self.table.read(),
        )


LockedQuestion = Annotated[
    LockedHeartRate | LockedSalientPoints | LockedYesNo | LockedCategory | LockedRegression,
    Field(discriminator="kind"),
]


def write_question(question: Question, ask: Section) -> LockedQuestion:
    match question, ask:
        case Number() as number, plan.HeartRateV1() as heart_rate:
            return LockedHeartRate.of(number, heart_rate)
        case SalientPoints() as salient, plan.SalientPointsV1() as points:
            return LockedSalientPoints.of(salient, points)
        case YesNo() as yes_no, plan.YesNoV1() as condition:
            return LockedYesNo.of(yes_no, condition)
        case Category() as category, plan.CategoryV1() as candidates:
            return LockedCategory.of(category, candidates)
        case Regression() as regression, plan.RegressionV1() as line:
            return LockedRegression.of(regression, line)
    raise ValueError("format 1 has no such question")
