"""The errors to expect from a plan, before any data.

A forecast feeds each question's own estimator the totals of a generic population, so it cannot
drift from the intervals that are released.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hushbeat_core.arrays import Floats
from hushbeat_privacy.design import Design
from hushbeat_privacy.estimates import Estimate, Totals
from hushbeat_privacy.plan import Plan
from hushbeat_privacy.question import Question
from hushbeat_privacy.release.sensitivity import Strategy
from hushbeat_privacy.release.tuning import range_variances
from hushbeat_privacy.signals import SignalSpec
from hushbeat_privacy.statistics import Statistic
from hushbeat_privacy.suppression import usually_shown

SOURCES = ("sampling", "local", "release")
_HOUR = 3600
_DEVIATIONS = np.linspace(-6, 6, 121)


@dataclass(frozen=True)
class Error:
    """The root mean squared error of one group's statistic, and each source's part in it."""

    statistic: str
    view: str
    rmse: float
    sampling: float
    local: float
    release: float
    dominant: str
    shown: bool  # False if most rows would be suppressed, once the store has some history
    unit: str  # empty for counts and shares


def forecast(design: Design) -> list[Error]:
    """For a cohort of the mean size."""
    return forecast_groups(design, [1 / len(design.plan.cohorts)], [1])[0]


def forecast_groups(
    design: Design, shares: Sequence[float], cells: Sequence[int]
) -> list[list[Error]]:
    """For each group, given its share of the fleet and the number of cells that it sums."""
    plan = design.plan
    by_group: list[list[Error]] = [[] for _ in shares]
    for number, question in enumerate(design.questions):
        variances = design.noise_variances(number)
        in_period = plan.time.period // design.span_seconds(number)
        reports = np.multiply(shares, plan.expected_reports(number) * len(plan.cohorts))
        for view, spans in _views(plan, question):
            noise = noise_of(design.strategy_of(number), variances, in_period, spans)
            found = errors_of(
                plan, number, question, reports * spans, np.multiply(cells, noise), view
            )
            for errors, more in zip(by_group, found, strict=True):
                errors += more
    return by_group


def generic_priors(design: Design) -> dict[str, list[str]]:
    """By signal, the keys of `[signals.NAME]` that the forecast needs and the plan leaves out."""
    missing: dict[str, list[str]] = {}
    for question in design.questions:
        for measurement in question.measurements:
            name = measurement.signal.name
            given = design.plan.signals.get(name, SignalSpec())
            needed = ("daily_change",) if measurement.baseline_days else ("mean", "spread")
            for key in ("share_with_value", *needed):
                if getattr(given, key) is None and key not in missing.setdefault(name, []):
                    missing[name].append(key)
    return missing


def running_total_variance(design: Design) -> float:
    """The largest noise variance of a count from the period's start, in units of 1/(2ρ)."""
    number = design.leading_question
    unit = design.questions[number].aggregator.squared_sensitivity / (2 * design.rho)
    variances = [variance / unit for variance in design.noise_variances(number)]
    stops = np.arange(design.plan.time.period // design.span_seconds(number)) + 1
    return float(range_variances(design.strategy_of(number), variances, 0 * stops, stops).max())


def noise_of(strategy: Strategy, variances: Sequence[float], in_period: int, spans: int) -> float:
    """The release noise's variance in a sum of so many spans, averaged over the period."""
    stops = np.arange(spans, in_period + 1)
    return float(range_variances(strategy, variances, stops - spans, stops).mean())


def errors_of(
    plan: Plan,
    number: int,
    question: Question,
    reports: Floats,
    noise: Floats,
    view: str = "window",
) -> list[list[Error]]:
    """Each statistic's error, for each number of reports and variance of release noise.

    That of a curve is the median over its parts.
    """
    sums = np.outer(reports, question.reference.typical_features())
    rate, exact = plan.sampling_rate(number), np.zeros(len(sums))
    whole, before_release, census = (
        question.collector.estimate(Totals(sums, variance, sampling_rate))
        for variance, sampling_rate in ((noise, rate), (exact, rate), (exact, 1.0))
    )
    parts_of: dict[str, list[Statistic]] = {}
    for key in whole:
        parts_of.setdefault(key.name, []).append(key)
    by_row: list[list[Error]] = [[] for _ in sums]
    for name, keys in parts_of.items():
        total, sampled, local = (
            np.median([estimates[key].variance for key in keys], axis=0)
            for estimates in (whole, before_release, census)
        )
        figures = np.sqrt(np.maximum([total, sampled - local, local, total - sampled], 0))
        shown = np.any([usually_shown(whole[key].clarity) for key in keys], axis=0)
        if plan.version > 1:  # so that the figures for older plans stay as they were
            figures *= np.where(shown, _effect_of_limits(keys[0], whole[keys[0]]), 1)
        for row, (rmse, *parts) in enumerate(figures.T.tolist()):
            sources = dict(zip(SOURCES, parts, strict=True))
            dominant, unit = SOURCES[int(np.argmax(parts))], keys[0].unit
            error = Error(
                name, view, rmse, **sources, dominant=dominant, shown=bool(shown[row]), unit=unit
            )
            by_row[row].append(error)
    return by_row


def _effect_of_limits(statistic: Statistic, estimate: Estimate) -> Floats:
    """The released value's error as a multiple of its standard error.

    Clipping lowers it for a share near 0 or 1. It is higher for a noisy standard deviation, which
    is the root of a variance that may come out near zero.
    """
    value = estimate.value[:, None]
    error = np.sqrt(np.maximum(estimate.variance, 1e-30))[:, None]
    if statistic.limits is None or statistic.part is not None:
        return np.ones(len(value))
    if statistic.measure == "sd":
        of_variance = 2 * error * np.maximum(value, 2 * error)
        outcomes = np.sqrt(np.maximum(value**2 + of_variance * _DEVIATIONS, 0))
    else:
        outcomes = value + error * _DEVIATIONS
    misses = (np.clip(outcomes, *statistic.limits) - value) / error
    factor: Floats = np.sqrt(np.average(misses**2, axis=1, weights=np.exp(-(_DEVIATIONS**2) / 2)))
    return factor


def _views(plan: Plan, question: Question) -> Iterator[tuple[str, int]]:
    """Each view's name and length in spans. `to-date` is taken at the period's end."""
    span = plan.time.length(question.span)
    yield "window", 1
    if span < _HOUR < plan.time.period and _HOUR % span == 0:
        yield "trailing:1h", _HOUR // span
    if span < plan.time.period:
        yield "to-date", plan.time.period // span
