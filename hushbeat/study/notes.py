"""What the author of a draft should know about the designs that were made from it."""

from collections.abc import Iterator

from hushbeat.plans import plan_warnings
from hushbeat_core.times import format_duration
from hushbeat_privacy.caps import describe_date, describe_length
from hushbeat_privacy.forecast import generic_priors
from hushbeat_privacy.plan import WEAK_EPSILON, Plan
from hushbeat_privacy.study.draft import Draft
from hushbeat_privacy.study.outlook import Outlook
from hushbeat_privacy.trust_models import obstacles_to_sharing


def notes(
    given: Plan, draft: Draft, chosen: Outlook, today: int, *, named_arms: bool
) -> Iterator[str]:
    plan, calendar = chosen.design.plan, chosen.brief.calendar
    number = chosen.focus.question
    question = chosen.design.questions[number]
    given_span = given.time.period if given.specs[number].covers == "period" else given.time.window
    if len(chosen.brief.arms) < 2:
        yield "The plan has one cohort. For a detectable difference, list two arms in `cohorts`."
    if len(plan.cells.names) > 2 and not named_arms:
        yield (
            f"The arms were taken to be {' and '.join(chosen.brief.arms)}. If they are others, "
            "name them with --cohort and --against."
        )
    if obstacles := obstacles_to_sharing(given):
        yield f"No design is secure, because {' and '.join(obstacles)}."
    if given.secure and given.device.epsilon_per_period:
        yield "Secure designs keep the plan's local noise underneath. Without it they err less."
    if draft.window:
        yield (
            f"Every design keeps the {format_duration(draft.window)} window"
            f"{' and the period' if draft.period else ''}: another length would change what a "
            "question asks."
        )
    elif (span := chosen.design.span_seconds(number)) != given_span:
        yield (
            f"A person's value is now their mean over {describe_length(span)}. Any zones, "
            "quantiles and sd are of those means."
        )
    if draft.adds_sd:
        yield "The designs also release `sd`, which a comparison needs for a narrow interval."
    has_sd = any(one.measure == "sd" for one in question.collector.statistics)
    if chosen.can_compare and chosen.spread and not has_sd:
        yield (
            "With no `sd`, a comparison assumes the widest spread that the range allows. A "
            '[[question]] of kind "number", under the optimal mechanism, can release one.'
        )
    if plan.secure and not given.secure:
        yield (
            "To rehearse with `simulate` and `run` alone, add `--trust local`. This plan also "
            "needs two keys and a helper: see docs/secure.md."
        )
    for name, keys in generic_priors(chosen.design).items():
        yield f"The figures rest on a generic prior. Give [signals.{name}] {', '.join(keys)}."
    if over := -calendar.duration % plan.time.period:
        yield (
            f"The last period ends {describe_length(over)} after the study. The budgets cover that."
        )
    if not given.time.origin:
        yield "The origin is tomorrow. Set it to the day on which the first person starts."
    elif given.time.origin < today:
        yield (
            f"The origin, {describe_date(given.time.origin)}, has passed. For a real study, set it "
            "to the first person's first day, or the caps may end the study early."
        )
    if given.version == 1:
        yield "The designs are of version 2, so devices must be able to read locks of format 2."


def warnings(chosen: Outlook) -> list[str]:
    budgets = {"local": chosen.brief.local_epsilon, "release": chosen.brief.release_epsilon}
    weak = [
        f"A lifetime {which} ε of {epsilon:g} is above {WEAK_EPSILON}, and promises next to "
        "nothing over the whole study."
        for which, epsilon in budgets.items()
        if epsilon > WEAK_EPSILON
    ]
    drowned = "Even this design is too noisy to show. Lengthen --every, or enrol more people."
    return [
        *weak,
        *plan_warnings(chosen.design.plan),
        *([] if chosen.error(chosen.step).shown else [drowned]),
    ]
