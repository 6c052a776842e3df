"""The plan: everything that an operator decides, frozen and validated."""

from fractions import Fraction
from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from hushbeat_core.times import DAY, describe_duration
from hushbeat_privacy.fields import Duration, Label, Section
from hushbeat_privacy.question import QuestionSpec, Span
from hushbeat_privacy.questions import AnySpec
from hushbeat_privacy.questions.heart_rate import HeartRateSpec
from hushbeat_privacy.signals import HEART_RATE

MAX_EPSILON = 10_000
WEAK_EPSILON = 10
MIN_REPORT_EPSILON = 0.001
MAX_WINDOWS = 86_400
MAX_SQRT_WINDOWS = 2_880
MAX_COHORT_WINDOWS = 1_000_000


Epsilon = Annotated[float, Field(ge=0.001, le=MAX_EPSILON, strict=True)]
Cap = Annotated[float, Field(gt=0, strict=True)]


class Time(Section):
    """Lengths in seconds. Windows and periods are counted from the Unix epoch."""

    window: Duration
    period: Duration = DAY
    grace: Duration = 120
    revisions: Annotated[tuple[Duration, ...], Field(max_length=8)] = ()
    clock_tolerance: Duration = 300

    @model_validator(mode="after")
    def _lengths_fit(self) -> Self:
        if min(self.window, self.period, self.grace) < 1:
            raise ValueError("`window`, `period` and `grace` must each be 1s or longer")
        if max(self.period, self.clock_tolerance, *self.delays) > 366 * DAY:
            raise ValueError("no length can exceed 366d")
        if self.period % self.window:
            raise ValueError("`period` must be a whole number of windows. Change one of the two")
        if self.windows > MAX_WINDOWS:
            raise ValueError(f"a period holds at most {MAX_WINDOWS:,} windows. Use longer ones")
        if any(a >= b for a, b in pairwise(self.delays)):
            raise ValueError("`revisions` must rise, starting above `grace`")
        return self

    @property
    def windows(self) -> int:
        """Windows in a period."""
        return self.period // self.window

    @property
    def delays(self) -> tuple[int, ...]:
        """Each revision's deadline, in seconds after the end of the span."""
        return (self.grace, *self.revisions)

    def length(self, span: Span) -> int:
        return self.window if span == "window" else self.period

    @property
    def keep_seconds(self) -> int:
        """How far back a restarted job may need to read the log."""
        return self.clock_tolerance + self.period + self.delays[-1]

    def period_start(self, time: int) -> int:
        return time - time % self.period


class DeviceBudget(Section):
    epsilon_per_period: Epsilon
    reports_per_period: Annotated[int, Field(ge=1, le=1440, strict=True)] = 1
    mechanism: Literal["optimal", "laplace", "randomized-response", "one-bit"] = "optimal"
    lifetime_epsilon: Cap | None = None

    @property
    def epsilon_per_report(self) -> Fraction:
        return Fraction(self.epsilon_per_period) / self.reports_per_period


class ReleaseBudget(Section):
    epsilon_per_period: Epsilon
    delta: Annotated[float, Field(ge=1e-30, le=0.01)]
    mechanism: Literal["tree", "binary-tree", "sqrt", "independent"] = "tree"
    lifetime_epsilon: Cap | None = None


class Plan(Section):
    """What a plan file of any version means. `hushbeat_schemas` has each version's own keys."""

    version: int
    name: Label
    cohorts: Annotated[tuple[Label, ...], Field(min_length=1, max_length=1000)]
    expected_devices: Annotated[int, Field(ge=1, le=10**10)]
    expected_share_worn: Annotated[float, Field(ge=0.01, le=1)] = 0.65
    time: Time
    heart_rate: HeartRateSpec | None = None
    device: DeviceBudget
    release: ReleaseBudget
    question: Annotated[tuple[AnySpec, ...], Field(max_length=32)] = ()

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if not self.specs:
            raise ValueError("the plan asks nothing. Add `[heart_rate]` or a `[[question]]`")
        names = [spec.name for spec in self.question]
        for what, labels in (("cohort", self.cohorts), ("question", names)):
            if repeated := [label for label in labels if labels.count(label) > 1]:
                raise ValueError(f"the {what} {repeated[0]!r} is listed twice. Rename one")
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
            if (budget.lifetime_epsilon or MAX_EPSILON) < budget.epsilon_per_period:
                raise ValueError(f"`{table}.lifetime_epsilon` does not cover one period. Raise it")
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
        """On a question, from one cohort, in one of its spans."""
        slots = self.device.reports_per_period if self.specs[question].covers == "period" else 1
        return self.expected_devices / len(self.cohorts) * self.sampling_rate(question) * slots

    def warnings(self) -> list[str]:
        period = describe_duration(self.time.period)
        warnings = [
            f"{table}.epsilon_per_period = {budget.epsilon_per_period:g} is above {WEAK_EPSILON}: "
            f"an ε this large per device per {period} protects next to nothing. Keep it for tests."
            for table, budget in (("device", self.device), ("release", self.release))
            if budget.epsilon_per_period > WEAK_EPSILON
        ]
        daily = self.device.epsilon_per_period * DAY / self.time.period
        if not warnings and self.time.period < DAY and daily > WEAK_EPSILON:
            warnings.append(f"The budget renews every {period}, which is ε = {daily:g} a day.")
        if self.release.delta * self.expected_devices > 1:
            warnings.append("release.delta is above 1 / expected_devices. Choose a smaller one.")
        return warnings
