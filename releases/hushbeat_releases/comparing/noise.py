"""The variance of the noise in a sum of terms, which may share cells, windows or tree nodes."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations, product

import numpy as np

from hushbeat_core.arrays import Floats
from hushbeat_releases.comparing.selection import Part
from hushbeat_releases.comparing.terms import Term
from hushbeat_releases.ranges import Ranges
from hushbeat_releases.ratio_noise import RatioNoise


def noise_variance(terms: Sequence[Term]) -> float:
    """Local noise, release noise and the sampling of reports, by the delta method."""
    own = sum(float(term.estimate.variance[0]) for term in terms)
    shared = sum(a.sign * b.sign * _covariance(a, b) for a, b in combinations(terms, 2))
    return max(own + 2 * shared, 0)


def _covariance(a: Term, b: Term) -> float:
    values, total = (a.estimate.value, b.estimate.value), 0.0
    for (one, noise), other in product(zip(a.parts, a.noise, strict=True), b.parts):
        if one.side is not other.side:
            continue
        cells = np.intersect1d(one.cells(a.group), other.cells(b.group))
        if not len(cells):
            continue
        release = len(cells) * _release_covariance(one, other)
        covariance = release * _between(noise.release_gain, *values)
        if (both := _overlap(one, other)) is not None:
            shared = RatioNoise.of(one.side.question, both.totals(cells))[one.statistic]
            covariance += _between(shared.of_reports, *values)
        total += one.side.seconds_a_report**2 * covariance
    return total / (a.wearer_seconds * b.wearer_seconds)


def _between(variance_at: Callable[[Floats], Floats], first: Floats, second: Floats) -> float:
    """The covariance of `top - value * bottom` at two values, from its quadratic variance."""
    middle = variance_at((first + second) / 2)
    return float((2 * middle - (variance_at(first) + variance_at(second)) / 2)[0])


def _overlap(one: Part, other: Part) -> Part | None:
    starts = np.maximum.outer(one.ranges.starts, other.ranges.starts).ravel()
    stops = np.minimum.outer(one.ranges.stops, other.ranges.stops).ravel()
    both = Ranges(starts, stops, np.full(len(starts), one.ranges.revisions[0]))
    rows = np.flatnonzero(starts < stops)
    return replace(one, ranges=both[rows]) if len(rows) else None


def _release_covariance(one: Part, other: Part) -> float:
    """The covariance of two parts' release noise, in one feature of one cell.

    Ranges in one period are read from the same nodes, so they covary even if they do not overlap.
    """
    lock, number = one.side.reader.store.lock, one.side.reader.question
    ours, theirs = _by_period(one), _by_period(other)
    pairs = Counter(
        pair for period in ours for pair in product(ours[period], theirs.get(period, ()))
    )
    strategy, variances = lock.strategy_of(number), lock.noise_variances(number)
    a_revision = sum(
        count * strategy.covariance(variances, *np.transpose(pair))[0, 1]
        for pair, count in pairs.items()
    )
    return float(a_revision * (one.ranges.revisions[0] + 1))


def _by_period(part: Part) -> dict[int, list[tuple[int, int]]]:
    """For each period, what the ranges cover of it, in spans from its start."""
    time, span = part.side.reader.store.lock.plan.time, part.side.reader.grain_seconds
    covered: dict[int, list[tuple[int, int]]] = {}
    for start, stop in zip(part.ranges.starts.tolist(), part.ranges.stops.tolist(), strict=True):
        for period in range(time.period_start(start), stop, time.period):
            within = max(start - period, 0) // span, min(stop - period, time.period) // span
            covered.setdefault(period, []).append(within)
    return covered
