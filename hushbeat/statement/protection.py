"""The statement's account of how participants are protected, and how strongly."""

from collections.abc import Iterator

from hushbeat.statement.facts import Bound, StudyFacts
from hushbeat.statement.markup import Point, paragraph, points, section, table
from hushbeat.statement.wording import EVEN, SLIGHT, belief, counted, is_weak, listed, one_in
from hushbeat_core.times import describe_duration
from hushbeat_privacy.caps import describe_length
from hushbeat_privacy.guarantee_words import format_epsilon

_ROOM_FOR_QUESTIONS = 700  # characters
_NO_READING = "Having no reading is an answer too."


def measures(facts: StudyFacts) -> str:
    """The signals and attributes that the plan asks about."""
    questions = facts.lock.questions
    names = [name for q in questions for name in (*(s.title for s in q.signals), *q.attributes)]
    return listed(list(dict.fromkeys(names)))


def summary(facts: StudyFacts) -> str:
    plan = facts.plan
    about = (
        f"About {plan.expected_devices:,} people wear a device. The study learns statistics of "
        f"their {measures(facts)}, for whole groups. A device sends no name, only short "
        f"reports: at most {facts.reports:,} in {describe_length(facts.seconds)}."
    )
    readers = (
        "Random noise is added to every result. A reader who thought it 50% likely that someone "
        f"took part could become at most {belief(EVEN, facts.taking_part)} sure."
        + _if_weak(facts.taking_part)
    )
    return section(
        "In brief",
        paragraph(about),
        points([*_against_operators(facts), ("Protection from readers of the results.", readers)]),
        paragraph(
            "A participant can stop at any time, but reports already sent cannot be taken back. "
            "Whoever runs the study's servers may be able to tell who takes part."
        ),
        kind="summary",
    )


def _against_operators(facts: StudyFacts) -> Iterator[Point]:
    if facts.plan.secure:
        together = (
            f"only the device's own noise is left: at most {belief(EVEN, facts.local)}."
            if facts.local
            else "they can read every report."
        )
        yield (
            "Protection from the two organisations that run the study.",
            "Each gets one encrypted half of every report, which alone means nothing. Either "
            "one, starting from an even guess about someone's readings, could become at most "
            f"{belief(EVEN, facts.readings)} sure.{_if_weak(facts.readings)} If the two work "
            f"together, {together}",
        )
    elif facts.local:
        yield (
            "Protection from the operator, who runs the study's servers.",
            "The device adds random noise to each report before sending it. An operator who tied "
            "all of someone's reports to them, starting from an even guess about their readings, "
            f"could become at most {belief(EVEN, facts.local)} sure.{_if_weak(facts.local)}",
        )


def _if_weak(bound: Bound) -> str:
    if belief(SLIGHT, bound) == "100%":
        return " Over this length of time, that is no meaningful guarantee."
    return " That is a weak limit." if is_weak(bound) else ""


def what_leaves(facts: StudyFacts) -> str:
    plan, time = facts.plan, facts.plan.time
    count = plan.device.reports_per_period
    picked = f"about {'a window' if count == 1 else 'windows'} that it picks at random"
    which = "one about each window" if count == time.windows else picked
    sends = f"a device sends {counted(count, 'report')}{f', {which}' * (time.windows > 1)}"
    schedule = (
        f"Time is cut into windows of {describe_length(time.window)}. In each period of "
        f"{describe_length(time.period)} {sends}, whether or not it was worn. A report holds:"
    )
    hidden = [
        "The device adds random noise, so that any answer it sends could have come from any "
        "participant, though answers near the truth are the likeliest."
    ] * bool(facts.local) + [
        "The device splits it into two halves, and encrypts one for each organisation."
    ] * bool(plan.secure)
    groups = (
        f"The participant's group ({listed(plan.cohorts, word='or')}), the"
        if plan.cohorts[1:]
        else "The"
    )
    labels = (
        f"{groups} window, which question was answered, and a random number that is new in "
        "every report. There is no name, account or device number."
    )
    return section(
        "What leaves the device",
        paragraph(schedule),
        points(
            [
                ("One answer, disguised.", " ".join([_questions(facts), _NO_READING, *hidden])),
                ("Labels, not disguised.", labels),
            ]
        ),
    )


def _questions(facts: StudyFacts) -> str:
    questions = facts.lock.questions
    subjects = [
        (one.subject if one.name else f"{one.title}: {one.subject}").replace(
            "clipped to", "limited to"
        )
        for one in questions
    ]
    if len(subjects) == 1:
        return f"It gives {subjects[0]}."
    each = "; ".join(f"({number}) {subject}" for number, subject in enumerate(subjects, 1))
    if len(each) > _ROOM_FOR_QUESTIONS:
        each = f"{listed([one.title for one in questions], 400)}. The plan defines each"
    return f"It answers one of {len(questions)} questions, picked at random: {each}."


def who_sees_what(facts: StudyFacts) -> str:
    arrival = "its labels, and when and from which network address it comes"
    if facts.plan.secure:
        both = "Every report's answer, " + (
            "with the device's noise." if facts.local else "with no noise at all."
        )
        rows = [
            ("Whoever carries or stores reports", f"Of each report, {arrival}. Not the answer."),
            (
                "Each organisation alone",
                "Its own meaningless half of each report, with the labels and time of arrival, "
                "and so the exact number of reports. Totals only with the other's noise in them.",
            ),
            ("Both together, or a thief of both their keys", both),
        ]
    else:
        rows = [
            ("The server that receives reports", f"Each report's disguised answer, {arrival}."),
            (
                "The operator, and anyone with access to its systems",
                "Every disguised answer with its labels and time of arrival, the exact number of "
                "reports, and their totals before any further noise. Not the readings behind them.",
            ),
        ]
    readers = "Statistics for each group and window, with noise added. No reports."
    return section(
        "Who sees what",
        table(("Who", "Sees"), [*rows, ("Researchers and other readers of results", readers)]),
    )


def guarantees(facts: StudyFacts) -> str:
    plan, length = facts.plan, describe_length(facts.seconds)
    readings = "their readings"
    if plan.secure:
        operators = [
            ("One organisation", readings, facts.readings),
            ("Both together", readings, facts.local),
        ]
    else:
        operators = [("The operator", readings, facts.local)]
    rows = [
        (who, about, format_epsilon(bound.epsilon), belief(SLIGHT, bound), belief(EVEN, bound))
        if bound
        else (who, about, "no limit", "100%", "100%")
        for who, about, bound in (
            ("Reader of results", "whether they took part", facts.taking_part),
            ("Reader of results", readings, facts.readings),
            *operators,
        )
    ]
    heads = ("Observer", "A belief about someone", "ε", "From 1% to at most", "From 50% to at most")
    return section(
        f"How strong the protection is, over {length}",
        paragraph(
            "The method is differential privacy. Its measure, ε (epsilon), limits how far a "
            "participant's own data can move anyone's belief about them, whatever else that "
            "person knows. At ε = 0 no belief can move; the larger ε is, the further it can. "
            "Suppose that an observer thinks it 1% likely, or 50% likely, that a participant's "
            "readings are unusually high. The table shows how sure they could be after seeing "
            "all that is open to them. These are worst cases, not what is to be expected."
        ),
        table(heads, rows, "bounds"),
        paragraph(
            f"Each ε is per device, for the whole time: {counted(facts.periods, 'period')} of "
            f"{describe_length(plan.time.period)}. The limits that rest on noise in "
            f"the results can fail with a chance of {one_in(plan.release.delta)} "
            f"(δ = {plan.release.delta:g}). For specialists: the local guarantee (a device's own "
            "noise) lets odds grow by e^ε. For the release guarantee (noise in the results) the "
            "beliefs come from the tail bound of zCDP, which is slightly higher "
            f"(ρ = {facts.lock.rho:.3g} per {describe_duration(plan.time.period)}, "
            "and four times that for a change of readings).",
            "aside",
        ),
        kind="whole",
    )
