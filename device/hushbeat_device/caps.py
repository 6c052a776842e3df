"""What a period of a plan costs a device, and the app's caps on that."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from numbers import Real

from hushbeat_core.errors import UserError
from hushbeat_core.times import DAY
from hushbeat_privacy.accounting import epsilon_of_rho, exceeds_cap, rho_of_epsilon
from hushbeat_privacy.design import Design
from hushbeat_privacy.plan import Plan

_SECURE_RELEASE_EPSILON_PER_DAY = 2.0
_ROUNDING = 1e-9  # of a day's sum
_rho_of_cap = lru_cache(maxsize=8)(rho_of_epsilon)  # it is asked at every tick


@dataclass(frozen=True)
class Cost:
    """In the ledger's two accounts."""

    epsilon: float  # local; 0 for a secure plan with no table underneath
    rho: float  # of the releases

    @classmethod
    def of_period(cls, design: Design) -> "Cost":
        """Refuses a lock that understates what protects the wearer.

        Under secure aggregation each side adds the noise of the very lock that the seals bind, so
        its scales give ρ. A lone aggregator could skip its noise whatever the scales say: there the
        tables protect, and ρ is the lock's own figure.
        """
        design.check_local()
        epsilon = design.plan.device.epsilon_per_period or 0.0
        if not design.plan.secure:
            return cls(epsilon, design.rho)
        design.check_release()
        return cls(epsilon, math.nextafter(float(design.release_cost()), math.inf))


@dataclass(frozen=True)
class Caps:
    """`Device`'s arguments of the same names."""

    max_epsilon_per_day: float
    lifetime_epsilon: float | None
    max_release_epsilon_per_day: float | None
    lifetime_release_epsilon: float | None
    release_delta: float
    require_local_noise: bool

    def __post_init__(self) -> None:
        for name in ("max_release_epsilon_per_day", "lifetime_release_epsilon"):
            cap = getattr(self, name)
            if cap is not None and not (isinstance(cap, Real) and float(cap) >= 0):
                raise UserError(f"`{name}` is no ε. Give a number, 0 or more.")
        if not (isinstance(self.release_delta, Real) and 1e-30 <= self.release_delta <= 0.01):
            raise UserError("`release_delta` is out of range. Give 1e-30 to 0.01, such as 1e-8.")

    def require(self, plan: Plan, cost: Cost) -> None:
        """Refuse a plan that costs too much in a day, or that would slip past a lifetime cap."""
        periods = math.ceil(DAY / plan.time.period)
        if not periods * cost.epsilon <= self.max_epsilon_per_day:
            raise UserError(
                f"The plan costs ε = {periods * cost.epsilon:g} per day, above this device's cap "
                f"of {self.max_epsilon_per_day:g}. Refuse the plan, or raise `max_epsilon_per_day`."
            )
        if exceeds_cap(periods * cost.rho, self._rho(cap := self._daily_release_cap(plan))):
            raise UserError(
                f"The plan's releases cost ε = {self.release_epsilon(periods * cost.rho):g} per "
                f"day at δ = {self.release_delta:g}, above this device's cap of {cap:g}. Refuse "
                "the plan, or raise `max_release_epsilon_per_day`."
            )
        if self.require_local_noise and not cost.epsilon:
            raise UserError(
                "The plan adds no noise on the device, so two aggregators who collude would read "
                "its reports. Refuse the plan, or leave out `require_local_noise`."
            )
        only_local = self.lifetime_epsilon is not None and self.lifetime_release_epsilon is None
        if only_local and not cost.epsilon:
            raise UserError(
                "`lifetime_epsilon` caps the local ε, and this plan has none, so the device would "
                "never stop. Refuse the plan, or give `lifetime_release_epsilon` too."
            )

    def room_in_a_day(self, plan: Plan, cost: Cost) -> Cost:
        """What the 24 hours before a payment may have cost."""
        return Cost(
            self.max_epsilon_per_day * (1 + _ROUNDING) - cost.epsilon,
            self._rho(self._daily_release_cap(plan)) * (1 + _ROUNDING) - cost.rho,
        )

    def allow_for_life(self, plan: Plan, epsilon: Fraction, rho: Fraction) -> bool:
        return not (
            exceeds_cap(epsilon, self.lifetime_epsilon)
            or exceeds_cap(epsilon, plan.device.lifetime_epsilon)
            or exceeds_cap(rho, self._rho(self.lifetime_release_epsilon))
        )

    def release_epsilon(self, rho: float) -> float:
        return epsilon_of_rho(rho, self.release_delta)

    def _daily_release_cap(self, plan: Plan) -> float | None:
        if self.max_release_epsilon_per_day is None and plan.secure:
            return _SECURE_RELEASE_EPSILON_PER_DAY
        return self.max_release_epsilon_per_day

    def _rho(self, cap: float | None) -> float:
        return math.inf if cap is None else _rho_of_cap(float(cap), self.release_delta)
