"""Designing a study from a draft of its plan."""

import math
import time
from typing import Any

from hushbeat.study.notes import notes, warnings
from hushbeat.study.plan_text import plan_text
from hushbeat_core.errors import UserError
from hushbeat_core.times import DAY, format_duration, parse_duration
from hushbeat_privacy import advice
from hushbeat_privacy.caps import describe_date
from hushbeat_privacy.plan import MAX_EPSILON, Plan
from hushbeat_privacy.spend import Spend
from hushbeat_privacy.study.brief import Brief, Calendar, choose_arms, parse_study_duration
from hushbeat_privacy.study.draft import Draft
from hushbeat_privacy.study.outlook import Outlook
from hushbeat_privacy.study.search import rough_design, search
from hushbeat_privacy.trust_models import (
    USUAL_LOCAL_EPSILON,
    obstacles_to_sharing,
    trust_model,
)
from hushbeat_schemas.files import File, plan_in


def design_study(
    plan: File,
    duration: str,
    *,
    lifetime_epsilon: float | None = None,
    lifetime_release_epsilon: float | None = None,
    every: str | None = None,
    enrolment: str | None = None,
    trust: str | None = None,
    statistic: str | None = None,
    cohort: str | None = None,
    against: str | None = None,
    difference: float | None = None,
    power: float = 0.8,
) -> dict[str, Any]:
    """What `hushbeat plan --duration --json` prints: `designs`, best first, and the chosen `plan`.

    A budget that is not given is the plan's lifetime cap, or else its ε for one period, which must
    then last the whole study. `trust` chooses the best `local` or the best `secure` design.
    """
    seconds = parse_study_duration(duration)
    _check_options(lifetime_epsilon, lifetime_release_epsilon, trust, difference, power)
    given = plan_in(plan)
    if given.device.trait:
        raise UserError(
            "A study's design compares many plans, and cannot train a table for each. Design it "
            'without `mechanism = "learned"` and `[device.trait]`, then add them to the result.'
        )
    rough = rough_design(given.model_copy(update={"version": 2}))
    focus = advice.leading(rough) if statistic is None else advice.focus_on(rough, statistic)
    if focus is None:
        raise UserError("The plan releases no mean or share. Choose with --statistic NAME.")
    today = int(time.time()) // DAY * DAY
    draft = Draft.of(given, rough, focus, origin=today + DAY)
    step = None if every is None else parse_duration(every)
    kept = draft.period if draft.plan.specs[focus.question].covers == "period" else None
    device, release = given.device, given.release
    brief = Brief(
        Calendar.of(seconds, step, parse_duration(enrolment or "0d"), kept or draft.window),
        lifetime_epsilon
        or device.lifetime_epsilon
        or device.epsilon_per_period
        or USUAL_LOCAL_EPSILON,
        lifetime_release_epsilon or release.lifetime_epsilon or release.epsilon_per_period,
        focus.statistic.name,
        choose_arms(given, cohort, against),
    )
    found = search(draft, brief)
    chosen = next((one for one in found if trust in (None, trust_model(one.design.plan))), None)
    if chosen is None:
        raise UserError(_why_none(given, trust))
    designs = [_described(one, power, difference) for one in found]
    return {
        "name": given.name,
        "expected_devices": given.expected_devices,
        "duration": format_duration(seconds),
        "every": format_duration(brief.calendar.step),
        "enrolment": format_duration(brief.calendar.enrolment),
        "lifetime_epsilon": brief.local_epsilon,
        "lifetime_release_epsilon": brief.release_epsilon,
        "delta": release.delta,
        "statistic": brief.statistic,
        "unit": focus.statistic.unit,
        "arms": list(brief.arms),
        "spread": chosen.spread,
        "power": power,
        "difference": difference,
        "designs": designs,
        "chosen": found.index(chosen),
        "plan": designs[found.index(chosen)]["plan"],
        "notes": list(notes(given, draft, chosen, today, named_arms=cohort is not None)),
        "warnings": warnings(chosen),
    }


def _check_options(
    local: float | None,
    release: float | None,
    trust: str | None,
    difference: float | None,
    power: float,
) -> None:
    for option, epsilon in (("--lifetime-epsilon", local), ("--lifetime-release-epsilon", release)):
        if epsilon is not None and not 0.001 <= epsilon <= MAX_EPSILON:
            raise UserError(f"{option} is out of range. Give an ε from 0.001 to {MAX_EPSILON:,}.")
    if trust not in (None, "local", "secure"):
        raise UserError(f"There is no trust model {trust!r:.60}. Give local or secure.")
    if difference is not None and not 0 < difference < math.inf:
        raise UserError("--difference is in the statistic's unit. Give a number above 0.")
    if not 0.5 <= power <= 0.999:
        raise UserError("--power is a chance from 0.5 to 0.999. Give one such as 0.8.")


def _why_none(plan: Plan, trust: str | None) -> str:
    if trust == "secure" and (obstacles := obstacles_to_sharing(plan)):
        return f"No design can be secure: {' and '.join(obstacles)}. Remove that, or `--trust`."
    return (
        "No design fits: the budgets leave too little for each period, or the questions do not "
        "allow it. Raise the lifetime budgets, or lengthen --every."
    )


def _described(outlook: Outlook, power: float, difference: float | None) -> dict[str, Any]:
    design, calendar = outlook.design, outlook.brief.calendar
    plan, whole, error = design.plan, outlook.until(calendar.duration), outlook.error(outlook.step)
    periods = calendar.covering(plan.time.period)
    compared = outlook.can_compare
    figures = {
        "rmse_first_step": outlook.error(outlook.until(calendar.step)).rmse,
        "rmse_whole_study": outlook.error(whole).rmse,
        "detectable_difference": outlook.detectable(whole, power) if compared else math.inf,
        "detectable_in_a_step": outlook.detectable(outlook.step, power) if compared else math.inf,
    }
    return {
        "trust_model": trust_model(plan),
        "window": format_duration(plan.time.window),
        "period": format_duration(plan.time.period),
        "reports_per_period": plan.device.reports_per_period,
        "periods": periods,
        "ends": describe_date(plan.time.origin + periods * plan.time.period),
        **Spend.of_period(design).repeated(periods).losses(design),
        "rmse": error.rmse,
        "shown": error.shown,
        **{key: value if math.isfinite(value) else None for key, value in figures.items()},
        "devices_needed": (
            outlook.devices_for(difference, whole, power) if compared and difference else None
        ),
        "plan": plan_text(plan),
    }
