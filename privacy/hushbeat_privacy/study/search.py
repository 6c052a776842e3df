"""The search for a study's design.

An optimal table takes about a second to solve. Every candidate is therefore first judged with
randomized response, which is close to it, and only the best few get their real tables.
"""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from hushbeat_core.errors import UserError
from hushbeat_privacy.derive import derive
from hushbeat_privacy.design import Design
from hushbeat_privacy.plan import Plan
from hushbeat_privacy.study.brief import Brief
from hushbeat_privacy.study.candidates import candidates
from hushbeat_privacy.study.draft import Draft, with_changes
from hushbeat_privacy.study.outlook import Outlook
from hushbeat_privacy.trust_models import TrustModel

_FINALISTS: dict[TrustModel, int] = {"local": 3, "secure": 2}
_AS_GOOD = 1.02  # of two errors within this ratio, the simpler design's is taken


def search(draft: Draft, brief: Brief) -> list[Outlook]:
    """The best few designs of each trust model, by their error over one step."""
    found: list[Outlook] = []
    for model, count in _FINALISTS.items():
        rough = [
            (rmse, plan)
            for plan in candidates(draft, brief, model)
            if math.isfinite(rmse := _rough_rmse(plan, brief))
        ]
        found += islice(_solved(_distinct(rough), brief), count)
    return sorted(found, key=lambda one: one.error(one.step).rmse)


def rough_design(plan: Plan) -> Design:
    """With tables that need no solver."""
    if plan.device.mechanism == "optimal":
        plan = with_changes(plan, device={"mechanism": "randomized-response"})
    return derive(plan)


def _rough_rmse(plan: Plan, brief: Brief) -> float:
    try:
        outlook = Outlook(rough_design(plan), brief)
    except (UserError, ValueError):
        return math.inf
    return outlook.error(outlook.step).rmse


def _distinct(rough: list[tuple[float, Plan]]) -> Iterator[Plan]:
    """Best first, and of those that are as good as each other only the simplest."""
    while rough:
        limit = _AS_GOOD * min(rmse for rmse, _ in rough)
        yield min((plan for rmse, plan in rough if rmse <= limit), key=_complexity)
        rough = [(rmse, plan) for rmse, plan in rough if rmse > limit]


def _complexity(plan: Plan) -> tuple[float, int]:
    """Fewer reports show less of who takes part, and shorter periods keep them for less long."""
    return plan.device.reports_per_period / plan.time.period, plan.time.period


def _solved(plans: Iterable[Plan], brief: Brief) -> Iterator[Outlook]:
    for plan in plans:
        with suppress(UserError, ValueError):
            yield Outlook(derive(plan), brief)
