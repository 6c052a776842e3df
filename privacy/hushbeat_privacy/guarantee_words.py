"""The written guarantee in plain words. Every figure comes from the facts in `guarantee`."""

import math
from typing import Any

from hushbeat_core.times import describe_duration
from hushbeat_privacy.caps import describe_length


def format_epsilon(epsilon: float) -> str:
    """Rounded up, so that it never understates the loss."""
    step = 0.01 if epsilon < 100 else 1
    return f"{math.ceil(epsilon / step - 1e-6) * step:,.2f}".rstrip("0").rstrip(".")


def in_words(facts: dict[str, Any]) -> dict[str, str]:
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
            f"Both renew every {period}, and what spans two of them costs both. "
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
