"""The written guarantee, derived from a lock: as data, and in plain words."""

import math
from dataclasses import dataclass
from typing import Any

from hushbeat_privacy.accounting import epsilon_of_rho
from hushbeat_privacy.lock import Lock
from hushbeat_privacy.times import DAY, describe_duration

HORIZON_DAYS = (30, 90, 365)
HOUSEHOLD_SIZES = (2, 4)


@dataclass(frozen=True)
class Spend:
    """The most that any one device has lost."""

    local_epsilon: float = 0.0
    rho: float = 0.0

    def after(self, lock: Lock, periods: int) -> "Spend":
        local = periods * lock.plan.device.epsilon_per_period
        return Spend(self.local_epsilon + local, self.rho + periods * lock.rho)

    def release_epsilon(self, lock: Lock) -> float:
        return epsilon_of_rho(self.rho, lock.plan.release.delta)


def affordable_periods(lock: Lock, inherited: Spend) -> int | None:
    """How many periods fit under the plan's lifetime cap on releases, if it has one."""
    cap = lock.plan.release.lifetime_epsilon
    if cap is None:
        return None
    fits, exceeds = 0, 2**32
    while exceeds - fits > 1:
        middle = (fits + exceeds) // 2
        if inherited.after(lock, middle).release_epsilon(lock) <= cap:
            fits = middle
        else:
            exceeds = middle
    return fits


def guarantee(lock: Lock) -> dict[str, Any]:
    """Everything that a reader needs to know about how a release was made."""
    plan = lock.plan

    def loss(spend: Spend) -> dict[str, float]:
        return {
            "local_epsilon": spend.local_epsilon,
            "release_epsilon": spend.release_epsilon(lock),
        }

    def household(size: int) -> Spend:
        return Spend(size * plan.device.epsilon_per_period, size**2 * lock.rho)

    facts: dict[str, Any] = {
        "plan": plan.name,
        "fingerprint": lock.fingerprint,
        "unit": f"one device for one period of UTC ({describe_duration(plan.time.period)})",
        "period_seconds": plan.time.period,
        "local": {
            "epsilon": plan.device.epsilon_per_period,
            "reports_per_period": plan.device.reports_per_period,
            "mechanism": plan.device.mechanism,
            "lifetime_epsilon": plan.device.lifetime_epsilon,
        },
        "release": {
            "epsilon": plan.release.epsilon_per_period,
            "delta": plan.release.delta,
            "rho": lock.rho,
            "epsilon_if_changed": Spend(0, 4 * lock.rho).release_epsilon(lock),
            "mechanism": plan.release.mechanism,
            "noise": "discrete Gaussian",
            "lifetime_epsilon": plan.release.lifetime_epsilon,
        },
        "clipping_bpm": list(plan.heart_rate.range_bpm),
        "questions": {q.name or "heart rate": q.method for q in lock.questions},
        "totals": [
            {"days": days, **loss(Spend().after(lock, -(-days * DAY // plan.time.period)))}
            for days in HORIZON_DAYS
        ],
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

    caps = [
        f"{what} once ε = {part['lifetime_epsilon']:g} is spent"
        for what, part in (("a device stops reporting", local), ("releases stop", release))
        if part["lifetime_epsilon"]
    ]
    changed = format_epsilon(release["epsilon_if_changed"])
    methods = "; ".join(f"{name}: {method}" for name, method in facts["questions"].items())
    return {
        "local": (
            f"On the device: ε = {local['epsilon']:g} per device per {period}. Readings are "
            "randomized before they leave it, which limits what anyone, the operator included, can "
            "learn about them or about whether it was worn. This does not hide its cohort, or "
            "whether, when and from where a report arrives."
        ),
        "release": (
            f"In the releases: ε = {release['epsilon']:g}, δ = {release['delta']:g} per device per "
            f"{period}. Added noise limits what readers can learn about whether a device took part "
            f"at all; changing its reports costs ε = {changed}"
            ". This does not hold against readers of the report log, or for forged reports."
        ),
        "totals": (
            f"Both renew every {period}, and what crosses a boundary costs two. "
            f"In total, {listed(facts['totals'], 'days')}."
            + (f" For life, {' and '.join(caps)}." if caps else "")
        ),
        "households": f"Per {period}, for a household of {listed(facts['households'], 'devices')}.",
        "method": (
            f"Reports per device per {period}: {local['reports_per_period']}, at random times "
            f"({methods}). Release noise: {release['noise']}, {release['mechanism']} mechanism, "
            f"ρ = {release['rho']:.4g}."
        ),
    }
