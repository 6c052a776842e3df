"""What would make a plan's mean more accurate, and what a target needs."""

import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from hushbeat_core.times import DAY, format_duration, parse_duration
from hushbeat_privacy.derive import calibrate, design_inputs
from hushbeat_privacy.design import Design
from hushbeat_privacy.forecast import errors_of, noise_of
from hushbeat_privacy.plan import WEAK_EPSILON, Plan
from hushbeat_privacy.question import Question

Choice = TypeVar("Choice")

_WINDOWS = "1s 2s 5s 10s 20s 30s 1m 2m 5m 10m 15m 30m 1h 2h 3h 4h 6h 8h 12h 1d"
_FLEETS = [digits * 10**power for power in range(9) for digits in range(10, 100)]
_EPSILONS = (0.1, 0.2, 0.3, 0.5, 0.7, 1, 1.5, 2, 2.5, 3, 3.5, 4, 5, 6, 8, WEAK_EPSILON)
_SMALL_FLEET, _TOO_NOISY_BPM = 50_000, 5.0


@dataclass(frozen=True)
class Lever:
    change: str
    mean_bpm_rmse: float


@dataclass(frozen=True)
class Needs:
    """For each setting, changed alone, the least that reaches a target. None if nothing does."""

    target_bpm: float
    expected_devices: int | None
    window: str | None
    device_epsilon: float | None
    release_epsilon: float | None


def mean_rmse(design: Design, **changes: Any) -> float:
    """The error of one cohort's mean in one window, with keys such as `time__window` changed.

    It is infinite if the changed plan is not valid. The table is solved again only for a change
    to the device's budget; otherwise the figure is a little high, as a new table could do better.
    """
    document = design.plan.model_dump(mode="json")
    for path, value in changes.items():
        table, _, key = path.rpartition("__")
        (document[table] if table else document)[key] = value
    for table in ("device", "release"):
        document[table]["lifetime_epsilon"] = None
    try:
        plan = Plan.model_validate(document)
    except ValueError:
        return float("inf")
    question: Question = design.questions[0]
    calibration = calibrate(plan)
    if any(path.startswith("device__") for path in changes):
        question = plan.specs[0].derive(design_inputs(plan, 0, calibration))
    noise = noise_of(calibration.strategy, calibration.variances["window"], plan.time.windows, 1)
    errors = errors_of(plan, 0, question, noise * question.aggregator.squared_sensitivity)
    return next(error.rmse for error in errors if error.statistic == "mean_bpm")


def levers(design: Design) -> list[Lever]:
    """One step in each setting that lowers the error, the best first."""
    plan = design.plan
    options: dict[str, dict[str, Any]] = {
        "twice the devices": {"expected_devices": 2 * plan.expected_devices}
    }
    if longer := [seconds for seconds in _windows(plan) if seconds >= 2 * plan.time.window]:
        text = format_duration(longer[0])
        options[f'time.window = "{text}"'] = {"time__window": text}
    if len(plan.cohorts) > 1:
        options["one cohort"] = {"cohorts": ["all"]}
    for table, budget in (("device", plan.device), ("release", plan.release)):
        if (more := min(1.5 * budget.epsilon_per_period, WEAK_EPSILON)) > budget.epsilon_per_period:
            change = f"{table}.epsilon_per_period = {more:g}, which weakens privacy"
            options[change] = {f"{table}__epsilon_per_period": more}
    if plan.device.reports_per_period > 1:
        options["device.reports_per_period = 1"] = {"device__reports_per_period": 1}
    if plan.device.mechanism != "optimal":
        options['device.mechanism = "optimal"'] = {"device__mechanism": "optimal"}
    if plan.release.mechanism != "tree":
        options['release.mechanism = "tree"'] = {"release__mechanism": "tree"}
    now = mean_rmse(design)
    found = [Lever(change, mean_rmse(design, **keys)) for change, keys in options.items()]
    helpful = [lever for lever in found if lever.mean_bpm_rmse < 0.995 * now]
    return sorted(helpful, key=lambda lever: lever.mean_bpm_rmse)


def needs(design: Design, target_bpm: float) -> Needs:
    def least(key: str, choices: Sequence[Choice]) -> Choice | None:
        index = bisect.bisect_left(
            choices, True, key=lambda choice: mean_rmse(design, **{key: choice}) <= target_bpm
        )
        return choices[index] if index < len(choices) else None

    return Needs(
        target_bpm,
        least("expected_devices", _FLEETS),
        least("time__window", [format_duration(seconds) for seconds in _windows(design.plan)]),
        least("device__epsilon_per_period", _EPSILONS),
        least("release__epsilon_per_period", _EPSILONS),
    )


def small_fleet_advice(design: Design) -> str | None:
    plan = design.plan
    few = plan.expected_devices <= _SMALL_FLEET and plan.time.window < DAY
    if not few or mean_rmse(design) < _TOO_NOISY_BPM:
        return None
    daily = mean_rmse(
        design,
        time__window="1d",
        time__period="1d",
        device__reports_per_period=1,
        cohorts=["all"],
    )
    return (
        f"{plan.expected_devices:,} devices are too few for {format_duration(plan.time.window)} "
        f'windows. With daily windows (window = "1d") and one cohort, expect about {daily:.2g} '
        "bpm. Start from examples/plans/study.toml."
    )


def _windows(plan: Plan) -> list[int]:
    """Round lengths that cut the period into enough windows for the device's reports."""
    time = plan.time
    lengths = {time.window, time.period, *map(parse_duration, _WINDOWS.split())}
    longest = time.period // plan.device.reports_per_period
    return sorted(length for length in lengths if time.period % length == 0 and length <= longest)
