"""A question: as a plan specifies it, and as a lock holds it once its tables are derived."""

from abc import abstractmethod
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from hushbeat_core.times import DAY
from hushbeat_privacy.estimates import Totals
from hushbeat_privacy.fields import Section
from hushbeat_privacy.measurements import Measurement
from hushbeat_privacy.ratios import Ratio
from hushbeat_privacy.reference import Reference
from hushbeat_privacy.roles import Aggregator, Client, Collector
from hushbeat_privacy.signals import BUILT_IN, Signal
from hushbeat_privacy.statistics import Statistic

Span = Literal["window", "period"]
Weight = Annotated[int, Field(ge=1, le=1000, strict=True)]
QuestionName = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_-]{0,39}$")]


@dataclass(frozen=True)
class DesignInputs:
    """The public facts from which a question's tables are derived."""

    epsilon: Fraction  # of one report
    mechanism: str
    # By signal, for a question that names no range itself.
    ranges: Mapping[str, tuple[float, float]] = field(hash=False)
    window_seconds: int
    period_seconds: int
    expected_share_worn: float
    expected_reports: float  # on this question, from one cohort, in one span
    noise_variance: float  # of one span's released sum, for features of length 1
    signals: Mapping[str, Signal] = field(default_factory=BUILT_IN.copy, hash=False)
    secure: bool = False
    # Reports are shared with no local ε. Each input is then a bucket of Prio3's, and costs time.
    shared_as_is: bool = False
    cohorts: int = 1
    release_lag: int = 0  # the most seconds from a window's end, in any zone, to its first deadline

    def length(self, span: Span) -> int:
        return self.window_seconds if span == "window" else self.period_seconds

    @property
    def noise_load(self) -> float:
        return self.noise_variance / self.expected_reports

    @property
    def plain_counts(self) -> bool:
        """Whether the release noise is so slight that counts come through it unchanged."""
        return self.noise_variance < 0.01


class Question(Section):
    """Every number that a question needs, and the roles that work with them."""

    kind: ClassVar[str]
    name: str  # begins the names of its statistics. It may be empty in one question of a plan
    span: Span  # what one report covers
    weight: Weight  # how often a report is spent on it, against the other questions

    @property
    @abstractmethod
    def client(self) -> Client: ...

    @property
    @abstractmethod
    def aggregator(self) -> Aggregator: ...

    @property
    @abstractmethod
    def collector(self) -> Collector: ...

    @property
    @abstractmethod
    def reference(self) -> Reference: ...

    @property
    @abstractmethod
    def measurements(self) -> tuple[Measurement, ...]:
        """What its client makes of the wearer's signals. Each with a baseline needs its days."""

    @property
    def signals(self) -> tuple[Signal, ...]:
        """The signals that its client reads."""
        return tuple(measurement.signal for measurement in self.measurements)

    @property
    def look_back(self) -> int:
        """The seconds before its span in which its client also reads those signals."""
        return 0

    @property
    def attributes(self) -> tuple[str, ...]:
        """The names of the wearer's private attributes that its client reads."""
        return ()

    @property
    @abstractmethod
    def subject(self) -> str:
        """What a report is about, with any clipping, in a phrase for the written guarantee."""

    @property
    @abstractmethod
    def method(self) -> str:
        """The same phrase, followed by the local mechanism."""

    @property
    def title(self) -> str:
        """What to call it in a message."""
        return self.name or self.signals[0].title

    def exported(self, name: str) -> str:
        """The exported name of one of its statistics."""
        return f"{self.name}.{name}" if self.name else name

    @property
    def reports(self) -> Statistic:
        """The number of reports counted, which every question releases."""
        return Statistic(self.exported("reports"), "reports")

    def meaning(self, statistic: Statistic, span_seconds: int) -> Hashable:
        """Equal in two plans just if the statistic estimates the same thing of the same wearers.

        Names, tables, budgets and weights are no part of it. Longer spans smooth the wearers'
        values, which keeps their mean, but not their spread or any share of them.
        """
        measured = tuple(_meaning_of(one, span_seconds) for one in self.measurements)
        asked = (self.kind, self.span, measured, self.attributes)
        which = (statistic.measure, statistic.level, statistic.part)
        of_any_span = not measured or statistic.measure in ("mean", "slope", "intercept", "reports")
        return (
            asked,
            which,
            of_any_span or (span_seconds,),
            self.definition(statistic, span_seconds),
        )

    def definition(self, statistic: Statistic, span_seconds: int) -> Hashable:
        """What else a statistic's meaning rests on. By default, all of the question."""
        return statistic, span_seconds, self.model_dump_json(exclude={"weight"})

    def ratios(self, totals: Totals) -> dict[Statistic, Ratio]:
        """The statistics that can be pooled with another plan's, apart from `reports`."""
        return {}


def _meaning_of(measurement: Measurement, span_seconds: int) -> Hashable:
    """A mean is the same quantity over spans of any length. A total or an extreme is not."""
    signal, seconds = measurement.signal, span_seconds
    if measurement.reduce == "mean":
        seconds = min(seconds, DAY) if signal.additive else 0
    read = (signal.name, signal.unit, signal.limits, signal.zero_counts, signal.additive)
    return read, measurement.reduce, measurement.hours, measurement.baseline_days, seconds


class QuestionSpec(Section):
    """The table of the plan that specifies a question."""

    weight: Weight = 1

    @property
    @abstractmethod
    def covers(self) -> Span: ...

    @property
    def obstacle_to_sharing(self) -> str | None:
        """What keeps secure aggregation from serving it, in a phrase that follows "is"."""
        return None

    @property
    def signal_names(self) -> tuple[str, ...]:
        """The signals that its keys name."""
        return ()

    def measurements(self, signals: Mapping[str, Signal]) -> tuple[Measurement, ...]:
        """What its keys ask of those signals."""
        return ()

    def check(self, ranges: Mapping[str, tuple[float, float]]) -> None:
        """Raise `ValueError` if it needs a signal's range from the plan, and that has none."""

    @abstractmethod
    def derive(self, inputs: DesignInputs) -> Question:
        """Solve the tables. Raises `UserError` if the inputs do not allow the question."""
