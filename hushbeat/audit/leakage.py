"""Distortion against leakage: the error of the mean, and what a report says about a trait."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from fractions import Fraction

import numpy as np
from scipy.special import entr

from hushbeat.audit import optimum
from hushbeat.audit.leading import number_question
from hushbeat.audit.people import Values
from hushbeat_core.arrays import Bools, Floats
from hushbeat_core.errors import UserError
from hushbeat_privacy.estimates import Totals
from hushbeat_privacy.question import DesignInputs
from hushbeat_privacy.questions.learned import LearnedNumber
from hushbeat_privacy.questions.number import Number, NumberOptions
from hushbeat_privacy.release.tuning import range_variances
from hushbeat_privacy.traits.drift import bias
from hushbeat_privacy.traits.people import MAX_SPANS, Histogram, Sample, mutual_information_bits
from hushbeat_privacy.traits.tables import problem_and_estimates
from hushbeat_privacy.traits.trait import LEAST_BITS, LEAST_EPSILON, MOST_EPSILON, Trait
from hushbeat_schemas.locks import Lock

MECHANISMS = ("optimal", "laplace", "randomized-response", "one-bit")
EPSILONS = (1.0, 2.0, 4.0, 8.0)  # solving the optimal table takes seconds at each
# The learned curve's bounds, as parts of what an ordinary table leaks. Each takes seconds too.
BOUNDS = (1 / 100, 1 / 20, 1 / 2)
_GRID_OF_OPTIMUM = (3, 21)
_SHARE_WITH_TRAIT = 0.2


@dataclass(frozen=True)
class Point:
    mechanism: str
    epsilon: float  # of one report
    leakage_bits: float
    error: float | None  # none for a plan that releases no mean


@dataclass(frozen=True)
class Leakage:
    """What reports reveal about one trait: that `trait` is above `trait_above`.

    For a learned plan that is None, and `trait` is the whole condition.
    """

    trait_above: float | None
    share_with_trait: float
    trait_bits: float
    plan: Point
    curves: list[Point]
    trait: str
    learned: list[Point] = field(default_factory=list)  # at one ε, trained on these people
    optimum: list[Point] = field(default_factory=list)  # at the same ε and leakages


def trade_off(lock: Lock, number: int, people: Values) -> Leakage:
    threshold = float(np.quantile(people.trait, 1 - _SHARE_WITH_TRAIT))
    sample = Sample(people.by_span, people.trait > threshold, "people")
    return _Comparison(lock, number, sample).leakage(people.trait_name, threshold)


def trade_off_for_own_trait(lock: Lock, sample: Sample) -> Leakage:
    (question,) = lock.questions
    assert isinstance(question, LearnedNumber)
    return _Comparison(lock, 0, sample).leakage(question.trait.phrase, None)


class _Comparison:
    """Tables for one question, on the same people and under the plan's release noise."""

    def __init__(self, lock: Lock, number: int, sample: Sample) -> None:
        self._plan, self._number, self._sample = lock.plan, number, sample
        self._own = number_question(lock, number)
        self._options = NumberOptions(range=self._own.options.range)
        squared = self._own.aggregator.squared_sensitivity
        variances = [variance / squared for variance in lock.noise_variances(number)]
        spans = np.arange(lock.plan.time.period // lock.span_seconds(number))
        noises = range_variances(lock.strategy_of(number), variances, spans, spans + 1)
        self._noise = float(noises.mean())

    def leakage(self, trait: str, above: float | None) -> Leakage:
        share, epsilon = self._sample.trait.mean(), float(self._plan.device.epsilon_per_report)
        pairs = list(self._learned(min(max(epsilon, LEAST_EPSILON), MOST_EPSILON)))
        return Leakage(
            trait_above=above,
            share_with_trait=float(share),
            trait_bits=float(entr([share, 1 - share]).sum() / math.log(2)),
            plan=self._point(self._own, epsilon),
            curves=[self._point(self._rival(name, e), e) for name in MECHANISMS for e in EPSILONS],
            trait=trait,
            learned=[learned for learned, _ in pairs],
            optimum=[best for _, best in pairs if best],
        )

    def _point(self, question: Number, epsilon: float, sample: Sample | None = None) -> Point:
        plan, sample = self._plan, sample or self._sample
        joint = joint_chances(question, sample.values, sample.trait)
        symbols = plan.expected_reports(self._number) * joint.sum(axis=1).mean(axis=0)
        sums = symbols @ question.encoding.feature_matrix
        variance = np.array([self._noise * question.aggregator.squared_sensitivity])
        totals = Totals(sums[None], variance, plan.sampling_rate(self._number))
        estimates = question.collector.estimate(totals)
        mean = next((estimates[one] for one in estimates if one.measure == "mean"), None)
        error = None if mean is None else float(np.sqrt(mean.variance[0]))
        if error and isinstance(question, LearnedNumber):
            spans = Histogram.of(sample, question.grid).shares
            squares = [bias(question, span) ** 2 for span in spans if span[:, :-1].any()]
            error = math.sqrt(error**2 + np.mean(squares))
        return Point(question.mechanism, epsilon, mutual_information_bits(joint), error)

    def _inputs(self, mechanism: str, epsilon: float) -> DesignInputs:
        plan = self._plan
        return DesignInputs(
            epsilon=Fraction(epsilon),
            mechanism=mechanism,
            ranges=plan.ranges,
            window_seconds=plan.time.window,
            period_seconds=plan.time.period,
            expected_share_worn=plan.expected_share_worn,
            expected_reports=plan.expected_reports(self._number),
            noise_variance=self._noise,
        )

    def _rival(self, mechanism: str, epsilon: float) -> Number:
        own, inputs = self._own, self._inputs(mechanism, epsilon)
        return Number.design(own.measurement, self._options, inputs, span=own.span)

    def _learned(self, epsilon: float) -> Iterator[tuple[Point, Point | None]]:
        """Each learned table, and the optimum at its leakage if the solver certifies one."""
        values, own = self._sample.values, self._own
        sample = replace(self._sample, values=values[:, :: -(-values.shape[1] // MAX_SPANS)])
        if len(set(sample.trait[np.isfinite(sample.values).any(axis=1)])) < 2:
            return
        usual = self._point(self._rival("randomized-response", epsilon), epsilon).leakage_bits
        inputs = self._inputs("learned", epsilon)
        for bound in sorted({max(LEAST_BITS, part * usual) for part in BOUNDS}):
            # The sample already says who has the trait, so only the bound is read.
            trait = Trait(attribute="trait", above=0, leakage_bits=bound)
            try:
                question = LearnedNumber.learn(
                    own.measurement, self._options, inputs, trait, sample, span=own.span
                )
            except UserError:  # training found no table, which says nothing against the plan
                continue
            point = self._point(question, epsilon, sample)
            yield point, self._optimum(question, point)

    def _optimum(self, question: LearnedNumber, point: Point) -> Point | None:
        """The learned table's error, less the variance that it has over the optimum."""
        encoding = question.encoding
        problem, estimates = problem_and_estimates(question.grid, question.training, encoding)
        symbols = optimum.symbols_around(estimates, _GRID_OF_OPTIMUM)
        best = optimum.solve(problem, point.epsilon, max(point.leakage_bits, 1e-9), symbols)
        if best is None or point.error is None:
            return None
        own = problem.variance(encoding.table.probabilities[: len(problem.prior)], estimates)
        saved = (own - best.at_least) / self._plan.expected_reports(self._number)
        if saved >= point.error**2:
            return None
        return replace(point, mechanism="optimum", error=math.sqrt(point.error**2 - saved))


def joint_chances(question: Number, values: Floats, trait: Bools) -> Floats:
    """The joint chances of trait and symbol in each span, given each person's value there."""
    sides = np.array([~trait, trait]) / len(trait)
    clipped = np.clip(values, *question.options.range)
    inputs = np.array([sides @ question.grid.rounding(column) for column in clipped.T])
    table = question.encoding.table.probabilities
    blocks = np.split(table, 3)[:2] if isinstance(question, LearnedNumber) else [table, table]
    return np.stack([inputs[:, side] @ blocks[side] for side in (0, 1)], axis=1)
