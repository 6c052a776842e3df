"""What would make a signal's mean more accurate, and what a target needs."""

import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from hushbeat_core.times import DAY, format_duration, parse_duration
from hushbeat_privacy.derive import calibrate, design_inputs
from hushbeat_privacy.design import Design
from hushbeat_privacy.forecast import errors_of
from hushbeat_privacy.plan import WEAK_EPSILON, Plan
from hushbeat_privacy.signals import Signal
from hushbeat_privacy.statistics import Statistic

Choice = TypeVar("Choice")

_WINDOWS = "1s 2s 5s 10s 20s 30s 1m 2m 5m 10m 15m 30m 1h 2h 3h 4h 6h 8h 12h 1d"
_FLEETS = [digits * 10**power for power in range(9) for digits in range(10, 100)]
_EPSILONS = (0.1, 0.2, 0.3, 0.5, 0.7, 1, 1.5, 2, 2.5, 3, 3.5, 4, 5, 6, 8, WEAK_EPSILON)
_SMALL_FLEET = 50_000
# A mean is too noisy if its error is this part of its signal's spread: 5 bpm for heart rate.
_TOO_NOISY = 1 / 3


@dataclass(frozen=True)
class Mean:
    """A signal's released mean over whole spans. Errors and targets are in its unit."""

    question: int
    statistic: Statistic
    signal: Signal


@dataclass(frozen=True)
class Lever:
    """A change to the plan, and the mean's error with it."""

    change: str
    rmse: float


@dataclass(frozen=True)
class Needs:
    """For each setting, changed alone, the least that reaches a target. None if nothing does."""

    expected_devices: int | None
    window: str | None
    device_epsilon: float | None
    release_epsilon: float | None


def mean_of(design: Design, signal: Signal) -> Mean | None:
    """From the first question that releases it, if any does."""
    means = (
        Mean(number, statistic, read)
        for number, question in enumerate(design.questions)
        for read in question.signals
        if read.name == signal.name
        for statistic in question.collector.statistics
        if statistic.measure == "mean" and statistic.part is None
    )
    return next(means, None)


def mean_rmse(design: Design, mean: Mean, **changes: Any) -> float:
    """The error of one cohort's mean in one span, with keys such as `time__window` changed.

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
    number, calibration = mean.question, calibrate(plan)
    question, inputs = design.questions[number], design_inputs(plan, number, calibration)
    if any(path.startswith("device__") for path in changes):
        question = plan.specs[number].derive(inputs)
    noise = inputs.noise_variance * question.aggregator.squared_sensitivity
    errors = errors_of(plan, number, question, noise)
    return next(error.rmse for error in errors if error.statistic == mean.statistic.name)


def levers(design: Design, mean: Mean) -> list[Lever]:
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
    now = mean_rmse(design, mean)
    found = [Lever(change, mean_rmse(design, mean, **keys)) for change, keys in options.items()]
    helpful = [lever for lever in found if lever.rmse < 0.995 * now]
    return sorted(helpful, key=lambda lever: lever.rmse)


def needs(design: Design, mean: Mean, target: float) -> Needs:
    def least(key: str, choices: Sequence[Choice]) -> Choice | None:
        index = bisect.bisect_left(
            choices, True, key=lambda choice: mean_rmse(design, mean, **{key: choice}) <= target
        )
        return choices[index] if index < len(choices) else None

    return Needs(
        least("expected_devices", _FLEETS),
        least("time__window", [format_duration(seconds) for seconds in _windows(design.plan)]),
        least("device__epsilon_per_period", _EPSILONS),
        least("release__epsilon_per_period", _EPSILONS),
    )


def small_fleet_advice(design: Design, mean: Mean) -> str | None:
    plan = design.plan
    few = plan.expected_devices <= _SMALL_FLEET and plan.time.window < DAY
    if not few or mean_rmse(design, mean) < _TOO_NOISY * mean.signal.spread:
        return None
    daily = mean_rmse(
        design,
        mean,
        time__window="1d",
        time__period="1d",
        device__reports_per_period=1,
        cohorts=["all"],
    )
    return (
        f"{plan.expected_devices:,} devices are too few for {format_duration(plan.time.window)} "
        f'windows. With daily windows (window = "1d") and one cohort, expect about {daily:.2g} '
        f"{mean.statistic.unit}. Start from examples/plans/study.toml."
    )


def _windows(plan: Plan) -> list[int]:
    """Round lengths that cut the period into enough windows for the device's reports."""
    time = plan.time
    lengths = {time.window, time.period, *map(parse_duration, _WINDOWS.split())}
    longest = time.period // plan.device.reports_per_period
    return sorted(length for length in lengths if time.period % length == 0 and length <= longest)
