"""How a format-2 lock file spells each kind of question.

Each is written out in full, its signal and prior too, so that no reader takes a number from the
code. The keys are those of the question's own fields, apart from `kind`.
"""

from typing import Annotated, Any, ClassVar, Literal, get_args

from pydantic import Field

from hushbeat_privacy.fields import Section
from hushbeat_privacy.question import Question
from hushbeat_privacy.questions.category import Category
from hushbeat_privacy.questions.classified import Bands, Codes, Threshold
from hushbeat_privacy.questions.learned import LearnedNumber
from hushbeat_privacy.questions.model import Model
from hushbeat_privacy.questions.number import Number
from hushbeat_privacy.questions.regression import Regression
from hushbeat_privacy.questions.salient_points import SalientPoints
from hushbeat_privacy.questions.yes_no import YesNo
from hushbeat_schemas.v1 import plan as v1
from hushbeat_schemas.v1.tables import DirectV1, EncodingV1, OracleV1, TableV1, write_oracle
from hushbeat_schemas.v2.models import DescentV2, GradientEncodingV2
from hushbeat_schemas.v2.plan import Hours, Name, Reduction
from hushbeat_schemas.v2.traits import HistogramV2, TraitV2

_Output = Literal["mean", "sd", "coverage", "zones", "histogram", "quantiles"]
_Pair = tuple[float, float]


class LockedSignal(Section):
    name: Name
    title: str
    unit: str
    typical: float
    spread: Annotated[float, Field(ge=0)]
    highest: float
    normal: bool
    share_with_value: float | None
    daily_change: float | None
    limits: _Pair
    zero_counts: bool
    additive: bool
    daily: bool


class MeasurementV2(Section):
    signal: LockedSignal
    reduce: Reduction
    hours: Hours | None
    baseline_days: Annotated[int, Field(ge=0, le=365)]


class GridV2(Section):
    signal: LockedSignal  # with the prior of the measurement
    knots: tuple[float, ...]
    mean: bool
    centre: float
    squares: bool


class OptionsV2(Section):
    range: _Pair
    outputs: tuple[_Output, ...]
    zone_edges: tuple[float, ...]
    histogram_bins: Annotated[int, Field(ge=2, le=32)]
    quantiles: tuple[float, ...]
    suffix: str
    coverage_name: str


class ConditionV2(Section):
    above: float | None
    below: float | None
    minutes: int
    consecutive: bool


class TurningPointsV2(Section):
    slots: int
    grid: GridV2
    table: TableV1


class LagsV2(Section):
    measurement: MeasurementV2
    step_seconds: int
    count: int
    range: _Pair
    centre: float


class FeaturesV2(Section):
    lags: tuple[LagsV2, ...]
    time_of_day: bool


class TargetV2(Section):
    measurement: MeasurementV2
    above: float | None
    below: float | None
    range: _Pair | None


class _Locked(Section):
    means: ClassVar[type[Question]]
    name: str
    span: v1.Span
    weight: v1.Weight

    def read(self) -> Question:
        fields = self.model_dump(exclude={"kind": True, "curve": {"kind"}})
        if "oracle" in fields:
            fields["oracle"] = dict(self)["oracle"].read()
        return self.means.model_validate(fields)


class LockedNumber(_Locked):
    means = Number
    kind: Literal["number"] = "number"
    measurement: MeasurementV2
    options: OptionsV2
    mechanism: str
    grid: GridV2
    encoding: EncodingV1
    counts_rounding: bool


class LockedLearned(_Locked):
    means = LearnedNumber
    kind: Literal["learned"] = "learned"
    measurement: MeasurementV2
    options: OptionsV2
    mechanism: Literal["learned"]
    grid: GridV2
    encoding: EncodingV1
    counts_rounding: bool
    trait: TraitV2
    training: HistogramV2


class LockedSalientPoints(_Locked):
    means = SalientPoints
    kind: Literal["salient-points"] = "salient-points"
    points: Annotated[int, Field(ge=3, le=32)]
    steps: int
    step_seconds: int
    curve: LockedNumber
    turning: TurningPointsV2


class LockedYesNo(_Locked):
    means = YesNo
    kind: Literal["yes-no"] = "yes-no"
    measurement: MeasurementV2
    condition: ConditionV2
    oracle: DirectV1


class LockedCategory(_Locked):
    means = Category
    kind: Literal["category"] = "category"
    attribute: str
    candidates: tuple[str, ...]
    oracle: OracleV1


class LockedRegression(_Locked):
    means = Regression
    kind: Literal["regression"] = "regression"
    measurement: MeasurementV2
    against: MeasurementV2 | None
    attribute: str
    attribute_range: _Pair
    intervals: int
    grid: GridV2
    table: TableV1


class LockedModel(_Locked):
    means = Model
    kind: Literal["model"] = "model"
    features: FeaturesV2
    target: TargetV2
    hidden_units: int
    descent: DescentV2
    encoding: GradientEncodingV2
    loss_cap: float
    share_with_target: float


class _LockedClassified(_Locked):
    measurement: MeasurementV2
    table: TableV1
    prior: tuple[float, ...]


class LockedThreshold(_LockedClassified):
    means = Threshold
    kind: Literal["threshold"] = "threshold"
    condition: ConditionV2


class LockedBands(_LockedClassified):
    means = Bands
    kind: Literal["bands"] = "bands"
    candidates: tuple[str, ...]
    edges: tuple[float, ...]


class LockedCodes(_LockedClassified):
    means = Codes
    kind: Literal["codes"] = "codes"
    candidates: tuple[str, ...]
    codes: tuple[float, ...]


_AnyLocked = (
    LockedNumber
    | LockedLearned
    | LockedSalientPoints
    | LockedYesNo
    | LockedCategory
    | LockedRegression
    | LockedModel
    | LockedThreshold
    | LockedBands
    | LockedCodes
)
LockedQuestion = Annotated[_AnyLocked, Field(discriminator="kind")]
_MODELS: dict[type[Question], Any] = {model.means: model for model in get_args(_AnyLocked)}


def write_question(question: Question) -> _AnyLocked:
    """Raises `ValueError` for a kind, or a field, that this format lacks."""
    if type(question) not in _MODELS:
        raise ValueError("format 2 has no such question")
    fields = question.model_dump(mode="json")
    if isinstance(question, YesNo | Category):
        fields["oracle"] = write_oracle(question.oracle)
    for number in (fields, fields.get("curve", {})):
        number.get("options", {}).get("outputs", []).sort()
    locked: _AnyLocked = _MODELS[type(question)].model_validate(fields)
    return locked
