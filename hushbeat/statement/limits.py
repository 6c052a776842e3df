"""The statement's account of caps, retention, withdrawal, and what is not protected."""

from collections.abc import Iterator
from typing import Any

from hushbeat.statement.facts import StudyFacts
from hushbeat.statement.markup import Point, paragraph, points, section
from hushbeat.statement.wording import counted, days, is_weak
from hushbeat_core.times import describe_duration
from hushbeat_privacy.caps import describe_length, earliest_end
from hushbeat_privacy.guarantee import cohort_facts, guarantee
from hushbeat_privacy.traits.words import amount


def caps(facts: StudyFacts) -> str:
    plan, time = facts.plan, facts.plan.time
    if facts.device_cap:
        device = (
            "Each device keeps its own account, and stops for good after at most "
            f"{describe_length(facts.device_cap * time.period)} of taking part, at its cap of "
            f"ε = {plan.device.lifetime_epsilon:g}. Someone who joins part-way through a period is "
            "charged for all of it, so a late start never costs more."
        )
    else:
        device = (
            "The plan sets no cap on a device. It goes on sending reports until the study's app "
            "stops it" + (", and its ε grows with each period." if facts.local else ".")
        )
    if facts.release_cap:
        end = earliest_end(time, facts.release_cap)
        results = (
            f"No results are made beyond {describe_length(facts.release_cap * time.period)}. "
            f"That is the cap of ε = {plan.release.lifetime_epsilon:g} for readers"
            + (", and each organisation enforces it." if plan.secure else ".")
            + (f" If the study starts on time, they end on {end}." if end else "")
        )
    else:
        results = "The plan sets no cap on results. They go on until the operator stops them" + (
            "." if facts.device_cap else ", and ε for readers grows with each period."
        )
    return section("When it stops", points([("Reports.", device), ("Results.", results)]))


def _baseline_days(facts: StudyFacts) -> int:
    measurements = [one for question in facts.lock.questions for one in question.measurements]
    return max((one.baseline_days for one in measurements), default=0)


def retention(facts: StudyFacts) -> str:
    baseline, back = _baseline_days(facts), max(one.look_back for one in facts.lock.questions)
    predicting = f". Those of the last {describe_duration(back)} stay even after the study"
    device = (
        "True readings stay until no report needs them"
        + (f", and one value a day for {baseline} days more, as a baseline" if baseline else "")
        + (f"{predicting}, for the model's predictions" if back else "")
        + ". No noise protects them there, only the device's own security."
    )
    servers = (
        f"Reports{' and their halves' if facts.plan.secure else ''} must be kept for "
        f"{days(facts.plan.time.keep_seconds)}, so that a failure can be repaired. With the "
        f"usual server (Kafka) and settings they are deleted after about "
        f"{days(facts.usual_retention)}; kept as files, they stay until someone deletes them. "
        "Deletion is the study team's duty: the plan cannot enforce it."
    )
    return section(
        "How long data is kept",
        points(
            [
                ("On the device.", device),
                ("On the servers.", servers),
                ("Results", "are kept indefinitely, and may be published."),
            ]
        ),
    )


def withdrawal() -> str:
    return section(
        "Withdrawal",
        paragraph(
            "When a participant withdraws in the study's app, the device stops at once, and "
            "erases the readings and unsent reports that it holds for the study. Reports already "
            "sent carry no identity, so the study cannot look them up to show, correct or erase "
            "them. They are deleted with the rest, as above, and their part in the results remains."
        ),
    )


def not_protected(facts: StudyFacts) -> str:
    return section("What is not protected", points(_weaknesses(facts)))


def _hidden_trait(trait: dict[str, Any]) -> Iterator[Point]:
    share, effect = trait["if_share_shifts"], trait["if_effect_shifts"]
    trained, part = trait["trained_on"], trait["leakage_bits"] / trait["trait_bits"]
    yield (
        "The hidden trait, beyond one report.",
        f"The noise was tuned on {trained['people']:,} {trained['source']}, whose data must be "
        f"public, to hide who has {trait['trait']}. Among them one report gives away {part:.1%} "
        f"of the information in that trait ({trait['leakage_bits']:.2g} bits). That is an average "
        "and no guarantee: it grows with each report, and with what else an observer knows. Only "
        "ε holds for everyone.",
    )
    yield (
        "Bias from hiding it.",
        f"The mean is right only while {trait['share']:.0%} have the trait, in each group and at "
        f"each time of day. At {share['share']:.0%} it is off by "
        f"{amount(trait, share['bias'], '+')}. If the trait's effect moves from "
        f"{amount(trait, trait['effect'])} to {amount(trait, effect['effect'])}, it is off by "
        f"{amount(trait, effect['bias'], '+')}, and a report gives away about "
        f"{effect['leakage_bits']:.2g} bits.",
    )


def _weaknesses(facts: StudyFacts) -> Iterator[Point]:
    plan, cohorts = facts.plan, cohort_facts(facts.plan)
    smallest = max(1, round(cohorts["smallest_devices"]))
    yield (
        "Taking part, and the group.",
        "Network addresses and times of arrival can show who sends reports, so treat reports as "
        "personal data."
        + (
            " They then show the sender's group too. The smallest group is expected to hold "
            f"about {counted(smallest, 'participant')}."
        )
        * (cohorts["cells"] > 1)
        + " Times of arrival also hint at a time zone." * (plan.time.clock == "local"),
    )
    if plan.secure:
        yield (
            "Collusion.",
            "The two organisations must be independent, and guard their keys. Software cannot "
            "check that. Both keys together also open any old reports that were kept.",
        )
    elif is_weak(facts.local):
        yield (
            "Linked reports.",
            "Someone who ties a participant's reports together may learn roughly what their "
            "readings are. The receiving server must therefore keep no record of senders.",
        )
    if _baseline_days(facts):
        yield (
            "Days before joining.",
            f"An answer is set against the {_baseline_days(facts)} days before it, so readings "
            "from before a participant joined can count, under the same limits.",
        )
    promised = guarantee(facts.lock)
    for model in promised.get("models", ()):
        if seconds := model["look_back_seconds"]:
            yield (
                "Readings that count twice.",
                f"An answer about the model {model['question']} also draws on the "
                f"{describe_duration(seconds)} before its window, so one reading can shape the "
                f"reports of {model['periods']} periods. The limits for the whole time cover that.",
            )
    if "trait" in promised:
        yield from _hidden_trait(promised["trait"])
    yield (
        "Facts about groups.",
        "A finding about a group says something about each of its members. That is the study's "
        "purpose, and would be much the same without any one of them.",
    )
    yield (
        "Access to the servers.",
        "The limits for readers cover exported results and the dashboard. They do not cover "
        "anyone who has the database, its backups, the reports or the servers' own statistics.",
    )
    yield (
        "More than one device or study.",
        "The figures are for one device under this plan. A second device, an earlier plan, or "
        "restoring a device from a backup adds to them.",
    )
    yield (
        "Other software.",
        "The guarantees assume that the app and the servers run Hushbeat as it is. They say "
        "nothing of what the device's maker or the study collects in other ways.",
    )
    yield (
        "Errors and forgery.",
        "Forged reports could distort the results. Hushbeat has had no outside security review, "
        "and is not a medical device.",
    )
