"""The errors to expect from a plan, before any data.

A forecast feeds each question's own estimator the totals of a generic population, so it cannot
drift from the intervals that are released.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hushbeat_privacy.design import Design
from hushbeat_privacy.estimates import Totals
from hushbeat_privacy.plan import Plan
from hushbeat_privacy.question import Question
from hushbeat_privacy.release.sensitivity import Strategy
from hushbeat_privacy.release.tuning import range_variances
from hushbeat_privacy.suppression import usually_shown

SOURCES = ("sampling", "local", "release")
_HOUR = 3600


@dataclass(frozen=True)
class Error:
    """The root mean squared error of one cohort's statistic, and each source's part in it."""

    statistic: str
    view: str
    rmse: float
    sampling: float
    local: float
    release: float
    dominant: str
    shown: bool  # False if most rows would be suppressed, once the store has some history


def forecast(design: Design) -> list[Error]:
    errors = []
    for number, question in enumerate(design.questions):
        variances = [scale**2 for scale in design.noise_scales[number]]
        in_period = design.plan.time.period // design.span_seconds(number)
        for view, spans in _views(design.plan, question):
            noise = noise_of(design.strategy_of(number), variances, in_period, spans)
            errors += errors_of(design.plan, number, question, noise, view, spans)
    return errors


def running_total_variance(design: Design) -> float:
    """The largest noise variance of a count from the period's start, in units of 1/(2ρ)."""
    number = design.leading_question
    unit = design.questions[number].aggregator.squared_sensitivity / (2 * design.rho)
    variances = [scale**2 / unit for scale in design.noise_scales[number]]
    stops = np.arange(design.plan.time.period // design.span_seconds(number)) + 1
    return float(range_variances(design.strategy_of(number), variances, 0 * stops, stops).max())


def noise_of(strategy: Strategy, variances: Sequence[float], in_period: int, spans: int) -> float:
    """The release noise's variance in a sum of so many spans, averaged over the period."""
    stops = np.arange(spans, in_period + 1)
    return float(range_variances(strategy, variances, stops - spans, stops).mean())


def errors_of(
    plan: Plan, number: int, question: Question, noise: float, view: str = "window", spans: int = 1
) -> list[Error]:
    sums = question.reference.typical_features()[None] * plan.expected_reports(number) * spans
    rate = plan.sampling_rate(number)
    whole, before_release, census = (
        question.collector.estimate(Totals(sums, np.array([variance]), sampling_rate))
        for variance, sampling_rate in ((noise, rate), (0.0, rate), (0.0, 1.0))
    )
    errors = []
    for name in dict.fromkeys(key.name for key in whole):
        keys = [key for key in whole if key.name == name]
        total, sampled, local = (
            float(np.median([estimates[key].variance[0] for key in keys]))
            for estimates in (whole, before_release, census)
        )
        parts = (max(sampled - local, 0) ** 0.5, local**0.5, max(total - sampled, 0) ** 0.5)
        shown = any(usually_shown(whole[key].clarity)[0] for key in keys)
        dominant = SOURCES[int(np.argmax(parts))]
        errors.append(Error(name, view, total**0.5, *parts, dominant, shown))
    return errors


def _views(plan: Plan, question: Question) -> Iterator[tuple[str, int]]:
    """Each view's name and length in spans. `to-date` is taken at the period's end."""
    span = plan.time.length(question.span)
    yield "window", 1
    if span < _HOUR < plan.time.period and _HOUR % span == 0:
        yield "trailing:1h", _HOUR // span
    if span < plan.time.period:
        yield "to-date", plan.time.period // span
