"""What every kind of question provides. The job, the store and the accounting know only this."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from hushbeat_core.arrays import Bytes, Floats, Ints
from hushbeat_privacy.estimates import Estimate, Totals
from hushbeat_privacy.fields import Section

Span = Literal["window", "period"]
Weight = Annotated[int, Field(ge=1, le=1000, strict=True)]
MAX_REPORT_SYMBOLS = 63


@dataclass(frozen=True)
class Observations:
    """What some people's devices hold about one span. NaN means no reading."""

    mean_bpm: Floats
    minutes: NDArray[np.float32]  # people by the minutes that the span touches
    attributes: Mapping[str, NDArray[Any]]  # floats or texts; a name may be absent


@dataclass(frozen=True)
class DesignInputs:
    """The public facts from which a question's tables are derived."""

    epsilon: Fraction  # of one report
    mechanism: str
    range_bpm: tuple[float, float]
    window_seconds: int
    period_seconds: int
    expected_share_worn: float
    expected_reports: float  # on this question, from one cohort, in one span
    noise_variance: float  # of one span's released sum, for features of length 1

    @property
    def noise_load(self) -> float:
        return self.noise_variance / self.expected_reports

    @property
    def plain_counts(self) -> bool:
        """Whether the release noise is so slight that counts come through it unchanged."""
        return self.noise_variance < 0.01


class Question(Section):
    """A question as the lock file holds it: every number that device, job and reader need."""

    name: str  # begins the names of its statistics; empty for heart rate
    span: Span  # what one report covers
    weight: Weight  # how often a report is spent on it, against the other questions

    @property
    @abstractmethod
    def alphabet(self) -> tuple[int, ...]:
        """How many values each of a report's symbols can take, at most 256."""

    @property
    @abstractmethod
    def ratio(self) -> Fraction:
        """The exact worst likelihood ratio of a report between any two wearers: e^ε."""

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of integer features."""

    @property
    @abstractmethod
    def squared_sensitivity(self) -> int:
        """The largest squared length of one report's features, over the whole alphabet."""

    @property
    @abstractmethod
    def method(self) -> str:
        """The local mechanism and any clipping in a phrase, for the written guarantee."""

    @abstractmethod
    def observe(self, wearers: Observations) -> Floats:
        """The few numbers a person that an answer depends on. No randomness."""

    @abstractmethod
    def perturb(self, observations: Floats) -> Bytes:
        """A report's symbols for each row of observations."""

    @abstractmethod
    def extremes(self) -> Floats:
        """Rows of observations among which are two that a report tells apart best."""

    @abstractmethod
    def tally(self, symbols: Bytes, groups: Ints, group_count: int) -> Ints:
        """The reports' features, summed for each group."""

    @abstractmethod
    def read(self, totals: Totals) -> dict[str, Estimate]:
        """Statistics by their exported names, `reports` among them."""

    @abstractmethod
    def truth(self, observations: Floats, devices: Floats) -> dict[str, float]:
        """What `read` estimates, when each row of observations stands for that many devices."""

    @abstractmethod
    def typical_features(self) -> Floats:
        """The mean features of a report from a generic population, for forecasts."""

    def statistic(self, name: str) -> str:
        return f"{self.name}.{name}" if self.name else name


class QuestionSpec(Section):
    """A `[[question]]` table of the plan."""

    name: Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_-]{0,39}$")]
    weight: Weight = 1

    @property
    @abstractmethod
    def covers(self) -> Span: ...

    @abstractmethod
    def derive(self, setting: DesignInputs) -> Question:
        """Solve the tables. Raises `UserError` if the setting does not allow the question."""
