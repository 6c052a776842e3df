"""The plan: everything that an operator decides, frozen and validated."""

import difflib
from fractions import Fraction
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from hushbeat_core.errors import UserError
from hushbeat_core.times import DAY, describe_duration
from hushbeat_privacy.clock import Time
from hushbeat_privacy.cohorts import (
    MAX_CELLS,
    MAX_DIMENSIONS,
    Cells,
    Dimension,
    cell_names,
    first_repeated,
)
from hushbeat_privacy.fields import Label, Section
from hushbeat_privacy.measurements import check_span
from hushbeat_privacy.question import QuestionSpec
from hushbeat_privacy.questions import AnySpec
from hushbeat_privacy.questions.heart_rate import HeartRateSpec
from hushbeat_privacy.secure.aggregators import Aggregators
from hushbeat_privacy.signals import BUILT_IN, HEART_RATE, Signal, SignalSpec
from hushbeat_privacy.traits.plans import check_learned
from hushbeat_privacy.traits.trait import Trait

MAX_EPSILON = 10_000
WEAK_EPSILON = 10
MIN_REPORT_EPSILON = 0.001
MAX_SQRT_WINDOWS = 2_880
MAX_COHORT_WINDOWS = 1_000_000


Epsilon = Annotated[float, Field(ge=0.001, le=MAX_EPSILON, strict=True)]
Cap = Annotated[float, Field(gt=0, strict=True)]
_Mechanism = Literal["optimal", "laplace", "randomized-response", "one-bit", "learned"]


class DeviceBudget(Section):
    epsilon_per_period: Epsilon | None = None  # under secure aggregation, there need be none
    reports_per_period: Annotated[int, Field(ge=1, le=1440, strict=True)] = 1
    mechanism: _Mechanism = "optimal"
    lifetime_epsilon: Cap | None = None
    trait: Trait | None = Field(default=None, exclude_if=lambda trait: trait is None)

    @property
    def epsilon_per_report(self) -> Fraction:
        """That of the tables. With no local ε they are the identity, but for a chance of 1e-11."""
        if self.epsilon_per_period is None:
            return Fraction(MAX_EPSILON)
        return Fraction(self.epsilon_per_period) / self.reports_per_period


class ReleaseBudget(Section):
    epsilon_per_period: Epsilon
    delta: Annotated[float, Field(ge=1e-30, le=0.01)]
    mechanism: Literal["tree", "binary-tree", "sqrt", "independent"] = "tree"
    lifetime_epsilon: Cap | None = None


class Plan(Section):
    """What a plan file of any version means. `hushbeat_schemas` has each version's own keys."""

    version: int  # the oldest that can say all this
    name: Label
    # With dimensions, these are the names of their cells.
    cohorts: Annotated[tuple[str, ...], Field(min_length=1, max_length=MAX_CELLS)]
    dimensions: Annotated[tuple[Dimension, ...], Field(max_length=MAX_DIMENSIONS)] = ()
    expected_devices: Annotated[int, Field(ge=1, le=10**10)]
    expected_share_worn: Annotated[float, Field(ge=0.01, le=1)] = 0.65
    time: Time
    heart_rate: HeartRateSpec | None = None
    device: DeviceBudget
    release: ReleaseBudget
    secure: Aggregators | None = None  # None is the local model
    question: Annotated[tuple[AnySpec, ...], Field(max_length=32)] = ()
    signals: dict[str, SignalSpec] = Field(default_factory=dict)
    # By statistic, the least change that is flagged, where the usual one will not do.
    least_change: dict[str, Annotated[float, Field(ge=0)]] = Field(default_factory=dict)

    def __hash__(self) -> int:
        return hash((self.name, self.time, self.device, self.release))

    @model_validator(mode="before")
    @classmethod
    def _cells_are_named(cls, document: Any) -> Any:
        if not isinstance(document, dict) or not document.get("dimensions"):
            return document
        dimensions = [Dimension.model_validate(one) for one in document["dimensions"]]
        return {**document, "dimensions": dimensions, "cohorts": cell_names(dimensions)}

    @model_validator(mode="after")
    def _questions_can_be_measured(self) -> Self:
        known = self.known_signals
        for spec in self.specs:
            for name in spec.signal_names:
                if name not in known:
                    close = difflib.get_close_matches(name[:200], known, n=1)
                    hint = (
                        f"Did you mean {close[0]!r}?" if close else f"There are {', '.join(known)}."
                    )
                    raise ValueError(
                        f"there is no signal {name!r:.60}. {hint} "
                        "Declare one of your own in a table `[signals.NAME]`"
                    )
            try:
                spec.check(self.ranges)
                for measurement in spec.measurements(known):
                    check_span(measurement, spec.covers, self.time.length(spec.covers))
            except ValueError as error:
                raise ValueError(f"the question {getattr(spec, 'name', '')!r}: {error}") from None
        return self

    @model_validator(mode="after")
    def _something_protects_the_wearer(self) -> Self:
        budget = self.device
        if budget.epsilon_per_period is None and self.secure is None:
            raise ValueError("`device.epsilon_per_period` is missing. Add it")
        if budget.epsilon_per_period is None and budget.lifetime_epsilon is not None:
            raise ValueError(
                "`device.lifetime_epsilon` caps the local ε, and this plan has none. "
                "Set `release.lifetime_epsilon` in its place"
            )
        for spec in self.question if self.secure else ():
            if obstacle := spec.obstacle_to_sharing:
                raise ValueError(
                    f"the question {spec.name!r} is {obstacle}, which secure aggregation does not "
                    "serve. Remove it, or remove `[secure]`"
                )
        return self

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if not self.specs:
            raise ValueError("the plan asks nothing. Add `[heart_rate]` or a `[[question]]`")
        names = [spec.name for spec in self.question]
        for what, labels in (("cohort", self.cohorts), ("question", names)):
            if repeated := first_repeated(labels):
                raise ValueError(f"the {what} {repeated!r} is listed twice. Rename one")
        windows = self.time.windows
        if self.device.reports_per_period > windows:
            raise ValueError(f"`device.reports_per_period` exceeds the {windows} windows. Lower it")
        if self.device.epsilon_per_report < MIN_REPORT_EPSILON:
            raise ValueError(
                f"each report would have ε below {MIN_REPORT_EPSILON}. "
                "Lower `device.reports_per_period`"
            )
        if self.release.mechanism == "sqrt" and windows > MAX_SQRT_WINDOWS:
            raise ValueError(f"`sqrt` takes at most {MAX_SQRT_WINDOWS:,} windows. Use `tree`")
        if windows * len(self.cohorts) > MAX_COHORT_WINDOWS:
            raise ValueError(
                f"cohorts times windows exceeds {MAX_COHORT_WINDOWS:,} a period. "
                "Use fewer cohorts or longer windows"
            )
        for table, budget in (("device", self.device), ("release", self.release)):
            if (budget.lifetime_epsilon or MAX_EPSILON) < (budget.epsilon_per_period or 0):
                raise ValueError(f"`{table}.lifetime_epsilon` does not cover one period. Raise it")
        own, secure = self.device, self.secure is not None
        check_learned(own.mechanism, own.trait, own.epsilon_per_report, self.specs, secure=secure)
        return self

    @property
    def specs(self) -> tuple[QuestionSpec, ...]:
        """Every question, by its number in a report."""
        return (self.heart_rate, *self.question) if self.heart_rate else self.question

    @property
    def asks(self) -> tuple[QuestionSpec, ...]:
        """Another name for `specs`."""
        return self.specs

    @property
    def aggregators(self) -> Aggregators:
        """For code that only secure aggregation runs."""
        if self.secure is None:
            raise UserError(
                f"The plan {self.name} is of the local model, which has no helper and no shares. "
                "Leave their options out, or add `[secure]` to a new plan."
            )
        return self.secure

    @property
    def noise_draws(self) -> int:
        """How many aggregators each add the whole release noise."""
        return 2 if self.secure else 1

    @cached_property
    def cells(self) -> Cells:
        return Cells(self.cohorts, self.dimensions)

    @property
    def known_signals(self) -> dict[str, Signal]:
        """By name: the built-in signals and the plan's own, with what the plan expects of them."""
        return {**BUILT_IN, **{name: spec.signal(name) for name, spec in self.signals.items()}}

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """By signal, the range that a question clips to unless it names its own."""
        return {HEART_RATE.name: self.heart_rate.range_bpm} if self.heart_rate else {}

    def sampling_rate(self, question: int) -> float:
        """The chance that one of a device's reports is on this question and a given span."""
        spec = self.specs[question]
        share = spec.weight / sum(other.weight for other in self.specs)
        if spec.covers == "period":
            return share
        return share * self.device.reports_per_period / self.time.windows

    def expected_reports(self, question: int) -> float:
        """On a question, from a cohort of the mean size, in one of its spans."""
        slots = self.device.reports_per_period if self.specs[question].covers == "period" else 1
        return self.expected_devices / len(self.cohorts) * self.sampling_rate(question) * slots

    def warnings(self) -> list[str]:
        period = describe_duration(self.time.period)
        # Under secure aggregation a local ε is a second line of defence, whatever its size.
        relied_on = "release" if self.secure else "device"
        local = {} if self.secure else {"device": self.device.epsilon_per_period or 0}
        epsilons = {**local, "release": self.release.epsilon_per_period}
        warnings = [
            f"{table}.epsilon_per_period = {epsilon:g} is above {WEAK_EPSILON}: "
            f"an ε this large per device per {period} protects next to nothing. Keep it for tests."
            for table, epsilon in epsilons.items()
            if epsilon > WEAK_EPSILON
        ]
        daily = epsilons[relied_on] * DAY / self.time.period
        if not warnings and self.time.period < DAY and daily > WEAK_EPSILON:
            warnings.append(f"The budget renews every {period}, which is ε = {daily:g} a day.")
        if self.release.delta * self.expected_devices > 1:
            warnings.append("release.delta is above 1 / expected_devices. Choose a smaller one.")
        return warnings
