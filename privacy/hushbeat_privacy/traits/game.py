"""Training: the mechanism network against the adversary network.

The adversary raises its score. The mechanism lowers the log of the mean's variance plus a price
times that score, and the price rises while the leakage exceeds its bound. This is generative
adversarial privacy (Huang, Kairouz, Chen, Sankar and Rajagopal, 2017) on exact expectations.
"""

import math
from dataclasses import dataclass

import numpy as np

from hushbeat_core.arrays import Floats
from hushbeat_core.errors import UserError
from hushbeat_privacy.traits.adversary import Adversary
from hushbeat_privacy.traits.mechanism import SYMBOLS, Forward, Mechanism
from hushbeat_privacy.traits.networks import Adam
from hushbeat_privacy.traits.people import joint_chances, mutual_information_bits
from hushbeat_privacy.traits.problem import Problem

STEPS = 800
_RATE, _ADVERSARY_RATE, _PRICE_RATE = 0.02, 0.04, 0.02
# The adversary's steps for each of the mechanism's. If it lags, the mechanism spends accuracy on
# fooling stale guesses, which hides nothing.
_GUESSES = 4
# As for the other tables: spans' means lie about half a spread from the centre, and the count of
# readings enters their error in that proportion.
_WEIGHTS = np.array([0.25, 1.0])
_SHARPNESS = 8  # the power whose norm stands in for the longest estimate
_COST_OF_MISSES, _RISE_IN_COST_OF_MISSES = 100.0, 30.0
_COST_OF_OFFSETS = 0.002  # so that one which hides nothing stays at zero, and risks no bias
_AIM = 0.93  # of the bound: leakage costs far less to remove in training than afterwards
_MARGIN = 1e-6  # of the bound, for rounding the table to integers


@dataclass(frozen=True)
class Trained:
    """`table @ estimates` is `targets + contrasts @ offsets` of the problem."""

    table: Floats
    estimates: Floats
    offsets: Floats


def train(problem: Problem, epsilon: float, bound_bits: float, noise_load: float) -> Trained:
    """`noise_load` is as in `Goal`. The seed is fixed: nothing here is secret."""
    random = np.random.default_rng(0)
    mechanism = Mechanism(problem, epsilon, random)
    adversary = Adversary(problem.shares, SYMBOLS, random)
    hiding, guessing, log_price = Adam(mechanism.parameters), Adam(adversary.parameters), 0.0
    for step in range(STEPS):
        made = mechanism.forward(tolerance=3e-3)
        joint = joint_chances(problem.shares, made.table)
        excess = min(mutual_information_bits(joint) / (_AIM * bound_bits) - 1, 1)
        pace = min(1.0, (step + 1) / 20, 0.02 + 2 * (1 - step / STEPS))
        for _ in range(_GUESSES):
            score_by_entry, of_adversary = adversary.play(joint)
            guessing.step([-one for one in of_adversary], pace**0.5 * _ADVERSARY_RATE)
        _, by_entry, by_estimate, by_miss = distortion(problem, made, noise_load)
        by_miss *= _RISE_IN_COST_OF_MISSES ** (step / STEPS)
        by_entry = by_entry + math.exp(log_price + excess) * score_by_entry
        gradients = mechanism.backward(made, by_entry, by_estimate, by_miss)
        gradients[-1] += 2 * _COST_OF_OFFSETS * mechanism.offsets / _WEIGHTS
        hiding.step(gradients, pace * _RATE)
        log_price = min(max(log_price + _PRICE_RATE * excess, -3), 9)
    return _within_bound(problem, _unbiased(mechanism), bound_bits * (1 - _MARGIN))


def distortion(
    problem: Problem, made: Forward, noise_load: float
) -> tuple[float, Floats, Floats, Floats]:
    """The mechanism's own loss, and its gradients in the table, the estimates and the misses."""
    prior, lengths = problem.prior, made.estimates**2 @ _WEIGHTS
    frequencies, longest = prior @ made.table, np.linalg.norm(lengths, _SHARPNESS)
    variance = frequencies @ lengths + noise_load * longest
    by_length = frequencies + noise_load * (lengths / longest) ** (_SHARPNESS - 1)
    return (
        math.log(variance) + _COST_OF_MISSES * float((made.misses**2).sum()),
        np.outer(prior, lengths / variance),
        2 * made.estimates * _WEIGHTS * (by_length / variance)[:, None],
        2 * _COST_OF_MISSES * made.misses,
    )


def _unbiased(mechanism: Mechanism) -> Trained:
    """Take up the slack, with estimates spread as little as lets every row meet its target."""
    for shrink in np.geomspace(0.002, 0.9, 16):
        mechanism.forward(1e-6, shrink=shrink)
        made = mechanism.forward(1e-11, slack=0, shrink=shrink)
        if np.abs(made.misses).max() < 1e-10:
            return Trained(made.table, made.estimates, mechanism.offsets)
    raise UserError("Training found no table. Narrow the range, or change the device's ε.")


def _within_bound(problem: Problem, trained: Trained, bound_bits: float) -> Trained:
    """Blend every row with the mean row, by as little as brings the leakage within the bound."""
    mean, low, high = problem.prior @ trained.table, 0.0, 1.0

    def blended(blend: float) -> Floats:
        table: Floats = (1 - blend) * trained.table + blend * mean
        return table

    for _ in range(30):
        middle = (low + high) / 2
        leaks = problem.leakage_bits(blended(middle)) > bound_bits
        low, high = (middle, high) if leaks else (low, middle)
    estimates = (trained.estimates - high * mean @ trained.estimates) / (1 - high)
    return Trained(blended(high), estimates, trained.offsets)
