"""The written guarantee in plain words. Every figure comes from the facts in `guarantee`."""

import math
from typing import Any

from hushbeat_core.times import DAY, describe_duration
from hushbeat_privacy.caps import describe_length
from hushbeat_privacy.traits.words import bias_words, leakage_words

_PARTIES = {
    "local_epsilon": "local",
    "aggregator_epsilon": "one aggregator's",
    "release_epsilon": "release",
}
_SHARING = " Each aggregator adds all of it. Reports are split with Prio3 and sealed with HPKE."


def format_epsilon(epsilon: float) -> str:
    """Rounded up, so that it never understates the loss."""
    step = 0.01 if epsilon < 100 else 1
    return f"{math.ceil(epsilon / step - 1e-6) * step:,.2f}".rstrip("0").rstrip(".")


def in_words(facts: dict[str, Any]) -> dict[str, str]:
    local, release = facts["local"], facts["release"]
    period = describe_duration(facts["period_seconds"])

    def listed(rows: list[dict[str, Any]], label: str) -> str:
        return "; ".join(f"{row[label]} {label}: {', '.join(_losses(row))}" for row in rows)

    methods = "; ".join(f"{name}: {method}" for name, method in facts["questions"].items())
    secure = "secure" in facts
    renewal = (
        f"{'Budgets' if secure else 'Both'} renew every {period}, and what spans two of them "
        "costs both."
    )
    words = {
        **(_secure_parties if secure else _local_parties)(facts, period),
        "totals": (
            f"{renewal} In total, {listed(facts['totals'], 'days')}."
            + _caps(local, release, facts["period_seconds"])
            + _cap_dates(facts.get("earliest_cap_dates", {}))
            + _clock(facts)
        ),
        "households": f"Per {period}, for a household of {listed(facts['households'], 'devices')}.",
        "method": (
            f"Reports per device per {period}: {local['reports_per_period']}, at random times "
            f"({methods}). Release noise: {release['noise']}, {release['mechanism']} mechanism, "
            f"ρ = {release['rho']:.4g}." + (_SHARING if secure else "")
        ),
    }
    if (cohorts := facts.get("cohorts")) and cohorts["cells"] > 1:
        words["cohorts"] = finer_cohorts(cohorts, secure=secure)
    if trait := facts.get("trait"):
        words |= {"trait": leakage_words(trait), "bias": bias_words(trait)}
    if models := facts.get("models"):
        words["models"] = _models(models)
    return words


def _models(models: list[dict[str, Any]]) -> str:
    words = (
        "A report on a model is a gradient, which depends on the model that the device holds, and "
        "so on earlier releases. The guarantees hold whatever that model is, even one made up by "
        "the operator: the device clips after it has used it."
    )
    for model in models:
        if seconds := model["look_back_seconds"]:
            words += (
                f" The question {model['question']} also reads the {describe_duration(seconds)} "
                f"before each window, so one reading can shape the reports of {model['periods']} "
                "periods, whose ε add up for it."
            )
        if length := model["forged_length"]:
            words += (
                f" The noise for {model['question']} is set by the length to which an honest "
                "device clips its vector. The aggregators can check only each coordinate's range, "
                f"so a forged report can move the sums up to {length:.1f} times as far. That can "
                "spoil the model, and costs no honest wearer any privacy."
            )
    return words


def _local_parties(facts: dict[str, Any], period: str) -> dict[str, str]:
    epsilon, release = facts["local"]["epsilon"], facts["release"]
    return {
        "local": (
            f"On the device: ε = {epsilon:g} per device per {period}. Readings are "
            "randomized before they leave it, which limits what anyone, the operator included, can "
            "learn about them or about whether it was worn. This does not hide its cohort, or "
            "whether, when and from where a report arrives."
            + _lasting(facts["attributes"], f"{epsilon:g}", period)
            + _baseline(facts.get("baseline"))
        ),
        "release": (
            f"{_readers(release, period)} It does not hold against readers of the report log, the "
            "metrics, or the store's files and system columns, or for forged reports."
        ),
    }


def _secure_parties(facts: dict[str, Any], period: str) -> dict[str, str]:
    one, both = (facts["secure"][key] for key in ("one_aggregator", "both_aggregators"))
    epsilon = format_epsilon(one["epsilon"])
    left = (
        "nothing protects a reading, as the device adds no noise"
        if both["epsilon"] is None
        else f"only the device's own noise protects a reading, at ε = {both['epsilon']:g} per "
        f"device per {period}"
    )
    return {
        "local": (
            "On the device: each report is split into two sealed shares. They go to two "
            "aggregators, the leader and the helper, who must not collude. If they do, or anyone "
            f"gets from each its secret key or its shares, {left}. The relay and readers of the "
            "report log see only a report's question, cohort and window, and when and from where "
            "it arrives. "
            "This cryptography has had no outside review, and is not constant-time."
        ),
        "aggregator": (
            f"At one aggregator: ε = {epsilon}, δ = {one['delta']:g} per device per {period}. Its "
            "shares look random, and the other's noise limits what it can learn about a device's "
            "readings or about whether it was worn, even if it drops, repeats or invents reports. "
            "This does not hide who took part: each aggregator sees every report's question, "
            "cohort, window and arrival, and so the exact counts."
            + _lasting(facts["attributes"], epsilon, period)
            + _baseline(facts["baseline"])
        ),
        "release": (
            f"{_readers(facts['release'], period)} Taking part is not hidden from the aggregators, "
            "or from readers of their logs, metrics, share stores, or any store's files and system "
            "columns. Forged reports are not covered."
        ),
    }


def _readers(release: dict[str, Any], period: str) -> str:
    return (
        f"In the releases: ε = {release['epsilon']:g}, δ = {release['delta']:g} per device per "
        f"{period}. Added noise limits what readers can learn about whether a device took part "
        f"at all; changing its reports costs ε = {format_epsilon(release['epsilon_if_changed'])}. "
        "This covers the values that exports, the API and the dashboard give."
    )


def _losses(row: dict[str, Any]) -> list[str]:
    return [
        f"{party} ε = {format_epsilon(row[key])}"
        for key, party in _PARTIES.items()
        if row.get(key) is not None
    ]


def finer_cohorts(cohorts: dict[str, Any], *, secure: bool) -> str:
    devices = cohorts["smallest_devices"]
    people = f"about {devices:,.0f} people" if devices >= 1.5 else "one person or nobody"
    by = f" ({' by '.join(cohorts['dimensions'])})" if cohorts["dimensions"] else ""
    return (
        f"Cohorts are public, and finer ones identify more. Every report names one of "
        f"{cohorts['cells']:,}{by} in the clear, and the smallest, {cohorts['smallest']}, is "
        f"expected to hold {people}. The fewer share a cohort, the easier it is for a reader of "
        "the log to tell whose a report is and to link it to others"
    ) + (
        ". That shows who took part and when, though not what they sent."
        if secure
        else ", and then only the device's own ε protects it."
    )


def _clock(facts: dict[str, Any]) -> str:
    if facts.get("clock") != "local" and not facts.get("origin"):
        return ""
    words = f" The unit of privacy is {facts['unit']}."
    if facts["origin"]:
        words += " Nothing is reported or spent for any time before that."
    if facts["clock"] == "local":
        words += (
            " Times in the releases are local too, even where they end in Z. A report names no "
            "zone, but the time at which it arrives hints at one. Travel and clock changes never "
            "make a device pay for a period twice, though going east brings the next one sooner."
        )
    return words


def _baseline(baseline: dict[str, Any] | None) -> str:
    if baseline is None:
        return ""
    days = describe_length(baseline["days"] * DAY)
    periods = f"{baseline['periods']:,} period{'s' * (baseline['periods'] != 1)}"
    return (
        f" A baseline reaches back {days}, so one day's readings can touch the reports of "
        f"{periods}. Those add up to {' and '.join(_losses(baseline))}; changing the readings "
        f"changes the reports, which costs release ε = "
        f"{format_epsilon(baseline['release_epsilon_if_changed'])}. For its baselines the device "
        f"keeps daily values of {', '.join(baseline['signals'])}, without noise. They never leave "
        "it and are erased when its wearer withdraws, but no guarantee covers its storage."
    )


def _cap_dates(dates: dict[str, str | None]) -> str:
    ends = [
        f"{what} on {date}"
        for key, what in (("local", "a device stops"), ("release", "releases end"))
        if (date := dates.get(key))
    ]
    return f" Starting at the origin with nothing spent, {' and '.join(ends)}." if ends else ""


def _lasting(attributes: list[str], epsilon: str, period: str) -> str:
    if not attributes:
        return ""
    return (
        f" An attribute ({', '.join(attributes)}) that is set with no time is a lasting one: it "
        f"can be reported again, and so costs ε = {epsilon} every {period}."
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
