"""The errors to expect from a plan, before any data.

A forecast feeds each question's own estimator the totals of a generic population, so it cannot
drift from the intervals that are released.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hushbeat_privacy.estimates import Totals, exported_name
from hushbeat_privacy.plan import Plan
from hushbeat_privacy.questions.base import Question
from hushbeat_privacy.release.sensitivity import Strategy
from hushbeat_privacy.release.tuning import range_variances
from hushbeat_schemas.locks import Lock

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
    shown: bool  # False where the noise would usually drown it


def forecast(lock: Lock) -> list[Error]:
    errors = []
    for number, question in enumerate(lock.questions):
        variances = [scale**2 for scale in lock.noise_scales[number]]
        in_period = lock.plan.time.period // lock.span_seconds(number)
        for view, spans in _views(lock.plan, question):
            noise = noise_of(lock.strategy_of(number), variances, in_period, spans)
            errors += errors_of(lock.plan, number, question, noise, view, spans)
    return errors


def running_total_variance(lock: Lock) -> float:
    """The worst over a period, for a count, in units of 1/(2ρ)."""
    unit = lock.questions[0].squared_sensitivity / (2 * lock.rho)
    variances = [scale**2 / unit for scale in lock.noise_scales[0]]
    stops = np.arange(lock.plan.time.windows) + 1
    return float(range_variances(lock.strategy, variances, 0 * stops, stops).max())


def noise_of(strategy: Strategy, variances: Sequence[float], in_period: int, spans: int) -> float:
    """The release noise's variance in a sum of so many spans, averaged over the period."""
    stops = np.arange(spans, in_period + 1)
    return float(range_variances(strategy, variances, stops - spans, stops).mean())


def errors_of(
    plan: Plan, number: int, question: Question, noise: float, view: str = "window", spans: int = 1
) -> list[Error]:
    sums = question.typical_features()[None] * plan.expected_reports(number) * spans
    rate = plan.sampling_rate(number)
    whole, before_release, census = (
        question.read(Totals(sums, np.array([variance]), sampling_rate))
        for variance, sampling_rate in ((noise, rate), (0.0, rate), (0.0, 1.0))
    )
    errors = []
    for name in dict.fromkeys(exported_name(key) for key in whole):
        keys = [key for key in whole if exported_name(key) == name]
        total, sampled, local = (
            float(np.median([estimates[key].variance[0] for key in keys]))
            for estimates in (whole, before_release, census)
        )
        parts = [max(part, 0.0) ** 0.5 for part in (sampled - local, local, total - sampled)]
        shown = any(whole[key].clarity[0] >= 1 for key in keys)
        dominant = SOURCES[int(np.argmax(parts))]
        errors.append(Error(name, view, total**0.5, parts[0], parts[1], parts[2], dominant, shown))
    return errors


def _views(plan: Plan, question: Question) -> Iterator[tuple[str, int]]:
    """Each view's name and length in spans. `to-date` is taken at the period's end."""
    span = plan.time.length(question.span)
    yield "window", 1
    if span < _HOUR < plan.time.period and _HOUR % span == 0:
        yield "trailing:1h", _HOUR // span
    if span < plan.time.period:
        yield "to-date", plan.time.period // span
