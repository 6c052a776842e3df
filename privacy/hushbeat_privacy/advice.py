"""What would make one statistic more accurate, and what a target needs."""

import bisect
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from hushbeat_core.errors import UserError
from hushbeat_core.times import DAY, format_duration, parse_duration
from hushbeat_privacy.capacity import most_reports
from hushbeat_privacy.cohorts import Dimension
from hushbeat_privacy.derive import calibrate, derive_question, design_inputs
from hushbeat_privacy.design import Design
from hushbeat_privacy.forecast import errors_of
from hushbeat_privacy.plan import WEAK_EPSILON, Plan
from hushbeat_privacy.questions.learned import LearnedNumber
from hushbeat_privacy.questions.number import Number
from hushbeat_privacy.statistics import Statistic, nearest_statistic
from hushbeat_privacy.trust_models import MOST_REPORTS

Choice = TypeVar("Choice")

_WINDOWS = "1s 2s 5s 10s 20s 30s 1m 2m 5m 10m 15m 30m 1h 2h 3h 4h 6h 8h 12h 1d"
_FLEETS = [digits * 10**power for power in range(9) for digits in range(10, 100)]
_EPSILONS = (0.1, 0.2, 0.3, 0.5, 0.7, 1, 1.5, 2, 2.5, 3, 3.5, 4, 5, 6, 8, WEAK_EPSILON)
_SMALL_FLEET = 50_000
# A value is too noisy if its error is this part of the spread between people: 5 bpm for heart rate.
_TOO_NOISY = 1 / 3
_SPREAD_OF_A_SHARE = 0.3  # of a yes that one in ten gives


@dataclass(frozen=True)
class Focus:
    """The statistic that advice is about, in one span of a cohort of the mean size.

    Errors and targets are in its unit.
    """

    question: int
    statistic: Statistic


@dataclass(frozen=True)
class Change:
    """Settings to put in place of a plan's own. None leaves a setting as it is."""

    expected_devices: int | None = None
    window: int | None = None
    period: int | None = None
    dimensions: tuple[Dimension, ...] | None = None  # empty for one cohort
    device_epsilon: float | None = None
    no_local_noise: bool = False  # in a secure plan
    device_mechanism: str | None = None
    reports_per_period: int | None = None
    release_epsilon: float | None = None
    release_mechanism: str | None = None
    doubled_weight: int | None = None  # the number of a question

    @property
    def needs_new_table(self) -> bool:
        return any(
            (
                self.device_epsilon,
                self.no_local_noise,
                self.device_mechanism,
                self.reports_per_period,
            )
        )

    def applied_to(self, plan: Plan) -> Plan:
        """Without lifetime caps. Raises `ValueError` if the result is not a valid plan."""
        document = plan.model_dump(mode="json")
        device, release = document["device"], document["release"]
        _put(document, expected_devices=self.expected_devices)
        window, period = (one and format_duration(one) for one in (self.window, self.period))
        _put(document["time"], window=window, period=period)
        _put(
            device,
            epsilon_per_period=self.device_epsilon,
            mechanism=self.device_mechanism,
            reports_per_period=self.reports_per_period,
        )
        _put(release, epsilon_per_period=self.release_epsilon, mechanism=self.release_mechanism)
        device["lifetime_epsilon"] = release["lifetime_epsilon"] = None
        if self.device_mechanism:
            device.pop("trait", None)
        if self.no_local_noise:
            device["epsilon_per_period"] = None
        if plan.secure and self.window:
            windows = (self.period or plan.time.period) // self.window
            device["reports_per_period"] = min(device["reports_per_period"], windows)
        if self.dimensions is not None:
            document.update(dimensions=self.dimensions, cohorts=["all"])
        if self.doubled_weight is not None:
            tables = [table for table in (document["heart_rate"], *document["question"]) if table]
            tables[self.doubled_weight]["weight"] *= 2
        return Plan.model_validate(document)


@dataclass(frozen=True)
class Lever:
    """A change to the plan, and the error with it."""

    change: str
    rmse: float


@dataclass(frozen=True)
class Needs:
    """For each setting, changed alone, the least that reaches a target. None if nothing does."""

    expected_devices: int | None
    window: str | None
    device_epsilon: float | None
    release_epsilon: float | None
    reports_per_period: int | None  # more help only where devices add no noise


def leading(design: Design, unit: str | None = None) -> Focus | None:
    """The first mean over whole spans, in this unit if one is given.

    A plan of version 2 that has no mean leads with its first share.
    """
    choices = [one for one in _choices(design) if unit in (None, one.statistic.unit)]
    for measure in ("mean", "share") if design.plan.version > 1 else ("mean",):
        for one in choices:
            if one.statistic.measure == measure and one.statistic.part is None:
                return one
    return None


def focus_on(design: Design, name: str) -> Focus:
    by_name = {one.statistic.name: one for one in _choices(design)}
    if name not in by_name:
        nearest = nearest_statistic(name, by_name)
        raise UserError(f"The plan releases no statistic {name!r:.60}. Did you mean {nearest!r}?")
    return by_name[name]


def rmse_with(design: Design, focus: Focus, change: Change) -> float:
    """The error under a changed plan, or infinity if that plan is not valid.

    The table is solved again only for a change to the device's budget; otherwise the figure is a
    little high, as a new table could do better.
    """
    number, question = focus.question, design.questions[focus.question]
    try:
        plan = change.applied_to(design.plan)
        inputs = design_inputs(plan, number, calibrate(plan))
        if change.needs_new_table:
            people = question.training if isinstance(question, LearnedNumber) else None
            question = derive_question(plan, number, inputs, people)
    except (ValueError, UserError):
        return math.inf
    noise = inputs.noise_variance * question.aggregator.squared_sensitivity
    reports = np.array([inputs.expected_reports])
    (errors,) = errors_of(plan, number, question, reports, np.array([noise]))
    return next(error.rmse for error in errors if error.statistic == focus.statistic.name)


def levers(design: Design, focus: Focus) -> list[Lever]:
    """One step in each setting that lowers the error, the best first."""
    plan = design.plan
    options = {"twice the devices": Change(expected_devices=2 * plan.expected_devices)}
    if longer := [one for one in _windows(design, focus) if one >= 2 * plan.time.window]:
        options[f'time.window = "{format_duration(longer[0])}"'] = Change(window=longer[0])
    if len(plan.cohorts) > 1:
        options["one cohort"] = Change(dimensions=())
    for dimension in plan.dimensions if len(plan.dimensions) > 1 else ():
        others = tuple(one for one in plan.dimensions if one is not dimension)
        options[f"no cohorts.{dimension.name}"] = Change(dimensions=others)
    if plan.version > 1 and len(plan.specs) > 1:
        weight, title = plan.specs[focus.question].weight, design.questions[focus.question].title
        words = f"weight = {2 * weight} for {title}, at the cost of the other questions"
        options[words] = Change(doubled_weight=focus.question)
    weaker = "{}.epsilon_per_period = {:g}, which weakens privacy".format
    if (local := plan.device.epsilon_per_period) and (more := _more_epsilon(local)):
        options[weaker("device", more)] = Change(device_epsilon=more)
    if more := _more_epsilon(plan.release.epsilon_per_period):
        options[weaker("release", more)] = Change(release_epsilon=more)
    if local and plan.device.reports_per_period > 1:
        options["device.reports_per_period = 1"] = Change(reports_per_period=1)
    for count in _more_reports(design):
        options[f"device.reports_per_period = {count}"] = Change(reports_per_period=count)
    if plan.secure and local:
        words = "no device.epsilon_per_period, which leaves nothing if the aggregators collude"
        options[words] = Change(no_local_noise=True)
    if local and plan.device.mechanism != "optimal":
        cost = ", which does not hide the trait" if plan.device.trait else ""
        options[f'device.mechanism = "optimal"{cost}'] = Change(device_mechanism="optimal")
    if plan.release.mechanism != "tree":
        options['release.mechanism = "tree"'] = Change(release_mechanism="tree")
    now = rmse_with(design, focus, Change())
    found = [Lever(words, rmse_with(design, focus, change)) for words, change in options.items()]
    helpful = [lever for lever in found if lever.rmse < 0.995 * now]
    return sorted(helpful, key=lambda lever: lever.rmse)


def needs(design: Design, focus: Focus, target: float) -> Needs:
    def least(choices: Sequence[Choice], change: Callable[[Choice], Change]) -> Choice | None:
        index = bisect.bisect_left(
            choices, True, key=lambda choice: rmse_with(design, focus, change(choice)) <= target
        )
        return choices[index] if index < len(choices) else None

    window = least(_windows(design, focus), lambda seconds: Change(window=seconds))
    randomized = design.plan.device.epsilon_per_period is not None
    counts = [] if randomized else _even_counts(design.plan)
    return Needs(
        least(_FLEETS, lambda devices: Change(expected_devices=devices)),
        None if window is None else format_duration(window),
        least(_EPSILONS if randomized else (), lambda epsilon: Change(device_epsilon=epsilon)),
        least(_EPSILONS, lambda epsilon: Change(release_epsilon=epsilon)),
        least(counts, lambda count: Change(reports_per_period=count)),
    )


def small_fleet_advice(design: Design, focus: Focus) -> str | None:
    """What to give up if the statistic is too noisy to use: short windows, or many cohorts."""
    plan, unit = design.plan, focus.statistic.unit
    if rmse_with(design, focus, Change()) < _TOO_NOISY * spread(design, focus):
        return None

    def expect(change: Change) -> str:
        rmse = float(f"{rmse_with(design, focus, change):.2g}")
        return f"expect about {rmse:,g} {unit or f'in {focus.statistic.name}'}"

    too_few = f"{plan.expected_devices:,} devices are too few for"
    short = design.span_seconds(focus.question) < DAY and not _grows_with_span(design, focus)
    if short and plan.expected_devices <= _SMALL_FLEET:
        daily = Change(window=DAY, period=DAY, reports_per_period=1, dimensions=())
        return (
            f"{too_few} {format_duration(plan.time.window)} windows. With daily windows "
            f'(window = "1d") and one cohort, {expect(daily)}. '
            "Start from examples/plans/study.toml."
        )
    if plan.version > 1 and len(plan.cohorts) > 1:
        return (
            f"{too_few} {len(plan.cohorts):,} cohorts. Each brings its own release noise into "
            f"roll-ups and the fleet too, so merge values or drop a dimension. With one cohort, "
            f"{expect(Change(dimensions=()))}."
        )
    return None


def _choices(design: Design) -> list[Focus]:
    return [
        Focus(number, statistic)
        for number, question in enumerate(design.questions)
        for statistic in question.collector.statistics
    ]


def _put(table: dict[str, Any], **values: object) -> None:
    table.update({key: value for key, value in values.items() if value is not None})


def _more_epsilon(epsilon: float) -> float | None:
    return min(1.5 * epsilon, WEAK_EPSILON) if epsilon < WEAK_EPSILON else None


def _even_counts(plan: Plan) -> list[int]:
    """The numbers of reports that a period's windows can share evenly."""
    windows = plan.time.windows
    return [count for count in range(1, min(windows, MOST_REPORTS) + 1) if windows % count == 0]


def _more_reports(design: Design) -> list[int]:
    """Without local noise, k reports divide the error by √k: four times as many, and the most."""
    plan = design.plan
    if plan.device.epsilon_per_period is not None:
        return []
    now, most = plan.device.reports_per_period, most_reports(design)
    step = next((count for count in _even_counts(plan) if count >= 4 * now), most)
    return sorted({count for count in (step, most) if now < count <= most})


def spread(design: Design, focus: Focus) -> float:
    """Between people, in the statistic's unit. Infinite where that means nothing."""
    question, statistic = design.questions[focus.question], focus.statistic
    if statistic.limits == (0, 1) and not statistic.unit:
        return _SPREAD_OF_A_SHARE
    return (
        question.grid.signal.spread if isinstance(question, Number) and statistic.unit else math.inf
    )


def _grows_with_span(design: Design, focus: Focus) -> bool:
    """Whether it is a total, so that a longer window would ask another question."""
    measurements = design.questions[focus.question].measurements
    return any(one.signal.additive or one.reduce == "sum" for one in measurements)


def _windows(design: Design, focus: Focus) -> list[int]:
    """Round lengths that cut the period into enough windows for the device's reports."""
    time = design.plan.time
    if design.questions[focus.question].span == "period" or _grows_with_span(design, focus):
        return [time.window]
    lengths = {time.window, time.period, *map(parse_duration, _WINDOWS.split())}
    longest = time.period // (1 if design.plan.secure else design.plan.device.reports_per_period)
    return sorted(length for length in lengths if time.period % length == 0 and length <= longest)
