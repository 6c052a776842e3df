"""Bounds on a lock's integers, within which numpy's 64-bit arithmetic is exact.

numpy wraps around in silence, and a sensitivity that has wrapped to 0 lets any noise pass as
enough.
"""

import math
from collections.abc import Sequence

from hushbeat_core.errors import UserError
from hushbeat_privacy.plan import MAX_SQRT_WINDOWS, Plan
from hushbeat_privacy.question import Question
from hushbeat_privacy.release.sensitivity import Strategy
from hushbeat_privacy.release.square_root import FIRST_WEIGHT, SquareRoot

# A node's sum and 64 standard deviations of its noise each get half of the range.
MAX_SUM, MAX_NOISE_SCALE = 2**62, 2**56


def within_bounds(
    plan: Plan,
    strategy: Strategy,
    noise_scales: Sequence[Sequence[float]],
) -> bool:
    """Whether one device's sensitivity and the noise are exact. True of every derived lock."""
    if isinstance(strategy, SquareRoot):
        weights = strategy.weights
        fits = len(weights) == plan.time.windows <= MAX_SQRT_WINDOWS
        fits = fits and max(weights) <= FIRST_WEIGHT
    else:
        fits = strategy.sizes[-1] <= plan.time.windows
    return fits and max(map(max, noise_scales)) <= MAX_NOISE_SCALE


def check_sums(plan: Plan, strategy: Strategy, questions: Sequence[Question]) -> None:
    """Refuse a plan whose expected fleet, all in one cohort and alike, would overflow a node."""
    weight = reports = plan.device.reports_per_period
    if isinstance(strategy, SquareRoot):
        weight = sum(sorted(strategy.weights)[-reports:])
    longest = math.isqrt(max(question.aggregator.squared_sensitivity for question in questions)) + 1
    if plan.expected_devices * weight * longest > MAX_SUM:
        raise UserError(
            f"The sums of {plan.expected_devices:,} devices could overflow 64 bits. Make a plan "
            'with `release.mechanism = "tree"` or a lower `device.reports_per_period`.'
        )
