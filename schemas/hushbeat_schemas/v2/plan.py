"""The keys, defaults and limits of a version-2 plan, alone and inside a lock file."""

import re
from abc import abstractmethod
from datetime import UTC, date, datetime, time
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainSerializer,
    StrictBool,
    model_validator,
)

from hushbeat_privacy.cohorts import first_repeated
from hushbeat_privacy.fields import Section
from hushbeat_privacy.plan import Plan
from hushbeat_schemas.v1 import plan as v1
from hushbeat_schemas.v1.fields import BloomBits, Duration, Label, SketchColumns
from hushbeat_schemas.v2.traits import TraitV2

Name = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_-]{0,39}$")]
Bound = Annotated[float, Field(ge=-1e12, le=1e12, strict=True)]
Range = tuple[Bound, Bound]
Hours = tuple[
    Annotated[float, Field(ge=0, le=24, strict=True)],
    Annotated[float, Field(ge=0, le=24, strict=True)],
]
_Bpm = Annotated[float, Field(ge=0, le=400)]
_Offset = Annotated[float, Field(ge=-12, le=14, strict=True)]
_Size = Annotated[float, Field(ge=1e-9, le=1e12, strict=True)]
_Statistic = Literal["mean", "sd", "reports", "share_with_value", "histogram", "quantiles"]
_Mechanism = Literal["optimal", "laplace", "randomized-response", "one-bit", "learned"]
_MAX_CELLS, _MAX_DIMENSIONS, _MAX_SIGNALS = 10_000, 5, 64


def _read_origin(value: object) -> datetime:
    """A date or a time, in quotes or not. It is on the plan's clock, so it has no zone."""
    try:
        instant = datetime.fromisoformat(value.strip()) if isinstance(value, str) else value
    except ValueError:
        instant = None
    if not isinstance(instant, date):
        raise ValueError('write a date, such as "2026-01-05", or a date and a time')
    if not isinstance(instant, datetime):
        instant = datetime.combine(instant, time())
    if instant.utcoffset() or instant.microsecond or not 1970 <= instant.year <= 2105:
        raise ValueError(
            "write it as the plan's clock shows it: in whole seconds, with no offset from UTC, "
            "between 1970 and 2105"
        )
    return instant.replace(tzinfo=UTC)


def _known_reduction(text: str) -> str:
    named = ("mean", "sum", "least", "greatest", "last", "median")
    if text not in named and not re.fullmatch(r"p\d{1,2}(\.\d{1,2})?", text, re.ASCII):
        raise ValueError(
            'write "mean", "sum", "least", "greatest", "last", "median" or a percentile, as "p10"'
        )
    return text


Reduction = Annotated[str, AfterValidator(_known_reduction)]
_Origin = Annotated[
    datetime,
    BeforeValidator(_read_origin),
    PlainSerializer(lambda instant: instant.strftime("%Y-%m-%dT%H:%M:%S")),
]


class TimeV2(v1.TimeV1):
    clock: Literal["utc", "local"] = "utc"
    origin: _Origin = datetime(1970, 1, 1, tzinfo=UTC)
    utc_offsets: tuple[_Offset, _Offset] | None = None


class DeviceV2(Section):
    epsilon_per_period: Annotated[float, Field(ge=0.001, le=10_000, strict=True)] | None = None
    reports_per_period: Annotated[int, Field(ge=1, le=1440, strict=True)] = 1
    mechanism: _Mechanism = "optimal"
    lifetime_epsilon: Annotated[float, Field(gt=0, strict=True)] | None = None
    # A lock with no trait has no such key.
    trait: TraitV2 | None = Field(default=None, exclude_if=lambda trait: trait is None)


class SecureV2(Section):
    leader_key: str
    helper_key: str


class SignalV2(Section):
    title: Label | None = None
    unit: Label | None = None
    zero_counts: StrictBool | None = None
    additive: StrictBool | None = None
    daily: StrictBool | None = None
    limits: Range | None = None
    share_with_value: Annotated[float, Field(ge=0.01, le=1, strict=True)] | None = None
    mean: Bound | None = None
    spread: Annotated[float, Field(ge=1e-6, le=1e12, strict=True)] | None = None
    daily_change: Annotated[float, Field(ge=1e-6, le=1e12, strict=True)] | None = None


class _MeasuringV2(Section):
    name: Name
    weight: v1.Weight = 1
    signal: str | None = None
    reduce: Reduction | None = None
    hours: Hours | None = None
    baseline: Duration | None = None


class NumberV2(_MeasuringV2):
    kind: Literal["number"]
    signal: str
    range: Range
    span: v1.Span = "window"
    statistics: tuple[_Statistic, ...] = ("mean",)
    histogram_bins: Annotated[int, Field(ge=2, le=32)] = 16
    quantiles: Annotated[tuple[Annotated[float, Field(gt=0, lt=1)], ...], Field(max_length=99)] = (
        0.05,
        0.25,
        0.5,
        0.75,
        0.95,
    )


class SalientPointsV2(v1.SalientPointsV1):
    range_bpm: tuple[_Bpm, _Bpm] | None = None


class YesNoV2(_MeasuringV2):
    kind: Literal["yes-no"]
    above: Bound | None = None
    below: Bound | None = None
    above_bpm: _Bpm | None = None
    below_bpm: _Bpm | None = None
    for_at_least: Duration | None = None
    consecutive: StrictBool = True
    span: v1.Span = "period"


class CategoryV2(_MeasuringV2):
    kind: Literal["category"]
    attribute: Label | None = None
    candidates: Annotated[tuple[Label, ...], Field(max_length=1000)] = ()
    edges: Annotated[tuple[Bound, ...], Field(max_length=63)] = ()
    span: v1.Span = "period"
    method: Literal["direct", "sketch", "rappor"] = "direct"
    hash_rows: Annotated[int, Field(ge=1, le=256, strict=True)] | None = None
    sketch_columns: SketchColumns | None = None
    bloom_bits: BloomBits | None = None
    bloom_hashes: Annotated[int, Field(ge=1, le=4, strict=True)] | None = None


class RegressionV2(_MeasuringV2):
    kind: Literal["regression"]
    attribute: Label | None = None
    attribute_range: Range | None = None
    against: str | None = None
    against_range: Range | None = None
    range: Range | None = None
    range_bpm: tuple[_Bpm, _Bpm] | None = None
    span: v1.Span = "period"


class FeatureV2(Section):
    signal: str = "heart_rate"
    reduce: Reduction = "mean"
    last: Duration
    every: Duration | None = None
    range: Range


class ModelV2(Section):
    name: Name
    weight: v1.Weight = 1
    kind: Literal["model"]
    model: Literal["linear", "logistic", "hidden-layer"]
    hidden_units: Annotated[int, Field(ge=2, le=32, strict=True)] | None = None
    signal: str = "heart_rate"
    reduce: Reduction = "mean"
    above: Bound | None = None
    below: Bound | None = None
    range: Range | None = None
    features: Annotated[tuple[FeatureV2, ...], Field(min_length=1, max_length=8)]
    time_of_day: StrictBool = False
    loss_share: Annotated[float, Field(ge=0, le=0.5, strict=True)] = 0.0
    staleness: Duration | None = None


_AnyQuestionV2 = Annotated[
    NumberV2 | SalientPointsV2 | YesNoV2 | CategoryV2 | RegressionV2 | ModelV2,
    Field(discriminator="kind"),
]
_LeastChanges = dict[str, Annotated[float, Field(ge=0, le=1e12, strict=True)]]


class _CommonV2(Section):
    """What a plan file and a lock spell alike."""

    version: Literal[2]
    name: Label
    expected_devices: Annotated[int, Field(ge=1, le=10**10)]
    expected_share_worn: Annotated[float, Field(ge=0.01, le=1)] = 0.65
    time: TimeV2
    heart_rate: v1.HeartRateV1 | None = None
    device: DeviceV2 = DeviceV2()
    release: v1.ReleaseV1
    secure: SecureV2 | None = None
    signals: Annotated[dict[Name, SignalV2], Field(max_length=_MAX_SIGNALS)] = Field(
        default_factory=dict
    )
    question: Annotated[tuple[_AnyQuestionV2, ...], Field(max_length=32)] = ()

    def _document(self, *fields: str) -> dict[str, Any]:
        document = self.model_dump(mode="json", include={*_CommonV2.model_fields, *fields})
        document["time"]["origin"] = int(self.time.origin.timestamp())
        return document


def _with_sizes(values: object) -> object:
    """A list of values stands for a table of equal sizes."""
    if isinstance(values, dict):
        return values
    if not isinstance(values, list):
        raise ValueError("write a list of values, or a table of their sizes, as in {north = 60}")
    if not all(isinstance(value, str) for value in values):
        raise ValueError('write each value in quotes, as in ["18-39", "40-64"]')
    if twice := first_repeated(values):
        raise ValueError(f"the value {twice!r} is listed twice. Remove one")
    return dict.fromkeys(values, 1)


def _flattened(table: object) -> object:
    """TOML reads `resting.mean = 1` as a table in a table."""
    if not isinstance(table, dict):
        return table
    flat: dict[str, object] = {}
    for key, value in table.items():
        inner = _flattened(value)
        flat |= (
            {f"{key}.{rest}": number for rest, number in inner.items()}
            if isinstance(inner, dict)
            else {key: value}
        )
    return flat


class FlagsV2(Section):
    least_change: Annotated[_LeastChanges, BeforeValidator(_flattened)] = Field(
        default_factory=dict
    )


class _PlanFileV2(_CommonV2):
    catch_all: dict[str, Label] = Field(default_factory=dict)
    flags: FlagsV2 = FlagsV2()

    def as_plan_document(self) -> dict[str, Any]:
        """The same plan in `Plan`'s keys, with this version's defaults filled in."""
        return {**self._document(), "least_change": self.flags.least_change, **self._cohorts()}

    @abstractmethod
    def _cohorts(self) -> dict[str, Any]: ...


class PlanV2(_PlanFileV2):
    """A plan file whose `cohorts` is a list."""

    cohorts: Annotated[tuple[Label, ...], Field(min_length=1, max_length=_MAX_CELLS)]

    @model_validator(mode="after")
    def _nothing_is_caught(self) -> Self:
        if self.catch_all:
            raise ValueError("`catch_all` needs dimensions. Write `cohorts` as a table of them")
        return self

    def _cohorts(self) -> dict[str, Any]:
        return {"cohorts": self.cohorts}


class PlanWithDimensionsV2(_PlanFileV2):
    """A plan file whose `cohorts` is a table."""

    cohorts: Annotated[
        dict[
            Name,
            Annotated[
                dict[Label, _Size],
                Field(min_length=1, max_length=_MAX_CELLS),
                BeforeValidator(_with_sizes),
            ],
        ],
        Field(min_length=1, max_length=_MAX_DIMENSIONS),
    ]

    @model_validator(mode="after")
    def _catch_alls_are_values(self) -> Self:
        for name, value in self.catch_all.items():
            if name not in self.cohorts:
                raise ValueError(f"`catch_all.{name}` names no dimension of `cohorts`. Correct it")
            if value not in self.cohorts[name]:
                raise ValueError(
                    f"the catch-all {value!r} is not in `cohorts.{name}`. Add it there"
                )
        return self

    def _cohorts(self) -> dict[str, Any]:
        dimensions = [
            {
                "name": name,
                "values": list(sizes),
                "sizes": list(sizes.values()),
                "catch_all": self.catch_all.get(name),
            }
            for name, sizes in self.cohorts.items()
        ]
        return {"dimensions": dimensions}


def file_model(document: dict[str, Any]) -> type[_PlanFileV2]:
    return PlanWithDimensionsV2 if isinstance(document.get("cohorts"), dict) else PlanV2


class DimensionV2(Section):
    name: Name
    values: Annotated[tuple[Label, ...], Field(min_length=1, max_length=_MAX_CELLS)]
    sizes: tuple[_Size, ...]
    catch_all: Label | None


class LockedPlanV2(_CommonV2):
    """Dimensions are lists here: their order numbers the cells, and JSON's keys have no order."""

    cohorts: Annotated[tuple[Label, ...], Field(max_length=_MAX_CELLS)]  # none beside dimensions
    dimensions: Annotated[tuple[DimensionV2, ...], Field(max_length=_MAX_DIMENSIONS)]
    least_change: _LeastChanges

    def read(self) -> Plan:
        return Plan.model_validate(self._document("cohorts", "dimensions", "least_change"))

    @classmethod
    def of(cls, plan: Plan) -> Self:
        """Raises `ValueError` unless the plan comes back whole."""
        document = {**plan.model_dump(mode="json"), "version": 2}
        document["time"]["origin"] = datetime.fromtimestamp(plan.time.origin, UTC)
        document["cohorts"] = () if plan.dimensions else plan.cohorts
        frozen = cls.model_validate(document, extra="ignore")
        if frozen.read().model_dump() != {**plan.model_dump(), "version": 2}:
            raise ValueError("format 2 cannot say all that the plan does")
        return frozen
