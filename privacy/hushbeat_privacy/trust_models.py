"""A plan's twin in the other trust model, for forecasts."""

from typing import Any, Literal

from hushbeat_core.errors import UserError
from hushbeat_core.times import DAY
from hushbeat_privacy.plan import DeviceBudget, Plan
from hushbeat_privacy.secure.stand_ins import STAND_INS

TrustModel = Literal["local", "secure"]

USUAL_LOCAL_EPSILON = 4.0  # per device per period
_USUAL_MOST_REPORTS_A_DAY = 96
MOST_REPORTS = 1440


def trust_model(plan: Plan) -> TrustModel:
    return "secure" if plan.secure else "local"


def obstacles_to_sharing(plan: Plan) -> list[str]:
    """A phrase for each question that rules secure aggregation out."""
    return [
        f"the question {spec.name!r} is {obstacle}"
        for spec in plan.question
        if (obstacle := spec.obstacle_to_sharing)
    ]


def usual_shared_reports(plan: Plan) -> int:
    """Reports a period for the secure model: one in each window, up to 96 a day."""
    allowed = max(1, _USUAL_MOST_REPORTS_A_DAY * plan.time.period // DAY)
    return min(plan.time.windows, allowed, MOST_REPORTS)


def twin(plan: Plan, reports_per_period: int | None = None) -> Plan:
    """The same questions, cohorts, times and release budget under the other trust model.

    A secure twin has stand-ins for keys, no local noise, and `usual_shared_reports` unless told
    otherwise. A local twin keeps the plan's local ε if it has one and otherwise takes the usual
    one, and spends it on one report.

    Raises `UserError` if the plan has `obstacles_to_sharing`.
    """
    if plan.secure:
        device = {
            **dict(plan.device),
            "epsilon_per_period": plan.device.epsilon_per_period or USUAL_LOCAL_EPSILON,
            "reports_per_period": reports_per_period or 1,
        }
        return Plan.model_validate({**_fields(plan), "secure": None, "device": device})
    if obstacles := obstacles_to_sharing(plan):
        raise UserError(
            f"Secure aggregation cannot serve this plan: {' and '.join(obstacles)}. "
            "Keep to the local model, or ask that in a plan of its own."
        )
    budget = DeviceBudget(reports_per_period=reports_per_period or usual_shared_reports(plan))
    changes = {"version": max(2, plan.version), "secure": STAND_INS, "device": budget}
    return Plan.model_validate({**_fields(plan), **changes})


def _fields(plan: Plan) -> dict[str, Any]:
    """Without what the plan has cached."""
    return {name: getattr(plan, name) for name in Plan.model_fields}
