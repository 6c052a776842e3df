"""Distortion against leakage: the error of the mean, and what a report says about a trait."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from scipy.special import entr

from hushbeat.audit.heart_rate import heart_rate_number, heart_rate_of
from hushbeat.audit.people import MINUTES, People, WindowMeans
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
    error_bpm: float | None  # none for a plan that releases no mean


@dataclass(frozen=True)
class Leakage:
    """What reports reveal about one trait: a resting rate above `trait_above_bpm`."""

    trait_above_bpm: float
    share_with_trait: float
    trait_bits: float
    plan: Point
    curves: list[Point]


def trade_off(lock: Lock, people: People) -> Leakage:
    plan, number, own = lock.plan, heart_rate_number(lock), heart_rate_of(lock)
    threshold = float(np.quantile(people.resting_bpm, 1 - _SHARE_WITH_TRAIT))
    trait = people.resting_bpm > threshold
    windows = np.arange(0, plan.time.windows, -(-plan.time.windows // MINUTES))
    means = WindowMeans(people.minutes, people.time)(windows)
    variances = [
        scale**2 / own.aggregator.squared_sensitivity for scale in lock.noise_scales[number]
    ]
    noise = float(range_variances(lock.strategy, variances, windows, windows + 1).mean())

    def point(question: Number, epsilon: float) -> Point:
        joint = joint_chances(question, means, trait)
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
        return Number.design(own.measurement, NumberOptions(range=own.options.range), inputs)

    share = float(trait.mean())
    return Leakage(
        trait_above_bpm=threshold,
        share_with_trait=share,
        trait_bits=float(_bits(np.array([share, 1 - share]))),
        plan=point(own, float(plan.device.epsilon_per_report)),
        curves=[point(rival(name, e), e) for name in MECHANISMS for e in EPSILONS],
    )


def joint_chances(question: Number, means: Floats, trait: Bools) -> Floats:
    """The joint chances of trait and symbol in each window, given each person's mean there."""
    (people, windows), table = means.shape, question.encoding.table.probabilities
    lower, chance = question.grid.bracket(np.clip(means, *question.options.range).ravel())
    inputs = len(table) + 1
    cells = ((2 * np.arange(windows) + trait[:, None]) * inputs).ravel() + lower
    size = 2 * windows * inputs
    weights = np.bincount(cells, 1 - chance, size) + np.bincount(cells + 1, chance, size)
    joint: Floats = weights.reshape(windows, 2, inputs)[:, :, :-1] @ table / people
    return joint


def mutual_information_bits(joint: Floats) -> float:
    """A report shows its window, which is drawn whatever the trait: so average over windows."""
    apart = _bits(joint.sum(axis=1)) + _bits(joint.sum(axis=2))
    return max(0.0, float(np.mean(apart - _bits(joint.reshape(len(joint), -1)))))


def _bits(chances: Floats) -> Floats:
    bits: Floats = entr(chances).sum(axis=-1) / np.log(2)
    return bits
