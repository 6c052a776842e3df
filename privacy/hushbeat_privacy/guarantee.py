"""The facts of the written guarantee, each derived from what a period of the plan spends."""

from typing import Any

from hushbeat_core.times import DAY, describe_duration
from hushbeat_privacy.caps import affordable_periods, device_periods, most_spent
from hushbeat_privacy.design import Design
from hushbeat_privacy.events import Neighbours
from hushbeat_privacy.guarantee_words import in_words
from hushbeat_privacy.signals import HEART_RATE
from hushbeat_privacy.spend import Spend

HORIZON_DAYS = (30, 90, 365)
HOUSEHOLD_SIZES = (2, 4)


def guarantee(design: Design) -> dict[str, Any]:
    """Everything that a reader needs to know about how a release was made: facts and words."""
    facts = _facts(design)
    return {**facts, "words": in_words(facts)}


def _facts(design: Design) -> dict[str, Any]:
    plan, period = design.plan, Spend.of_period(design)
    clipping = plan.ranges.get(HEART_RATE.name)
    return {
        "plan": plan.name,
        "fingerprint": design.fingerprint,
        "unit": f"one device for one period of UTC ({describe_duration(plan.time.period)})",
        "period_seconds": plan.time.period,
        "local": {
            "epsilon": period.local_epsilon,
            "reports_per_period": plan.device.reports_per_period,
            "mechanism": plan.device.mechanism,
            "lifetime_epsilon": plan.device.lifetime_epsilon,
            "lifetime_periods": device_periods(design, Spend()),
        },
        "release": {
            # The plan's round figure. `Design.check_release` holds the period's own ε below it.
            "epsilon": plan.release.epsilon_per_period,
            "delta": plan.release.delta,
            "rho": period.rho,
            "epsilon_if_changed": period.release_epsilon(design, Neighbours.REPLACE),
            "mechanism": plan.release.mechanism,
            "noise": "discrete Gaussian",
            "lifetime_epsilon": plan.release.lifetime_epsilon,
            "lifetime_periods": affordable_periods(design, Spend()),
        },
        "clipping_bpm": clipping and list(clipping),
        "questions": {q.title: q.method for q in design.questions},
        "attributes": sorted({name for q in design.questions for name in q.attributes}),
        "totals": [{"days": days, **_loss(design, _total(design, days))} for days in HORIZON_DAYS],
        "households": [
            {"devices": size, **_loss(design, period.for_group(size))} for size in HOUSEHOLD_SIZES
        ],
    }


def _total(design: Design, days: int) -> Spend:
    """Over the plan's first days. Devices go on reporting after the release cap is spent."""
    periods, most = -(-days * DAY // design.plan.time.period), affordable_periods(design, Spend())
    released = periods if most is None else min(periods, most)
    return Spend(
        reports=most_spent(design, Spend(), periods).reports,
        releases=most_spent(design, Spend(), released).releases,
    )


def _loss(design: Design, spend: Spend) -> dict[str, float]:
    return {"local_epsilon": spend.local_epsilon, "release_epsilon": spend.release_epsilon(design)}
