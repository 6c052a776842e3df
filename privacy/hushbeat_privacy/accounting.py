"""Conversions between zCDP's ρ and (ε, δ), and exact comparisons with a pure ε.

Every conversion is rounded against the claim: losses up, allowances down.
"""

import math
from decimal import Decimal, localcontext
from fractions import Fraction
from functools import lru_cache

import numpy as np

_ROUNDING = 1e-9
_ORDERS = 1 + np.geomspace(1e-4, 1e7, 20_000)


def epsilon_of_rho(rho: float, delta: float) -> float:
    """An ε at which ρ-zCDP gives (ε, δ)-DP.

    The bound of Canonne, Kamath and Steinke (2020) holds at every Rényi order, so taking the
    least over a grid of orders errs on the safe side.
    """
    if rho == 0:
        return 0.0
    return max(0.0, float(np.min(_ORDERS * rho + _offsets(delta)))) * (1 + _ROUNDING)


def rho_of_epsilon(epsilon: float, delta: float) -> float:
    """The largest ρ that `epsilon_of_rho` keeps within ε."""
    return float(np.max((epsilon * (1 - 2 * _ROUNDING) - _offsets(delta)) / _ORDERS))


@lru_cache(maxsize=16)
def _offsets(delta: float) -> np.ndarray:
    offsets: np.ndarray = np.log1p(-1 / _ORDERS) - np.log(delta * _ORDERS) / (_ORDERS - 1)
    return offsets


def ratio_within(ratio: Fraction, epsilon: Fraction) -> bool:
    """Whether a likelihood ratio is at most e^ε, decided without floating point."""
    if ratio == 1:
        return epsilon >= 0
    with localcontext(prec=80):
        loss = Decimal(ratio.numerator).ln() - Decimal(ratio.denominator).ln()
        return Fraction(loss) + Fraction(1, 10**60) <= epsilon


def exceeds_cap(epsilon: Fraction | float, cap: float | None) -> bool:
    """The slack lets a cap of 0.3 pay for three periods of 0.1, as its author meant."""
    return cap is not None and epsilon > cap * (1 + 1e-12)


def epsilon_of_ratio(ratio: Fraction) -> float:
    """For display. Decisions use `ratio_within`."""
    return math.log(ratio.numerator) - math.log(ratio.denominator)
