"""Warnings of questions whose limits miss the values to expect, as when a unit is mistaken."""

import math
from collections.abc import Iterator

from hushbeat_privacy.measurements import Measurement
from hushbeat_privacy.plan import Plan
from hushbeat_privacy.question import QuestionSpec
from hushbeat_privacy.questions.category import CategorySpec
from hushbeat_privacy.questions.number import NumberSpec
from hushbeat_privacy.questions.regression import RegressionSpec
from hushbeat_privacy.questions.yes_no import YesNoSpec
from hushbeat_privacy.signals import HEART_RATE

_UNCLIPPED = (-1e15, 1e15)
# A range that holds less of the prior than this is taken for a mistake.
_LEAST_SHARE_IN_RANGE = 0.001
# A threshold may well ask about rare values, so it is doubted only this far from the mean.
_FURTHEST_SPREADS = 6
# No minute holds this part of a usual day's total.
_MOST_OF_A_DAY = 0.1

Limits = tuple[str, Measurement, tuple[float, ...]]


def measurement_warnings(plan: Plan) -> list[str]:
    return [
        f"The question {spec.name}: {doubt}"
        for spec in plan.question
        for key, measurement, limits in _limits(plan, spec)
        if (doubt := _doubt(key, measurement, limits, plan.time.length(spec.covers)))
    ]


def _limits(plan: Plan, spec: QuestionSpec) -> Iterator[Limits]:
    """Each key that a measurement is clipped to or compared with, and its numbers."""
    measurements = spec.measurements(plan.known_signals)
    if isinstance(spec, NumberSpec | RegressionSpec) and spec.range:
        yield "range", measurements[0], spec.range
    if isinstance(spec, RegressionSpec) and spec.against_range:
        yield "against_range", measurements[1], spec.against_range
    if isinstance(spec, CategorySpec) and spec.edges:
        yield "edges", measurements[0], spec.edges
    if isinstance(spec, YesNoSpec) and not spec.for_at_least:
        for key, limit in ("above", spec.above), ("below", spec.below):
            if limit is not None:
                yield key, measurements[0], (limit,)


def _doubt(
    key: str, measurement: Measurement, limits: tuple[float, ...], span_seconds: int
) -> str | None:
    signal = measurement.signal
    if not signal.spread:
        return None
    if signal.additive and measurement.reduce not in ("mean", "sum"):
        if signal.daily or max(limits) < _MOST_OF_A_DAY * signal.typical:
            return None
        return (
            f'`reduce = "{measurement.reduce}"` picks among the totals of single minutes, but '
            f'`{key}` suits those of days. For a day\'s {signal.title}, write `reduce = "mean"`.'
        )
    # The prior of a signal with many readings a day says little of their extremes.
    if not signal.daily and measurement.reduce not in ("mean", "sum"):
        return None
    prior = measurement.expected(span_seconds, _UNCLIPPED, 1)
    mean, spread = prior.prior_moments()
    if key.endswith("range"):
        values, density = prior.prior()
        inside = density[(values >= limits[0]) & (values <= limits[1])].sum()
        missed = inside < _LEAST_SHARE_IN_RANGE * density.sum()
        missed &= not limits[0] <= mean <= limits[1]
    else:
        far = all(abs(limit - mean) > _FURTHEST_SPREADS * spread for limit in limits)
        missed = far and prior.normal and signal.name != HEART_RATE.name
    if not missed:
        return None
    decimals = 1 - math.floor(math.log10(spread))
    usual = f"{round(mean, decimals) + 0:,g} ± {round(spread, decimals):,g} {signal.unit}"
    if measurement.baseline_days:
        remedy = "With a `baseline`, the value is the change from the wearer's own median."
    else:
        remedy = "Check the unit, or add a `baseline` if it is a change from the wearer's normal."
    return (
        f"`{key}` lies far from the values to expect, about {usual}, so nearly every device "
        f"would give the same answer. {remedy}"
    )
