"""The whole statement: which plan it describes, its sections, and words for a consent form."""

from collections.abc import Iterator

from hushbeat.statement import limits, protection
from hushbeat.statement.facts import StudyFacts
from hushbeat.statement.markup import page, paragraph, section, table
from hushbeat.statement.wording import EVEN, belief, counted, is_weak
from hushbeat_privacy.caps import describe_date, describe_length
from hushbeat_privacy.secure.stand_ins import has_stand_in


def statement_page(facts: StudyFacts, subject: str, *, locked: bool) -> str:
    """`subject` names the plan in a phrase, such as `the plan in study.toml`."""
    return page(
        f"Privacy statement: {facts.plan.name}",
        paragraph(_scope(facts, subject)),
        *(paragraph(text, "draft") for text in _cautions(facts, locked)),
        protection.summary(facts),
        protection.what_leaves(facts),
        protection.who_sees_what(facts),
        protection.guarantees(facts),
        limits.caps(facts),
        limits.retention(facts),
        limits.withdrawal(),
        limits.not_protected(facts),
        section("Words for a consent form", paragraph(_consent(facts), "quotation"), kind="whole"),
        _blanks(facts),
    )


def _scope(facts: StudyFacts, subject: str) -> str:
    origin = facts.plan.time.origin
    return (
        f"For an ethics board or a data-protection officer. This describes {subject}, over "
        f"{describe_length(facts.seconds)}{f' from {describe_date(origin)}' if origin else ''}. "
        "Hushbeat, the software that collects the data, worked out every figure from the settings "
        f"that the devices get. Their fingerprint is {facts.lock.fingerprint}; any change to them "
        "changes it. This is a technical description, not legal advice."
    )


def _cautions(facts: StudyFacts, locked: bool) -> Iterator[str]:
    if has_stand_in(facts.plan.secure):
        yield "Draft: the plan lacks the two organisations' keys. Ask for a final statement."
    elif not locked:
        yield "Draft: the plan's settings are not fixed yet. Ask for a final statement."
    if facts.open_ended:
        yield (
            "The plan sets no end, and none was given. The figures are for the first "
            f"{describe_length(facts.seconds)}, and protection weakens for as long as it runs."
        )
    elif facts.outlasts_figures:
        yield (
            f"The plan does not itself stop after {describe_length(facts.seconds)}. The figures "
            "hold only if the study's app stops every device by then."
        )


def _consent(facts: StudyFacts) -> str:
    if facts.plan.secure:
        how = (
            "Each report is split into two encrypted halves, for two separate organisations. "
            "Neither can read it alone. If they worked together, or both their keys were stolen, "
            + (
                "your reports could be read, though with random noise in them."
                if facts.local
                else "your reports could be read."
            )
        )
    else:
        how = "Your device adds random noise to each report before sending it. " + (
            "Even so, someone who collected your reports and knew that they were yours might "
            "learn roughly what your readings are."
            if is_weak(facts.local)
            else "That limits what anyone, including us, can learn about your readings."
        )
    sure = belief(EVEN, facts.taking_part)
    results = (
        "Over the whole study, that does not guarantee that they hide your part in them."
        if is_weak(facts.taking_part)
        else "Someone who reads them, and had thought it 50% likely that you took part, could "
        f"become at most {sure} sure."
    )
    over = "In every" if facts.open_ended else "Over"
    group = ", and in which group" * (len(facts.plan.cohorts) > 1)
    return (
        f"{over} {describe_length(facts.seconds)}, your device will send us up to "
        f"{counted(facts.reports, 'short report')} about your {protection.measures(facts)}. They "
        f"do not carry your name. {how} We may be able to tell that you take part{group}. We "
        f"publish only results for groups, with random noise added. {results} You can stop at any "
        "time. Your device then erases what it holds for this study. We cannot find or remove "
        "reports that it has already sent, and they remain part of the results."
    )


def _blanks(facts: StudyFacts) -> str:
    runners = (
        ["The first organisation (the leader)", "The second organisation (the helper)"]
        if facts.plan.secure
        else ["The operator"]
    )
    questions = [*runners, "When reports and backups are deleted", "Contact for participants"]
    return section(
        "For the study team to complete",
        table((), [(question, "") for question in questions], "blanks"),
        kind="whole",
    )
