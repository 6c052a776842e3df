"""Both trust models' forecasts side by side, and which of the two to pick."""

import math
from dataclasses import dataclass
from typing import Any

from hushbeat_core.errors import UserError
from hushbeat_core.times import DAY
from hushbeat_privacy import advice
from hushbeat_privacy.capacity import cores_for_reports, most_reports, reports_per_second
from hushbeat_privacy.derive import derive
from hushbeat_privacy.design import Design
from hushbeat_privacy.forecast import Error, forecast
from hushbeat_privacy.guarantee import guarantee
from hushbeat_privacy.plan import WEAK_EPSILON, Plan
from hushbeat_privacy.questions.heart_rate import HeartRateSpec
from hushbeat_privacy.questions.number import NumberSpec
from hushbeat_privacy.trust_models import TrustModel, obstacles_to_sharing, trust_model, twin
from hushbeat_schemas.reports import ReportCodec

# A second organisation is worth finding if it divides the error by this much,
_WORTHWHILE_GAIN = 1.5
# unless the error is already below this part of the spread between people: 0.3 bpm for heart rate.
_SMALL_ERROR = 1 / 50
_MOST_TABLES_SOLVED = 2  # each takes a second or two
_NO_COLLUSION = "It needs a second organisation to run the helper, and the two must not collude."
_NO_TRUST = "It needs one operator and trusts nobody with a reading, but its ε adds up faster."


@dataclass(frozen=True)
class _Option:
    design: Design
    errors: list[Error]  # in one span of a cohort of the mean size

    @classmethod
    def of(cls, design: Design) -> "_Option":
        return cls(design, [error for error in forecast(design) if error.view == "window"])

    def error(self, statistic: str) -> Error:
        return next(error for error in self.errors if error.statistic == statistic)

    def as_json(self, statistic: str) -> dict[str, Any]:
        design, plan, promised = self.design, self.design.plan, guarantee(self.design)
        size, rmse = ReportCodec.of(design).size, self.error(statistic).rmse
        return {
            "reports_per_period": plan.device.reports_per_period,
            "mechanism": promised["local"]["mechanism"],
            "local_epsilon": plan.device.epsilon_per_period,
            "aggregator_epsilon": promised["release"]["epsilon_if_changed"]
            if plan.secure
            else None,
            "in_a_year": promised["totals"][-1],
            "rmse": rmse if math.isfinite(rmse) else None,
            "errors": [dict(vars(error)) for error in self.errors if math.isfinite(error.rmse)],
            "report_bytes": size,
            "device_bytes_per_day": size * plan.device.reports_per_period * DAY / plan.time.period,
            "log_bytes_per_day": size * reports_per_second(plan) * DAY,
            "cpu_seconds_per_day": cores_for_reports(design) * DAY,
        }


def compare_trust_models(
    design: Design, focus: advice.Focus | None, target: float | None
) -> dict[str, Any]:
    """The plan beside its twin. The choice rests on `focus`, or else on the first statistic."""
    current, own = trust_model(design.plan), _Option.of(design)
    focus = focus or advice.focus_on(design, _first_statistic(own))
    name, options = focus.statistic.name, {current: own}
    obstacles = obstacles_to_sharing(design.plan)
    try:
        other = _local_twin(design.plan) if design.plan.secure else _secure_twin(design.plan)
    except UserError as error:
        pick = current
        reason = (
            f"Secure aggregation is ruled out, as {' and '.join(obstacles)}."
            if obstacles
            else f"The other model cannot serve this plan. {error}"
        )
    else:
        options[trust_model(other.plan)] = _Option.of(other)
        pick, reason = _choose(options["local"], options["secure"], current, focus, target)
    forecasts = {model: option.as_json(name) for model, option in options.items()}
    return {
        "current": current,
        "recommended": pick,
        "reason": reason,
        "statistic": name,
        "ruled_out_by": obstacles,
        "local": forecasts.get("local"),
        "secure": forecasts.get("secure"),
    }


def _first_statistic(option: _Option) -> str:
    """A count of reports means something else when devices send more of them."""
    counts = {question.reports.name for question in option.design.questions}
    return min((error.statistic for error in option.errors), key=counts.__contains__)


def _secure_twin(plan: Plan) -> Design:
    """With the usual number of reports, or fewer if the aggregators could not verify them all."""
    design = derive(twin(plan))
    most = most_reports(design)
    return design if most == design.plan.device.reports_per_period else derive(twin(plan, most))


def _local_twin(plan: Plan) -> Design:
    local = twin(plan)
    tables = sum(isinstance(spec, HeartRateSpec | NumberSpec) for spec in plan.specs)
    if tables > _MOST_TABLES_SOLVED and local.device.mechanism == "optimal":
        device = local.device.model_copy(update={"mechanism": "randomized-response"})
        local = local.model_copy(update={"device": device})
    return derive(local)


def _choose(
    local: _Option, secure: _Option, current: TrustModel, focus: advice.Focus, target: float | None
) -> tuple[TrustModel, str]:
    name, unit = focus.statistic.name, focus.statistic.unit
    alone, shared = local.error(name), secure.error(name)

    def figure(rmse: float) -> str:
        return f"{float(f'{rmse:.2g}'):,g} {unit}".rstrip()

    if (epsilon := local.design.plan.device.epsilon_per_period or 0) > WEAK_EPSILON:
        return "secure", f"A local ε of {epsilon:g} protects next to nothing. {_NO_COLLUSION}"
    if secure.design.plan.device.epsilon_per_period is not None:
        return "secure", (
            "With a local table underneath it is no more accurate, but the operator sees less: "
            f"the local ε is left even if the aggregators collude. {_NO_COLLUSION}"
        )
    if target is None and local.design.questions[focus.question].collector.learner:
        return current, "No forecast says which learns better: rehearse each with `hushbeat train`."
    plan, most, setting = secure.design.plan, most_reports(secure.design), ""
    if most > plan.device.reports_per_period:
        busier = _Option.of(derive(advice.Change(reports_per_period=most).applied_to(plan)))
        shared, setting = busier.error(name), f" and device.reports_per_period = {most}"
    best = shared.rmse
    if not (alone.shown or shared.shown):
        return "local", f"Noise drowns {name} in both, so change the plan first. {_NO_TRUST}"
    before = f"is off by {figure(alone.rmse)}" if alone.shown else "is drowned"
    errors = f"{name} {before} with local noise, and off by {figure(best)} with shares{setting}"
    if target is not None and alone.shown and alone.rmse <= target:
        return "local", f"It meets the target: {errors}. {_NO_TRUST}"
    if target is not None and best <= target:
        return "secure", f"Only it meets the target: {errors}. {_NO_COLLUSION}"
    if alone.shown and alone.rmse < _WORTHWHILE_GAIN * best:
        return "local", f"It is about as accurate: {errors}. {_NO_TRUST}"
    small = _SMALL_ERROR * advice.spread(local.design, focus)
    if target is None and alone.shown and alone.rmse < small < math.inf:
        return "local", f"Its error is already small: {errors}. {_NO_TRUST}"
    return "secure", f"It is far more accurate: {errors}. {_NO_COLLUSION}"
