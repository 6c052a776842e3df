"""When the plan's lifetime caps end the data, and how they bound what a device spends.

The two caps work differently. Each device keeps its own cap in its ledger, so that cap bounds its
local ε and also the number of periods in whose releases it appears, and one that joins later falls
silent later. The release cap ends the store for everyone. The store cannot tell devices apart, so
it charges every period against that cap; and devices do not know of it, so it bounds no local ε.
"""

from dataclasses import replace
from fractions import Fraction

from hushbeat_core.times import DAY, describe_duration, format_time
from hushbeat_privacy.accounting import exceeds_cap
from hushbeat_privacy.clock import Time
from hushbeat_privacy.design import Design
from hushbeat_privacy.events import LocalEvent
from hushbeat_privacy.spend import Spend

SHORT_SECONDS = 30 * DAY
_LAST_DATE = 2**33  # in 2242


def charged(design: Design, inherited: Spend, periods: int) -> Spend:
    """With every one of those periods counted, as the store counts them against its cap."""
    return inherited.then(Spend.of_period(design).repeated(periods))


def most_spent(design: Design, inherited: Spend, periods: int) -> Spend:
    """The most that any device has lost after those periods, if it stops at the plan's cap."""
    cap, most = design.plan.device.lifetime_epsilon, device_periods(design, Spend())
    if cap is None or most is None:
        return charged(design, inherited, periods)
    # The worst device may have joined late, with less spent before and more periods left.
    spend = charged(design, inherited, min(periods, most))
    ceiling = max(cap, inherited.local_epsilon)
    return spend if spend.local_epsilon <= ceiling else replace(spend, reports=LocalEvent(ceiling))


def handed_over(design: Design, inherited: Spend, periods: int) -> Spend:
    """The totals that the next plan inherits, each counted as its own cap counts it."""
    return Spend.of_totals(
        most_spent(design, inherited, periods).local_epsilon,
        charged(design, inherited, periods).rho,
    )


def device_periods(design: Design, inherited: Spend) -> int | None:
    """How many periods a device that has spent `inherited` can pay for, if the plan caps it."""
    budget = design.plan.device
    if budget.lifetime_epsilon is None:
        return None
    spent = Fraction(inherited.local_epsilon)
    price = Fraction(Spend.of_period(design).local_epsilon)
    periods = max(0, (Fraction(budget.lifetime_epsilon) - spent) // price)
    return periods + (not exceeds_cap(spent + (periods + 1) * price, budget.lifetime_epsilon))


def affordable_periods(design: Design, inherited: Spend) -> int | None:
    """How many periods fit under the plan's lifetime cap on releases, if it has one."""
    cap = design.plan.release.lifetime_epsilon
    if cap is None:
        return None
    fits, exceeds = 0, 2**32
    while exceeds - fits > 1:
        middle = (fits + exceeds) // 2
        if charged(design, inherited, middle).release_epsilon(design) <= cap:
            fits = middle
        else:
            exceeds = middle
    return fits


def earliest_end(time: Time, periods: int | None) -> str | None:
    """When so many periods from the plan's origin end, on its clock. None without an origin."""
    if periods is None or not time.origin or time.origin + periods * time.period > _LAST_DATE:
        return None
    return describe_date(time.origin + periods * time.period)


def describe_date(seconds: int) -> str:
    """As in `2026-01-05`, or `2026-01-05 04:00:00`. It names no zone."""
    return format_time(seconds).removesuffix("Z").removesuffix("T00:00:00").replace("T", " ")


def describe_length(seconds: int) -> str:
    """As in `1 day` or `90 minutes`."""
    words = describe_duration(seconds)
    return words if " " in words else f"1 {words}"


def cap_warnings(design: Design, inherited: Spend) -> list[str]:
    """One for each cap that ends the data in under 30 days."""
    plan, warnings = design.plan, []
    period = plan.time.period
    earlier = ", counting what earlier plans spent" if inherited.rho else ""
    periods = device_periods(design, inherited)
    if periods is not None and periods * period < SHORT_SECONDS:
        when = f"after {describe_length(periods * period)}" if periods else "from the start"
        warnings.append(
            f"device.lifetime_epsilon = {plan.device.lifetime_epsilon:g} "
            f"{'can silence' if earlier else 'silences'} a device {when}{earlier}. From then on "
            "only devices that joined later report, and the errors to expect no longer hold. For "
            "longer, raise the cap, lower device.epsilon_per_period or lengthen time.period."
        )
    periods = affordable_periods(design, inherited)
    if periods is not None and periods * period < SHORT_SECONDS:
        warnings.append(
            f"release.lifetime_epsilon = {plan.release.lifetime_epsilon:g} ends the releases for "
            f"good after {describe_length(periods * period)}{earlier}. For longer, raise the cap, "
            "lower release.epsilon_per_period or lengthen time.period."
        )
    return warnings
