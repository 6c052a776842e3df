"""A frozen copy of the format-1 lock reader, as devices in the field run it. Never edit it.

It imports nothing from Hushbeat. It has the first release's keys, types and bounds, its
fingerprint, and its checks that the tables fit one another and keep within the plan's ε.
"""

import hashlib
import json
import math
import re
from fractions import Fraction
from itertools import pairwise
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StrictBool, model_validator


def _seconds(text):
    _require(isinstance(text, str) and re.fullmatch(r"(\d{1,9}[dhms])+", text.strip()))
    units = {"d": 86_400, "h": 3600, "m": 60, "s": 1}
    return sum(int(count) * units[unit] for count, unit in re.findall(r"(\d+)(\w)", text))


def _require(condition):
    if not condition:
        raise ValueError("the first release refuses this lock")


def _count(least, most):
    return Annotated[int, Field(ge=least, le=most, strict=True)]


Duration = Annotated[int, BeforeValidator(_seconds)]
Span = Literal["window", "period"]
Weight = _count(1, 1000)
Bpm = Annotated[float, Field(ge=0, le=400)]
Bound = Annotated[float, Field(ge=-1e12, le=1e12)]
Positive = Annotated[float, Field(gt=0)]
Epsilon = Annotated[float, Field(ge=0.001, le=10_000, strict=True)]
Cap = Annotated[float, Field(gt=0, strict=True)]
Label = Annotated[str, Field(pattern=r"^\P{Cc}{1,100}$")]
Labels = Annotated[tuple[Label, ...], Field(min_length=1, max_length=1000)]
Columns = Literal[2, 4, 8, 16, 32, 64, 128, 256]
Bits = Literal[8, 16, 32, 64, 128, 256]
Wanted = Literal["mean_bpm", "reports", "share_worn", "zones", "histogram", "quantiles"]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def fits(self):
        return True

    @model_validator(mode="after")
    def _check(self):
        _require(self.fits())
        return self


class Time(Section):
    window: Duration
    period: Duration = 86_400
    grace: Duration = 120
    revisions: Annotated[tuple[Duration, ...], Field(max_length=8)] = ()
    clock_tolerance: Duration = 300

    def fits(self):
        rising = all(a < b for a, b in pairwise((0, self.grace, *self.revisions)))
        return rising and self.period % self.window == 0 and self.period <= 86_400 * self.window


class DeviceBudget(Section):
    epsilon_per_period: Epsilon
    reports_per_period: _count(1, 1440) = 1
    mechanism: Literal["optimal", "laplace", "randomized-response", "one-bit"] = "optimal"
    lifetime_epsilon: Cap | None = None


class ReleaseBudget(Section):
    epsilon_per_period: Epsilon
    delta: Annotated[float, Field(ge=1e-30, le=0.01)]
    mechanism: Literal["tree", "binary-tree", "sqrt", "independent"] = "tree"
    lifetime_epsilon: Cap | None = None


class HeartRateAsk(Section):
    range_bpm: tuple[Bpm, Bpm]
    zone_edges_bpm: tuple[Bpm, ...] = ()
    statistics: tuple[Wanted, ...] | None = None
    histogram_bins: Annotated[int, Field(ge=2, le=32)] = 16
    quantiles: tuple[Annotated[float, Field(gt=0, lt=1)], ...] = (0.05, 0.25, 0.5, 0.75, 0.95)
    weight: Weight = 1


class Ask(Section):
    name: Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_-]{0,39}$")]
    weight: Weight = 1


class SalientPointsAsk(Ask):
    kind: Literal["salient-points"]
    points: _count(3, 32) = 10
    curve_step: Duration | None = None
    turn_step: Duration | None = None


class YesNoAsk(Ask):
    kind: Literal["yes-no"]
    above_bpm: Bpm | None = None
    below_bpm: Bpm | None = None
    for_at_least: Duration = 60
    consecutive: StrictBool = True
    span: Span = "period"


class CategoryAsk(Ask):
    kind: Literal["category"]
    attribute: Label
    candidates: Labels
    method: Literal["direct", "sketch", "rappor"] = "direct"
    hash_rows: _count(1, 256) | None = None
    sketch_columns: Columns | None = None
    bloom_bits: Bits | None = None
    bloom_hashes: _count(1, 4) | None = None


class RegressionAsk(Ask):
    kind: Literal["regression"]
    attribute: Label
    attribute_range: tuple[Bound, Bound]
    range_bpm: tuple[Bpm, Bpm] | None = None
    span: Span = "period"


AnyAsk = Annotated[
    SalientPointsAsk | YesNoAsk | CategoryAsk | RegressionAsk, Field(discriminator="kind")
]


class Plan(Section):
    version: Literal[1]
    name: Label
    cohorts: Labels
    expected_devices: Annotated[int, Field(ge=1, le=10**10)]
    expected_share_worn: Annotated[float, Field(ge=0.01, le=1)] = 0.65
    time: Time
    heart_rate: HeartRateAsk
    device: DeviceBudget
    release: ReleaseBudget
    question: Annotated[tuple[AnyAsk, ...], Field(max_length=32)] = ()


class Table(Section):
    weights: tuple[tuple[int, ...], ...]

    def fits(self):
        rows_fit = all(min(row) >= 1 and sum(row) == 2**48 for row in self.weights)
        return rows_fit and len(self.weights) <= 4096 and len(self.weights[0]) <= 256

    @property
    def loss(self):
        columns = zip(*self.weights, strict=True)
        return math.log(max(Fraction(max(column), min(column)) for column in columns))

    def is_square(self, size):
        return len(self.weights) == len(self.weights[0]) == size


class Grid(Section):
    knots: tuple[float, ...]
    mean: bool
    centre_bpm: float

    def fits(self):
        return list(self.knots) == sorted(self.knots) and self.knots[-2] < self.knots[-1]


class Encoding(Section):
    table: Table
    features: tuple[tuple[int, ...], ...]
    decoder: tuple[tuple[float, ...], ...]
    prior: tuple[float, ...]
    expected_reports: float

    def fits(self):
        rows_fit = {len(row) for row in self.features} == {len(self.decoder)}
        return rows_fit and len(self.features) == len(self.table.weights[0])


class Direct(Section):
    method: Literal["direct"] = "direct"
    table: Table


class Hashed(Section):
    names: Annotated[tuple[str, ...], Field(min_length=1, max_length=1000)]
    rows: _count(1, 256)
    table: Table

    def fits(self):
        return self.table.is_square(2)


class Sketch(Hashed):
    method: Literal["sketch"] = "sketch"
    columns: Columns


class Rappor(Hashed):
    method: Literal["rappor"] = "rappor"
    bits: Bits
    bits_set: _count(1, 4)


class Question(Section):
    name: str
    span: Span
    weight: Weight


class HeartRate(Question):
    kind: Literal["heart-rate"] = "heart-rate"
    ask: HeartRateAsk
    mechanism: str
    grid: Grid
    encoding: Encoding

    def fits(self):
        return len(self.encoding.table.weights) == len(self.grid.knots) + 1

    @property
    def loss(self):
        return self.encoding.table.loss


class TurningPoints(Section):
    slots: Annotated[int, Field(ge=1, le=48)]
    grid: Grid
    table: Table

    def fits(self):
        return self.table.is_square(2 * self.slots * len(self.grid.knots) + 1)


class SalientPoints(Question):
    kind: Literal["salient-points"] = "salient-points"
    ask: SalientPointsAsk
    steps: Annotated[int, Field(ge=3, le=256)]
    step_seconds: Annotated[int, Field(ge=60)]
    curve: HeartRate
    turning: TurningPoints

    def fits(self):
        return self.steps % self.turning.slots == 0

    @property
    def loss(self):
        return max(self.curve.loss, self.turning.table.loss)


class YesNo(Question):
    kind: Literal["yes-no"] = "yes-no"
    ask: YesNoAsk
    naming: Direct

    def fits(self):
        return self.naming.table.is_square(2)

    @property
    def loss(self):
        return self.naming.table.loss


class Category(Question):
    kind: Literal["category"] = "category"
    ask: CategoryAsk
    naming: Annotated[Direct | Sketch | Rappor, Field(discriminator="method")]

    def fits(self):
        if isinstance(self.naming, Direct):
            return self.naming.table.is_square(len(self.ask.candidates) + 1)
        return len(self.naming.names) == len(self.ask.candidates)

    @property
    def loss(self):
        """For RAPPOR, as if some two filters shared no bit."""
        bits = 2 * self.naming.bits_set if isinstance(self.naming, Rappor) else 1
        return bits * self.naming.table.loss


class Regression(Question):
    kind: Literal["regression"] = "regression"
    ask: RegressionAsk
    intervals: Annotated[int, Field(ge=1)]
    grid: Grid
    table: Table

    def fits(self):
        return self.table.is_square((self.intervals + 2) * len(self.grid.knots) + 1)

    @property
    def loss(self):
        return self.table.loss


class Tree(Section):
    kind: Literal["tree"] = "tree"
    sizes: tuple[int, ...]

    def fits(self):
        return self.sizes[:1] == (1,) and all(a < b and b % a == 0 for a, b in pairwise(self.sizes))


class SquareRoot(Section):
    kind: Literal["sqrt"] = "sqrt"
    weights: tuple[int, ...]

    def fits(self):
        return min(self.weights, default=0) >= 1


AnyQuestion = Annotated[
    HeartRate | SalientPoints | YesNo | Category | Regression, Field(discriminator="kind")
]


class Derived(Section):
    plan: Plan
    rho: Positive
    strategy: Annotated[Tree | SquareRoot, Field(discriminator="kind")]
    questions: tuple[AnyQuestion, ...]
    noise_scales: tuple[tuple[Positive, ...], ...]

    def fits(self):
        asks, device = (self.plan.heart_rate, *self.plan.question), self.plan.device
        spans = ["window", *(getattr(ask, "span", "period") for ask in self.plan.question)]
        levels = len(self.strategy.sizes) if isinstance(self.strategy, Tree) else 1
        epsilon = device.epsilon_per_period / device.reports_per_period
        return all(
            (question.span, question.weight) == (span, ask.weight)
            and len(scales) == (levels if span == "window" else 1)
            and question.loss <= epsilon * (1 + 1e-12)
            for question, ask, span, scales in zip(
                self.questions, asks, spans, self.noise_scales, strict=True
            )
        )


def fingerprint_of(document):
    canonical = json.dumps(document, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()[:16]


def read_lock(text):
    """Raises `ValueError` for a lock that it refuses."""
    document = json.loads(text)
    _require(document.pop("fingerprint") == fingerprint_of(document))
    _require(document.pop("format") == 1)
    return Derived.model_validate(document)
