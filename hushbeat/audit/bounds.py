"""Lower bounds on ε from trials.

(ε, δ)-privacy says that P(event | one neighbour) ≤ e^ε · P(event | the other) + δ for every event.
So exact binomial (Clopper–Pearson) limits on the two chances give a lower bound on ε, as long as
the event was fixed before the trials that count it.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq, minimize_scalar
from scipy.special import betainccinv, betaincinv, log_ndtr
from scipy.stats import hypergeom

from hushbeat_core.arrays import Floats, Ints

_THRESHOLDS = 400


@dataclass(frozen=True)
class Game:
    """How often an event happened for each of two neighbours, in `trials` trials each."""

    trials: int
    hits: int
    false_hits: int
    epsilon_lower_bound: float


def epsilon_bounds(
    hits: Ints, false_hits: Ints, trials: int, alarm: float, delta: float = 0.0
) -> Floats:
    """Lower bounds on ε, each too high with a chance of at most `alarm`. Some may be negative."""
    least = betaincinv(np.maximum(hits, 1), trials - hits + 1, alarm / 2) * (hits > 0)
    most = betainccinv(false_hits + 1, np.maximum(trials - false_hits, 1), alarm / 2)
    most = np.where(false_hits < trials, most, 1)
    bounds: Floats = np.log(np.maximum(least - delta, 1e-300) / most)
    return bounds


def best_threshold(scores: Floats, others: Floats, alarm: float) -> tuple[float, float]:
    """The threshold on scores that best tells two neighbours apart, and its bound on ε."""
    scores, others = np.sort(scores), np.sort(others)
    ranks = np.geomspace(1, len(scores), _THRESHOLDS).astype(np.int64)
    thresholds = np.unique(scores[-ranks])
    hits, false_hits = (len(s) - np.searchsorted(s, thresholds) for s in (scores, others))
    bounds = epsilon_bounds(hits, false_hits, len(scores), alarm)
    # Where no threshold promises anything, the one that guesses best is at least worth showing.
    best = bounds.argmax() if bounds.max() > 0 else (hits - false_hits).argmax()
    return float(thresholds[best]), float(bounds.max())


def play(
    scores: Floats, others: Floats, threshold: float, alarm: float, delta: float = 0.0
) -> Game:
    """Bound ε from fresh trials, at a threshold that was chosen on other trials."""
    hits, false_hits = (np.array([np.count_nonzero(s >= threshold)]) for s in (scores, others))
    bound = epsilon_bounds(hits, false_hits, len(scores), alarm, delta)[0]
    return Game(len(scores), int(hits[0]), int(false_hits[0]), max(0.0, float(bound)))


def chance_of_gap(hits: Ints, trials: int, other_hits: Ints, other_trials: int) -> Floats:
    """Fisher's exact test, two-sided, that two groups have the same chance of a hit."""
    everyone, all_hits = trials + other_trials, hits + other_hits
    # A gap within two deviations is never a finding, and the exact tails are slow to sum.
    share = all_hits / everyone
    wide = (hits - trials * share) ** 2 > 4 * share * (1 - share) * trials * other_trials / everyone
    law, seen = hypergeom(everyone, all_hits[wide], trials), hits[wide]
    chances = np.ones(hits.shape)
    chances[wide] = np.minimum(2 * np.minimum(law.cdf(seen), law.sf(seen - 1)), 1)
    return chances


def gaussian_epsilon(rho: float, delta: float) -> float:
    """The exact ε at δ of two Gaussians that lie √(2ρ) deviations apart."""
    gap = math.sqrt(2 * rho)

    def excess(epsilon: float) -> float:
        upper, lower = log_ndtr(gap / 2 - epsilon / gap), log_ndtr(-gap / 2 - epsilon / gap)
        return math.exp(upper) - math.exp(min(epsilon + lower, 0)) - delta

    return float(brentq(excess, 0, rho + 40 * gap)) if rho and excess(0) > 0 else 0.0


def zcdp_epsilon(rho: float, delta: float) -> float:
    """The ε that ρ-zCDP guarantees at δ, worked out apart from the lock's own accounting."""

    def epsilon(log_excess: float) -> float:
        excess = math.exp(log_excess)
        order = 1 + excess
        return order * rho + math.log(excess / order) - math.log(delta * order) / excess

    best = minimize_scalar(epsilon, bounds=(-20, 20), method="bounded", options={"xatol": 1e-9})
    return max(0.0, float(best.fun))
