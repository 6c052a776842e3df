"""Questions that put a measurement into one of a few classes, by randomized response.

The inputs are the listed classes, then any value in none of them if there can be one, and last no
value. Shares are among those who have a value, so that taking a device off is not an answer.
"""

from abc import abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from hushbeat_core.arrays import Bytes, Floats
from hushbeat_privacy.estimates import Estimate, Totals
from hushbeat_privacy.local.histogram import Histogram
from hushbeat_privacy.local.oracles import Direct, response_table, shown_share
from hushbeat_privacy.local.symbols import SymbolAggregator, SymbolClient
from hushbeat_privacy.local.table import Table
from hushbeat_privacy.measurements import Measurement
from hushbeat_privacy.observations import Observations
from hushbeat_privacy.question import DesignInputs, Question
from hushbeat_privacy.questions.conditions import Condition
from hushbeat_privacy.ratios import Ratio
from hushbeat_privacy.reference import Reference, weighted_mean
from hushbeat_privacy.roles import Collector
from hushbeat_privacy.signals import Signal
from hushbeat_privacy.statistics import SHARE_LIMITS, Statistic

# For forecasts: every class is expected to hold at least this share of those with a value.
_LEAST_TYPICAL_SHARE = 0.01
_ANY_VALUE = (-1e12, 1e12)
_OR_NONE = "or that it has no value"


class Classified(Question):
    has_unlisted: ClassVar[bool] = True
    measurement: Measurement
    table: Table
    prior: tuple[Annotated[float, Field(ge=0, le=1)], ...]  # each input's expected share

    @model_validator(mode="after")
    def _every_class_is_an_input(self) -> Self:
        if not len(self.table.weights) == self.table.symbols == len(self.prior) == self.classes + 1:
            raise ValueError("the table needs a row and a symbol for each class, and one more")
        return self

    @classmethod
    def design(cls, inputs: DesignInputs, **fields: Any) -> Self:
        draft = cls.model_construct(**fields)
        signal = draft.measurement.expected(
            inputs.length(draft.span), _ANY_VALUE, inputs.expected_share_worn
        )
        shares = np.maximum(draft.typical_shares(signal), _LEAST_TYPICAL_SHARE)
        with_value = signal.share_with_value or 1
        prior = (*(with_value * shares / shares.sum()), 1 - with_value)
        return cls(**fields, table=response_table(len(prior), inputs.epsilon), prior=prior)

    @property
    @abstractmethod
    def labels(self) -> tuple[str, ...]:
        """The listed classes."""

    @property
    def classes(self) -> int:
        return len(self.labels) + self.has_unlisted

    @abstractmethod
    def classify(self, values: Floats) -> Floats:
        """The input for each value."""

    def observe(self, observations: Observations) -> Floats:
        """Each person's input, or NaN."""
        values = self.measurement.observe(observations)
        return np.where(np.isnan(values), np.nan, self.classify(values))

    def typical_shares(self, prior: Signal) -> Floats:
        values, density = prior.prior()
        weights = density / density.sum()
        shares = np.bincount(self.classify(values).astype(np.int64), weights, self.classes)
        return shares.astype(np.float64)

    @property
    def client(self) -> "ClassifiedClient":
        return ClassifiedClient(self)

    @property
    def aggregator(self) -> SymbolAggregator:
        return SymbolAggregator(Direct(table=self.table))

    @property
    def collector(self) -> "ClassifiedCollector":
        return ClassifiedCollector(self)

    @property
    def reference(self) -> "ClassifiedReference":
        return ClassifiedReference(self)

    @property
    def measurements(self) -> tuple[Measurement]:
        return (self.measurement,)

    def counts(self, totals: Totals) -> tuple[Histogram, list[tuple[int, int]]]:
        """Some totals, and which of them is over which in each share and in the coverage."""
        listed, inputs = len(self.labels), np.eye(self.classes + 1)
        values = np.column_stack([inputs[:, :listed], 1 - inputs[:, -1], np.ones(len(inputs))])
        pairs = [*((label, listed) for label in range(listed)), (listed, listed + 1)]
        return Histogram(self.table, totals.sums, totals.noise_variance, values), pairs

    def ratios(self, totals: Totals) -> dict[Statistic, Ratio]:
        (counts, pairs), rate = self.counts(totals), totals.sampling_rate
        ones = np.ones(len(totals.sums))

        def ratio(pair: tuple[int, int]) -> Ratio:
            top, bottom = counts.totals[:, pair].T
            own = np.clip(top / np.maximum(bottom, 0.5), 0, 1)
            spared = rate * np.maximum(bottom, 0) * own * (1 - own)

            def variance_at(value: Floats) -> Floats:
                variance = counts.variance(np.column_stack([ones, -value]), list(pair))
                return np.asarray(np.maximum(variance + 2 * (1 - rate) - spared, 0))

            return Ratio(top, bottom, counts.variance(ones[:, None], [pair[1]]), variance_at)

        return dict(zip(self.collector.statistics[:-1], map(ratio, pairs), strict=True))

    @property
    def method(self) -> str:
        return f"{self.subject}, by randomized response over {self.table.symbols} answers"


class Threshold(Classified):
    """Whether a condition holds. The inputs are yes, no and no value."""

    kind: ClassVar[str] = "yes-no"
    condition: Condition

    @property
    def labels(self) -> tuple[str]:
        return ("yes",)

    def classify(self, values: Floats) -> Floats:
        return np.where(self.condition.is_met_by(values), 0.0, 1.0)

    def observe(self, observations: Observations) -> Floats:
        return 1 - self.condition.holds(self.measurement, observations)

    def definition(self, statistic: Statistic, span_seconds: int) -> Hashable:
        return statistic.label and self.condition.meaning(span_seconds)

    @property
    def subject(self) -> str:
        measurement, condition = self.measurement, self.condition
        words = condition.phrase(measurement.signal.unit)
        if not condition.minutes:
            return f"whether {measurement.phrase(self.span)} was {words}, {_OR_NONE}"
        subject = measurement.signal.title + measurement.qualifier
        return f"whether its {subject} was {words} in the {self.span}, {_OR_NONE}"


class Bands(Classified):
    """Between which edges a value lies. One on an edge is in the band above."""

    kind: ClassVar[str] = "category"
    has_unlisted: ClassVar[bool] = False
    candidates: tuple[str, ...]
    edges: tuple[float, ...]

    @model_validator(mode="after")
    def _bands_are_named(self) -> Self:
        if len(self.candidates) != len(self.edges) + 1:
            raise ValueError("each band needs a name")
        return self

    @property
    def labels(self) -> tuple[str, ...]:
        return self.candidates

    def classify(self, values: Floats) -> Floats:
        return np.searchsorted(self.edges, values, side="right").astype(np.float64)

    def definition(self, statistic: Statistic, span_seconds: int) -> Hashable:
        bands = pairwise((-np.inf, *self.edges, np.inf))
        return statistic.label and dict(zip(self.candidates, bands, strict=True))[statistic.label]

    @property
    def subject(self) -> str:
        return (
            f"in which of {self.classes} bands {self.measurement.phrase(self.span)} lies, "
            + _OR_NONE
        )


class Codes(Classified):
    """Which of some numbers a value is, for a signal that stands for states such as moods."""

    kind: ClassVar[str] = "category"
    candidates: tuple[str, ...]
    codes: tuple[float, ...]

    @model_validator(mode="after")
    def _codes_are_named(self) -> Self:
        if len(self.candidates) != len(self.codes):
            raise ValueError("each code needs a name")
        return self

    @property
    def labels(self) -> tuple[str, ...]:
        return self.candidates

    def classify(self, values: Floats) -> Floats:
        equal = np.isclose(values[:, None], self.codes, rtol=1e-7, atol=0)
        return np.where(equal.any(axis=1), equal.argmax(axis=1), float(len(self.codes)))

    def typical_shares(self, prior: Signal) -> Floats:
        return np.ones(self.classes)

    def definition(self, statistic: Statistic, span_seconds: int) -> Hashable:
        return statistic.label and self.codes[self.candidates.index(statistic.label)]

    @property
    def subject(self) -> str:
        return (
            f"which of {len(self.codes)} candidates {self.measurement.phrase(self.span)} is, "
            f"if any, {_OR_NONE}"
        )


def band_names(edges: tuple[float, ...]) -> tuple[str, ...]:
    inner = (f"{low:g}_{high:g}" for low, high in pairwise(edges))
    return (f"below_{edges[0]:g}", *inner, f"from_{edges[-1]:g}") if edges else ()


@dataclass(frozen=True)
class ClassifiedClient(SymbolClient):
    question: Classified

    @property
    def ratio(self) -> Fraction:
        return self.question.table.ratio

    def observe(self, observations: Observations) -> Floats:
        return self.question.observe(observations)[:, None]

    def perturb(self, answers: Floats) -> Bytes:
        index, absent = answers[:, 0], self.question.classes
        inputs = np.where((index >= 0) & (index < absent), index, absent)
        return self.question.table.sample(inputs.astype(np.int64))[:, None]


@dataclass(frozen=True)
class ClassifiedCollector(Collector):
    question: Classified

    @property
    def statistics(self) -> tuple[Statistic, ...]:
        question = self.question
        shares = (
            Statistic(question.exported(f"share_{label}"), "share", "", SHARE_LIMITS, label=label)
            for label in question.labels
        )
        coverage = Statistic(question.exported("share_with_value"), "coverage", "", SHARE_LIMITS)
        return (*shares, coverage, question.reports)

    def estimate(self, totals: Totals) -> dict[Statistic, Estimate]:
        counts, pairs = self.question.counts(totals)
        shares = [shown_share(counts.share(*pair, totals.sampling_rate)) for pair in pairs]
        return dict(zip(self.statistics, [*shares, counts.reports], strict=True))


@dataclass(frozen=True)
class ClassifiedReference(Reference):
    question: Classified

    def truth(self, answers: Floats, devices: Floats) -> dict[Statistic, float]:
        *shares, coverage, _ = self.question.collector.statistics
        present = ~np.isnan(answers[:, 0])
        among = {
            share: weighted_mean(answers[:, 0] == index, devices * present)
            for index, share in enumerate(shares)
        }
        return {**among, coverage: weighted_mean(present, devices)}

    def extremes(self) -> Floats:
        return np.append(np.arange(self.question.classes), np.nan)[:, None]

    def typical_features(self) -> Floats:
        features: Floats = np.array(self.question.prior) @ self.question.table.probabilities
        return features
