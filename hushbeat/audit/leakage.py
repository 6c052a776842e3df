"""Distortion against leakage: the error of the mean, and what a report says about a trait."""

from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

import numpy as np
from scipy.special import entr

from hushbeat.audit.heart_rate import heart_rate_of
from hushbeat.audit.people import MINUTES, People, WindowMeans
from hushbeat_core.arrays import Bools, Floats
from hushbeat_privacy.estimates import Totals
from hushbeat_privacy.question import DesignInputs
from hushbeat_privacy.questions.heart_rate import HeartRate, HeartRateSpec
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
    """The trait is a resting rate above `trait_above_bpm`."""

    trait_above_bpm: float
    share_with_trait: float
    trait_bits: float
    plan: Point
    curves: list[Point]


def trade_off(lock: Lock, people: People) -> Leakage:
    plan, own = lock.plan, heart_rate_of(lock)
    threshold = float(np.quantile(people.resting_bpm, 1 - _SHARE_WITH_TRAIT))
    trait = people.resting_bpm > threshold
    windows = np.arange(0, plan.time.windows, -(-plan.time.windows // MINUTES))
    means = WindowMeans(people.minutes, people.time)(windows)
    variances = [scale**2 / own.aggregator.squared_sensitivity for scale in lock.noise_scales[0]]
    noise = float(range_variances(lock.strategy, variances, windows, windows + 1).mean())

    def point(question: HeartRate, epsilon: float) -> Point:
        joint = joint_chances(question, means, trait)
        symbols = plan.expected_reports(0) * joint.sum(axis=1).mean(axis=0)
        sums = symbols @ question.encoding.feature_matrix
        variance = np.array([noise * question.aggregator.squared_sensitivity])
        mean = question.collector.estimate(Totals(sums[None], variance, plan.sampling_rate(0))).get(
            "mean_bpm"
        )
        error = None if mean is None else float(np.sqrt(mean.variance[0]))
        return Point(question.mechanism, epsilon, mutual_information_bits(joint), error)

    def rival(mechanism: str, epsilon: float) -> HeartRate:
        return _mean_only(
            DesignInputs(
                epsilon=Fraction(epsilon),
                mechanism=mechanism,
                range_bpm=plan.heart_rate.range_bpm,
                window_seconds=plan.time.window,
                period_seconds=plan.time.period,
                expected_share_worn=plan.expected_share_worn,
                expected_reports=plan.expected_reports(0),
                noise_variance=noise,
            )
        )

    share = float(trait.mean())
    return Leakage(
        trait_above_bpm=threshold,
        share_with_trait=share,
        trait_bits=float(_bits(np.array([share, 1 - share]))),
        plan=point(own, float(plan.device.epsilon_per_report)),
        curves=[point(rival(name, e), e) for name in MECHANISMS for e in EPSILONS],
    )


def joint_chances(question: HeartRate, means: Floats, trait: Bools) -> Floats:
    """Windows by trait by symbols, given each person's mean in each window."""
    (people, windows), table = means.shape, question.encoding.table.probabilities
    lower, chance = question.grid.bracket(np.clip(means, *question.ask.range_bpm).ravel())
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


@lru_cache(maxsize=64)
def _mean_only(setting: DesignInputs) -> HeartRate:
    return HeartRateSpec(range_bpm=setting.range_bpm).derive(setting)
