"""The plans that a search tries: windows, periods and reports, under one trust model."""

from collections.abc import Iterator
from contextlib import suppress

from hushbeat_core.times import DAY, format_duration
from hushbeat_privacy.plan import Plan
from hushbeat_privacy.study.brief import Brief, Calendar
from hushbeat_privacy.study.budgets import device_budget, release_budget
from hushbeat_privacy.study.draft import Draft, with_changes
from hushbeat_privacy.trust_models import (
    TrustModel,
    obstacles_to_sharing,
    trust_model,
    twin,
    usual_shared_reports,
)

_PERIOD_COUNTS = (1, 2, 3, 4, 6, 8, 12, 24)
_MOST_WINDOWS = 3000  # in a longer period than the plan's own
_AMPLE_EPSILON = 3  # for one report. Beyond about this, another report is the better buy
_HOUR = 3600


def candidates(draft: Draft, brief: Brief, model: TrustModel) -> Iterator[Plan]:
    """Each spends the whole of both budgets, and has caps that stop it there."""
    if model == "secure" and obstacles_to_sharing(draft.plan):
        return
    base = draft.plan if trust_model(draft.plan) == model else twin(draft.plan)
    calendar = brief.calendar
    for window in [draft.window] if draft.window else _windows(calendar.step):
        for period in [draft.period] if draft.period else _periods(calendar, window):
            if period // window > _MOST_WINDOWS and period != base.time.period:
                continue
            with suppress(ValueError):
                plan = _timed(base, brief, window, period)
                for reports in _reports(plan, calendar):
                    with suppress(ValueError):
                        yield with_changes(plan, device={"reports_per_period": reports})


def _windows(step: int) -> list[int]:
    """A step, its largest part in whole days, and a day."""
    days = step // DAY
    part = max((length for length in range(1, days) if days % length == 0), default=1)
    return sorted({step, part * DAY, DAY}, reverse=True)


def _periods(calendar: Calendar, window: int) -> list[int]:
    """Whole steps, as few as cover the study in each number of periods; and a window or a day."""
    lengths = {-(-calendar.steps // count) * calendar.step for count in _PERIOD_COUNTS}
    return sorted({*lengths, calendar.step, window if DAY % window else DAY})


def _reports(plan: Plan, calendar: Calendar) -> list[int]:
    a_step = max(1, plan.time.period // calendar.step)
    if plan.device.epsilon_per_period is None:
        return sorted({1, a_step, usual_shared_reports(plan)})
    ample = max(2, round(plan.device.epsilon_per_period / _AMPLE_EPSILON))
    return sorted({1, 2, a_step, min(ample, plan.time.windows)})


def _timed(base: Plan, brief: Brief, window: int, period: int) -> Plan:
    periods = brief.calendar.covering(period)
    # A report is too precious to lose to a phone that is off, and a revision would add noise.
    grace = max(base.time.allowances[-1], window // 10 // _HOUR * _HOUR)
    lengths = {"window": window, "period": period, "grace": grace}
    local = device_budget(brief, periods) if base.device.epsilon_per_period else {}
    release = release_budget(brief, periods, base.release.delta, secure=bool(base.secure))
    return with_changes(
        base,
        time={**{key: format_duration(one) for key, one in lengths.items()}, "revisions": []},
        device={**local, "reports_per_period": 1},
        release={
            **release,
            "mechanism": "independent" if window == brief.calendar.step else "tree",
        },
    )
