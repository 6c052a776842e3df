"""A lifetime budget, shared equally among a study's periods and written as a plan would write it.

A device pays for the whole of a period that it joins part-way, and the store charges every period
whoever reports. So the caps cover each period of the calendar, and hold for any day of enrolment.
"""

from decimal import ROUND_FLOOR, Context, Decimal

from hushbeat_privacy.accountants import ZcdpAccountant
from hushbeat_privacy.accounting import epsilon_of_rho, rho_of_epsilon
from hushbeat_privacy.events import GaussianEvent, Neighbours
from hushbeat_privacy.study.brief import Brief

# Of ρ, so that the conversions' own rounding cannot cost the study its last period.
_MARGIN = 1 - 1e-6


def device_budget(brief: Brief, periods: int) -> dict[str, float]:
    return {
        "epsilon_per_period": _rounded_down(brief.local_epsilon / periods, periods),
        "lifetime_epsilon": brief.local_epsilon,
    }


def release_budget(brief: Brief, periods: int, delta: float, *, secure: bool) -> dict[str, float]:
    """Under secure aggregation, what one aggregator learns must also stay within the local ε."""
    cap = brief.release_epsilon
    if secure:
        price = ZcdpAccountant(Neighbours.REPLACE).rho(GaussianEvent(1))
        allowed = epsilon_of_rho(rho_of_epsilon(brief.local_epsilon, delta) / price, delta)
        cap = min(cap, _rounded_down(allowed, 1))
    each = epsilon_of_rho(_MARGIN * rho_of_epsilon(cap, delta) / periods, delta)
    return {
        "epsilon_per_period": cap if periods == 1 else _rounded_down(each, periods),
        "lifetime_epsilon": cap,
    }


def _rounded_down(epsilon: float, periods: int) -> float:
    """With digits enough that what is left over never pays for one period more."""
    digits = Context(prec=3 + len(str(periods)), rounding=ROUND_FLOOR)
    return float(digits.plus(Decimal(repr(epsilon))))
