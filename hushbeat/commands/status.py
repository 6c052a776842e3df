"""`hushbeat status`."""

import json
from typing import Annotated, Any

import typer

from hushbeat.commands.options import AsJson, StoresArgument


def status(
    stores: StoresArgument,
    as_json: AsJson = False,
    max_overdue: Annotated[
        str | None,
        typer.Option(metavar="LENGTH", help="Exit 1 if a release is more overdue, as in 10m."),
    ] = None,
) -> None:
    """Show the newest window, missing windows and the budget spent."""
    from hushbeat import deployments
    from hushbeat_core.times import parse_duration

    limit = None if max_overdue is None else parse_duration(max_overdue)
    facts = deployments.status(stores)
    print(json.dumps(facts, indent=2) if as_json else _in_words(facts))
    if limit is not None and facts["overdue_seconds"] > limit:
        raise typer.Exit(1)


def _in_words(facts: dict[str, Any]) -> str:
    from hushbeat_privacy.guarantee_words import format_epsilon

    spent, newest = facts["budget_spent"], facts["newest_window_start"]
    job = "`hushbeat run`" + " or `hushbeat helper`" * facts.get("holds_shares", False)
    lines = [
        ("Plan", f"{facts['plan']} ({facts['fingerprint']})"),
        ("Since", facts["since"] or f"not started; run {job}"),
        ("Newest window", f"{newest} to {facts['newest_window_end']}" if newest else "none yet"),
    ]
    for number, plan in enumerate(facts.get("plans", ())):
        span = f"from {plan['since']}" + f" to {plan['stop']}" * bool(plan["stop"])
        row = f"{plan['plan']} ({plan['fingerprint']}) {span}"
        lines.insert(1 + number, ("" if number else "Chain", row))
    if facts["clock"] == "local":
        lines.insert(1, ("Clock", "each wearer's own; only the next release's time is in UTC"))
    if facts.get("holds_shares"):
        held = "one aggregator's shares. The fingerprint is the share lock's, not the plan's"
        lines.insert(1, ("Holds", held))
    if due := facts["next_deadline"]:
        lines.append(
            ("Next release", f"due at {due}" + (" (overdue)" * bool(facts["overdue_seconds"])))
        )
    if silent := facts["device_cap_at"]:
        lines.append(
            ("Devices stop", f"from {silent}, at their cap; later for those that joined later")
        )
    if stop := facts["stop"]:
        reason = (
            "at their cap" if stop == facts["release_cap_at"] else "when a successor takes over"
        )
        lines.append(("Releases end", f"{stop}, {reason}"))
    lines.append(("Missing windows", f"{facts['missing_windows']:,}"))
    lines += [
        ("", f"{gap['start']} to {gap['end']}, revision {gap['revision']} ({gap['reason']})")
        for gap in facts["gaps"]
    ]
    lines += [
        ("Periods begun", f"{spent['periods']:,}"),
        *_spent_on_operators(spent),
        *(("", sentence) for sentence in spent.get("uncounted", ())),
        (
            "Spent in releases",
            f"ε = {format_epsilon(spent['release_epsilon'])}, δ = {spent['delta']:g} per device"
            + _of_cap(spent["release_lifetime_epsilon"]),
        ),
    ]
    if (
        spent["release_lifetime_epsilon"]
        and spent["release_epsilon_charged"] > spent["release_epsilon"]
    ):
        charged = format_epsilon(spent["release_epsilon_charged"])
        lines.append(("", f"the cap counts every period, which makes ε = {charged}"))
    lines += [("" if n else "Notes", note) for n, note in enumerate(facts.get("notes", ()))]
    return "\n".join(f"{label:<19}{text}" for label, text in lines)


def _spent_on_operators(spent: dict[str, Any]) -> list[tuple[str, str]]:
    from hushbeat_privacy.guarantee_words import format_epsilon

    local = "no bound: devices add no noise, so the two must not collude"
    if spent["local_epsilon"] is not None:
        local = f"at most ε = {format_epsilon(spent['local_epsilon'])} per device"
        local += _of_cap(spent["device_lifetime_epsilon"])
    if "aggregator_epsilon" not in spent:
        return [("Spent locally", local)]
    one = f"ε = {format_epsilon(spent['aggregator_epsilon'])}, δ = {spent['delta']:g} per device"
    return [("Both aggregators", local), ("One aggregator", f"{one}, for a change of readings")]


def _of_cap(cap: float | None) -> str:
    return f", of a lifetime cap of {cap:g}" if cap else ""
