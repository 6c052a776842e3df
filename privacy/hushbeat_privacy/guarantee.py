"""The written guarantee, derived from a lock: as data, and in plain words."""

import math
from typing import Any

from hushbeat_core.times import DAY, describe_duration
from hushbeat_privacy.caps import Spend as Spend
from hushbeat_privacy.caps import affordable_periods as affordable_periods
from hushbeat_privacy.caps import describe_length, device_periods
from hushbeat_privacy.design import Design

HORIZON_DAYS = (30, 90, 365)
HOUSEHOLD_SIZES = (2, 4)


def guarantee(design: Design) -> dict[str, Any]:
    """Everything that a reader needs to know about how a release was made."""
    plan, release_periods = design.plan, affordable_periods(design, Spend())

    def loss(spend: Spend) -> dict[str, float]:
        return {
            "local_epsilon": spend.local_epsilon,
            "release_epsilon": spend.release_epsilon(design),
        }

    def total(days: int) -> dict[str, float]:
        periods = -(-days * DAY // plan.time.period)
        released = periods if release_periods is None else min(periods, release_periods)
        local = Spend().capped_after(design, periods).local_epsilon
        return loss(Spend(local, Spend().capped_after(design, released).rho))

    def household(size: int) -> Spend:
        return Spend(size * plan.device.epsilon_per_period, size**2 * design.rho)

    facts: dict[str, Any] = {
        "plan": plan.name,
        "fingerprint": design.fingerprint,
        "unit": f"one device for one period of UTC ({describe_duration(plan.time.period)})",
        "period_seconds": plan.time.period,
        "local": {
            "epsilon": plan.device.epsilon_per_period,
            "reports_per_period": plan.device.reports_per_period,
            "mechanism": plan.device.mechanism,
            "lifetime_epsilon": plan.device.lifetime_epsilon,
            "lifetime_periods": device_periods(design, Spend()),
        },
        "release": {
            "epsilon": plan.release.epsilon_per_period,
            "delta": plan.release.delta,
            "rho": design.rho,
            "epsilon_if_changed": Spend(0, 4 * design.rho).release_epsilon(design),
            "mechanism": plan.release.mechanism,
            "noise": "discrete Gaussian",
            "lifetime_epsilon": plan.release.lifetime_epsilon,
            "lifetime_periods": release_periods,
        },
        "clipping_bpm": plan.heart_rate and list(plan.heart_rate.range_bpm),
        "questions": {q.title: q.method for q in design.questions},
        "attributes": sorted(
            {name for ask in plan.specs if (name := getattr(ask, "attribute", ""))}
        ),
        "totals": [{"days": days, **total(days)} for days in HORIZON_DAYS],
        "households": [{"devices": size, **loss(household(size))} for size in HOUSEHOLD_SIZES],
    }
    return {**facts, "words": _words(facts)}


def format_epsilon(epsilon: float) -> str:
    """Rounded up, so that it never understates the loss."""
    step = 0.01 if epsilon < 100 else 1
    return f"{math.ceil(epsilon / step - 1e-6) * step:,.2f}".rstrip("0").rstrip(".")


def _words(facts: dict[str, Any]) -> dict[str, str]:
    local, release = facts["local"], facts["release"]
    period = describe_duration(facts["period_seconds"])

    def listed(rows: list[dict[str, float]], label: str) -> str:
        return "; ".join(
            f"{row[label]} {label}: local ε = {format_epsilon(row['local_epsilon'])}, "
            f"release ε = {format_epsilon(row['release_epsilon'])}"
            for row in rows
        )

    changed = format_epsilon(release["epsilon_if_changed"])
    methods = "; ".join(f"{name}: {method}" for name, method in facts["questions"].items())
    return {
        "local": (
            f"On the device: ε = {local['epsilon']:g} per device per {period}. Readings are "
            "randomized before they leave it, which limits what anyone, the operator included, can "
            "learn about them or about whether it was worn. This does not hide its cohort, or "
            "whether, when and from where a report arrives."
            + _lasting(facts["attributes"], local["epsilon"], period)
        ),
        "release": (
            f"In the releases: ε = {release['epsilon']:g}, δ = {release['delta']:g} per device per "
            f"{period}. Added noise limits what readers can learn about whether a device took part "
            f"at all; changing its reports costs ε = {changed}"
            ". This covers the values that exports, the API and the dashboard give. It does not "
            "hold against readers of the report log, the metrics, or the store's files and system "
            "columns, or for forged reports."
        ),
        "totals": (
            f"Both renew every {period}, and what crosses a boundary costs two. "
            f"In total, {listed(facts['totals'], 'days')}."
            + _caps(local, release, facts["period_seconds"])
        ),
        "households": f"Per {period}, for a household of {listed(facts['households'], 'devices')}.",
        "method": (
            f"Reports per device per {period}: {local['reports_per_period']}, at random times "
            f"({methods}). Release noise: {release['noise']}, {release['mechanism']} mechanism, "
            f"ρ = {release['rho']:.4g}."
        ),
    }


def _lasting(attributes: list[str], epsilon: float, period: str) -> str:
    if not attributes:
        return ""
    return (
        f" An attribute ({', '.join(attributes)}) that is set with no time is a lasting one: it "
        f"can be reported again, and so costs ε = {epsilon:g} every {period}."
    )


def _caps(local: dict[str, Any], release: dict[str, Any], period_seconds: int) -> str:
    words = ""
    if local["lifetime_epsilon"]:
        words += (
            f" A device stops for good after reporting for "
            f"{describe_length(local['lifetime_periods'] * period_seconds)}, at its lifetime cap "
            f"of ε = {local['lifetime_epsilon']:g}; one that joins later stops later."
        )
    if release["lifetime_epsilon"]:
        words += (
            f" Releases end after {describe_length(release['lifetime_periods'] * period_seconds)}, "
            f"at their lifetime cap of ε = {release['lifetime_epsilon']:g} per device; that does "
            "not stop devices from reporting."
        )
    return words and f"{words} Spending under earlier plans counts towards a cap too."
