"""The three roles in answering a question, as in the VDAF drafts and libprio-rs.

The client runs on a device, the aggregator in the job, and the collector in whatever reads the
store. Each takes many people, reports or rows at once.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushbeat_core.arrays import Bools, Bytes, Floats, Ints
from hushbeat_privacy.estimates import Estimate, Totals
from hushbeat_privacy.observations import Observations
from hushbeat_privacy.release.sensitivity import Strategy
from hushbeat_privacy.statistics import Statistic

# Exact sums, with a row for each span or node. Only their aggregator knows the type of the entries
# and how to add them. The job picks rows, and hands them back.
ExactSums = NDArray[Any]


class Client(ABC):
    """Turns what a device has observed into payloads."""

    @property
    @abstractmethod
    def ratio(self) -> Fraction:
        """The exact worst likelihood ratio of a report between any two wearers: e^ε."""

    @abstractmethod
    def observe(self, observations: Observations) -> Floats:
        """Each person's answer: the few numbers that a report depends on. No randomness."""

    @abstractmethod
    def encode(self, answers: Floats) -> tuple[Bytes, ...]:
        """For each aggregator, a freshly randomized payload for each answer."""


@dataclass(frozen=True)
class Contributions:
    """Decoded reports on one question and span, a row each.

    Two reports are copies if their identities are equal, and must then agree in all else. An
    identity has 8 bytes or more, and an honest report's first 8 are uniformly random.
    """

    identities: Bytes = field(repr=False)
    cohorts: NDArray[np.uint16] = field(repr=False)
    values: NDArray[Any] = field(repr=False)  # whatever `Aggregator.accumulate` needs

    def __len__(self) -> int:
        return len(self.cohorts)

    @property
    def nbytes(self) -> int:
        return self.identities.nbytes + self.cohorts.nbytes + self.values.nbytes

    def take(self, rows: Ints) -> "Contributions":
        return Contributions(*(column.take(rows, axis=0) for column in vars(self).values()))

    @classmethod
    def concatenate(cls, parts: "Sequence[Contributions]") -> "Contributions":
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return parts[0] if len(parts) == 1 else cls(*map(np.concatenate, columns))

    @property
    def hashes(self) -> NDArray[np.uint64]:
        """Equal for copies, and almost never for other honest reports."""
        return np.ascontiguousarray(self.identities[:, :8].view("<u8")[:, 0])


class Aggregator(ABC):
    """Checks and decodes payloads, says which are copies, and owns all arithmetic on their sums."""

    @property
    @abstractmethod
    def payload_bytes(self) -> int:
        """A plan's reports all have one size, so a payload may arrive padded with zeros."""

    @property
    @abstractmethod
    def width(self) -> int:
        """How many 64-bit integers a noisy node holds for each cohort."""

    @property
    @abstractmethod
    def squared_sensitivity(self) -> int:
        """The largest squared length of what one valid report adds to a sum.

        For a shared vector it is that of an honest report, which is all that its privacy needs.
        """

    @abstractmethod
    def is_valid(self, payloads: Bytes) -> Bools:
        """Which payloads may count, their padding included. Each is judged on its own."""

    @abstractmethod
    def decode(self, nonces: Bytes, cohorts: NDArray[np.uint16], payloads: Bytes) -> Contributions:
        """Valid reports, each with its identity."""

    @abstractmethod
    def accumulate(self, contributions: Contributions, cohorts: int) -> ExactSums:
        """One row: the sums of these reports, for each of that many cohorts."""

    @abstractmethod
    def merge(self, sums: ExactSums, groups: Ints, group_count: int) -> ExactSums:
        """A row for each group: the total of the rows that belong to it, or zeros."""

    @abstractmethod
    def zeros(self, rows: int, cohorts: int) -> ExactSums:
        """The sums of no reports."""

    @abstractmethod
    def noisy_nodes(
        self, strategy: Strategy, scales: Sequence[float], leaves: ExactSums, first: int
    ) -> Iterator[tuple[int, Ints, Ints]]:
        """For each level, the spans from `first` on at which a node is due, and its noisy sums.

        `leaves` holds the sums of a period's spans so far. Every call draws fresh noise, at each
        level's scale.
        """


class Learner(ABC):
    """Turns the running sum of a question's reports into a model's weights, and applies them."""

    @property
    @abstractmethod
    def statistics(self) -> tuple[Statistic, ...]:
        """One for each weight, in order."""

    @property
    @abstractmethod
    def initial(self) -> Floats:
        """The weights before the first round."""

    @property
    @abstractmethod
    def classifies(self) -> bool:
        """Whether it predicts a chance, under the log loss; else a value, under squared error."""

    @abstractmethod
    def weights(self, running: Totals, rounds: Ints) -> Floats:
        """A row of weights for each row of sums, from that row alone.

        A row sums every cohort since training began, in whatever period, and has the variance of
        all that noise. `rounds` says how many released windows each row covers.
        """

    @abstractmethod
    def features(self, observations: Observations) -> Floats:
        """People by features, from `observations.earlier` alone. They are never NaN."""

    @abstractmethod
    def targets(self, observations: Observations) -> Floats:
        """What each person's model should have predicted, as `loss` takes it, or NaN."""

    @abstractmethod
    def predict(self, weights: Floats, features: Floats) -> Floats:
        """For each person a chance, or a value in the signal's unit."""

    @abstractmethod
    def loss(self, weights: Floats, features: Floats, targets: Floats) -> Floats:
        """Each person's log loss, or squared error in the signal's unit. NaN with no target."""

    @abstractmethod
    def fit(self, features: Floats, targets: Floats) -> Floats:
        """The weights that training to convergence gives with no privacy, for comparison."""


class Collector(ABC):
    """Turns noisy sums into statistics. This is post-processing, and costs no privacy."""

    @property
    @abstractmethod
    def statistics(self) -> tuple[Statistic, ...]:
        """What `estimate` gives, in order. The number of reports is always among them."""

    @abstractmethod
    def estimate(self, totals: Totals) -> dict[Statistic, Estimate]: ...

    @property
    def learner(self) -> Learner | None:
        """None unless the question trains a model."""
        return None
