"""Distortion against leakage: the error of the mean, and what a report says about a trait."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from scipy.special import entr

from hushbeat.audit.leading import number_question
from hushbeat.audit.people import Values
from hushbeat_core.arrays import Bools, Floats
from hushbeat_privacy.estimates import Totals
from hushbeat_privacy.question import DesignInputs
from hushbeat_privacy.questions.number import Number, NumberOptions
from hushbeat_privacy.release.tuning import range_variances
from hushbeat_schemas.locks import Lock

MECHANISMS = ("optimal", "laplace", "randomized-response", "one-bit")
EPSILONS = (1.0, 2.0, 4.0, 8.0)  # solving the optimal table takes seconds at each
_SHARE_WITH_TRAIT = 0.2


@dataclass(frozen=True)
class Point:
    mechanism: str
    epsilon: float  # of one report
    leakage_bits: float
    error: float | None  # none for a plan that releases no mean


@dataclass(frozen=True)
class Leakage:
    """What reports reveal about one trait: that `trait` is above `trait_above`."""

    trait_above: float
    share_with_trait: float
    trait_bits: float
    plan: Point
    curves: list[Point]
    trait: str


def trade_off(lock: Lock, number: int, people: Values) -> Leakage:
    plan, own = lock.plan, number_question(lock, number)
    threshold = float(np.quantile(people.trait, 1 - _SHARE_WITH_TRAIT))
    trait, spans = people.trait > threshold, people.spans
    variances = [
        variance / own.aggregator.squared_sensitivity for variance in lock.noise_variances(number)
    ]
    noise = float(range_variances(lock.strategy_of(number), variances, spans, spans + 1).mean())

    def point(question: Number, epsilon: float) -> Point:
        joint = joint_chances(question, people.by_span, trait)
        symbols = plan.expected_reports(number) * joint.sum(axis=1).mean(axis=0)
        sums = symbols @ question.encoding.feature_matrix
        variance = np.array([noise * question.aggregator.squared_sensitivity])
        totals = Totals(sums[None], variance, plan.sampling_rate(number))
        estimates = question.collector.estimate(totals)
        mean = next((estimates[one] for one in estimates if one.measure == "mean"), None)
        error = None if mean is None else float(np.sqrt(mean.variance[0]))
        return Point(question.mechanism, epsilon, mutual_information_bits(joint), error)

    def rival(mechanism: str, epsilon: float) -> Number:
        inputs = DesignInputs(
            epsilon=Fraction(epsilon),
            mechanism=mechanism,
            ranges=plan.ranges,
            window_seconds=plan.time.window,
            period_seconds=plan.time.period,
            expected_share_worn=plan.expected_share_worn,
            expected_reports=plan.expected_reports(number),
            noise_variance=noise,
        )
        return Number.design(
            own.measurement, NumberOptions(range=own.options.range), inputs, span=own.span
        )

    share = float(trait.mean())
    return Leakage(
        trait_above=threshold,
        share_with_trait=share,
        trait_bits=float(_bits(np.array([share, 1 - share]))),
        plan=point(own, float(plan.device.epsilon_per_report)),
        curves=[point(rival(name, e), e) for name in MECHANISMS for e in EPSILONS],
        trait=people.trait_name,
    )


def joint_chances(question: Number, values: Floats, trait: Bools) -> Floats:
    """The joint chances of trait and symbol in each span, given each person's value there."""
    sides, clipped = (
        np.array([~trait, trait]) / len(trait),
        np.clip(values, *question.options.range),
    )
    inputs = np.array([sides @ question.grid.rounding(column) for column in clipped.T])
    joint: Floats = inputs @ question.encoding.table.probabilities
    return joint


def mutual_information_bits(joint: Floats) -> float:
    """A report shows its window, which is drawn whatever the trait: so average over windows."""
    apart = _bits(joint.sum(axis=1)) + _bits(joint.sum(axis=2))
    return max(0.0, float(np.mean(apart - _bits(joint.reshape(len(joint), -1)))))


def _bits(chances: Floats) -> Floats:
    bits: Floats = entr(chances).sum(axis=-1) / np.log(2)
    return bits
