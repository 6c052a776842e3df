"""The keys, defaults and limits of a version-1 plan, alone or inside a lock file.

Rules between keys, such as that a range rises, hold in every version, and are `Plan`'s.
"""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, StrictBool

from hushbeat_privacy.fields import Section
from hushbeat_privacy.plan import Plan
from hushbeat_schemas.v1.fields import BloomBits, Duration, Label, SketchColumns

_MAX_WINDOWS, _MAX_SQRT_WINDOWS, _MAX_COHORT_WINDOWS = 86_400, 2_880, 1_000_000

Span = Literal["window", "period"]
Weight = Annotated[int, Field(ge=1, le=1000, strict=True)]
_Bpm = Annotated[float, Field(ge=0, le=400)]
_Bound = Annotated[float, Field(ge=-1e12, le=1e12)]
_Epsilon = Annotated[float, Field(ge=0.001, le=10_000, strict=True)]
_Cap = Annotated[float, Field(gt=0, strict=True)]
_Statistic = Literal["mean_bpm", "reports", "share_worn", "zones", "histogram", "quantiles"]


def _without_at_sign(text: str) -> str:
    if "@" in text:
        raise ValueError("a candidate cannot hold `@`. Spell it another way")
    return text


class TimeV1(Section):
    window: Duration
    period: Duration = 86_400
    grace: Duration = 120
    revisions: Annotated[tuple[Duration, ...], Field(max_length=8)] = ()
    clock_tolerance: Duration = 300


class HeartRateV1(Section):
    range_bpm: tuple[_Bpm, _Bpm]
    zone_edges_bpm: tuple[_Bpm, ...] = ()
    statistics: tuple[_Statistic, ...] | None = None
    histogram_bins: Annotated[int, Field(ge=2, le=32)] = 16
    quantiles: tuple[Annotated[float, Field(gt=0, lt=1)], ...] = (0.05, 0.25, 0.5, 0.75, 0.95)
    weight: Weight = 1


class DeviceV1(Section):
    epsilon_per_period: _Epsilon
    reports_per_period: Annotated[int, Field(ge=1, le=1440, strict=True)] = 1
    mechanism: Literal["optimal", "laplace", "randomized-response", "one-bit"] = "optimal"
    lifetime_epsilon: _Cap | None = None


class ReleaseV1(Section):
    epsilon_per_period: _Epsilon
    delta: Annotated[float, Field(ge=1e-30, le=0.01)]
    mechanism: Literal["tree", "binary-tree", "sqrt", "independent"] = "tree"
    lifetime_epsilon: _Cap | None = None


class _QuestionV1(Section):
    name: Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_-]{0,39}$")]
    weight: Weight = 1


class SalientPointsV1(_QuestionV1):
    kind: Literal["salient-points"]
    points: Annotated[int, Field(ge=3, le=32, strict=True)] = 10
    curve_step: Duration | None = None
    turn_step: Duration | None = None


class YesNoV1(_QuestionV1):
    kind: Literal["yes-no"]
    above_bpm: _Bpm | None = None
    below_bpm: _Bpm | None = None
    for_at_least: Duration = 60
    consecutive: StrictBool = True
    span: Span = "period"


class CategoryV1(_QuestionV1):
    kind: Literal["category"]
    attribute: Label
    candidates: Annotated[
        tuple[Annotated[Label, AfterValidator(_without_at_sign)], ...],
        Field(min_length=1, max_length=1000),
    ]
    method: Literal["direct", "sketch", "rappor"] = "direct"
    hash_rows: Annotated[int, Field(ge=1, le=256, strict=True)] | None = None
    sketch_columns: SketchColumns | None = None
    bloom_bits: BloomBits | None = None
    bloom_hashes: Annotated[int, Field(ge=1, le=4, strict=True)] | None = None


class RegressionV1(_QuestionV1):
    kind: Literal["regression"]
    attribute: Label
    attribute_range: tuple[_Bound, _Bound]
    range_bpm: tuple[_Bpm, _Bpm] | None = None
    span: Span = "period"


_AnyQuestionV1 = Annotated[
    SalientPointsV1 | YesNoV1 | CategoryV1 | RegressionV1, Field(discriminator="kind")
]


class PlanV1(Section):
    version: Literal[1]
    name: Label
    cohorts: Annotated[tuple[Label, ...], Field(min_length=1, max_length=1000)]
    expected_devices: Annotated[int, Field(ge=1, le=10**10)]
    expected_share_worn: Annotated[float, Field(ge=0.01, le=1)] = 0.65
    time: TimeV1
    heart_rate: HeartRateV1
    device: DeviceV1
    release: ReleaseV1
    question: Annotated[tuple[_AnyQuestionV1, ...], Field(max_length=32)] = ()

    def as_plan_document(self) -> dict[str, Any]:
        """The same plan in `Plan`'s keys, with this version's defaults filled in."""
        return self.model_dump(mode="json")

    @classmethod
    def of(cls, plan: Plan) -> "PlanV1 | None":
        """None unless the plan comes back whole: a later key must stand at its default."""
        try:
            frozen = cls.model_validate(plan.model_dump(mode="json"), extra="ignore")
        except ValueError:
            return None
        windows = plan.time.windows
        most = _MAX_SQRT_WINDOWS if plan.release.mechanism == "sqrt" else _MAX_WINDOWS
        fits = windows <= most and windows * len(plan.cohorts) <= _MAX_COHORT_WINDOWS
        return frozen if fits and plan.model_validate(frozen.as_plan_document()) == plan else None
