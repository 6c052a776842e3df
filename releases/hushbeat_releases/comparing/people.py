"""The people behind a group's reports in a span, and the variance that they add to a difference."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from hushbeat_core.arrays import Ints
from hushbeat_privacy.between_people import (
    cautious_spread,
    people_behind,
    variance_between_people,
    widest_spread,
)
from hushbeat_privacy.ratios import pooled
from hushbeat_releases.comparing.selection import Part
from hushbeat_releases.comparing.terms import Term

# The plan's `sd`; the most that a mean's range allows; or what follows from a share itself.
SpreadSource = Literal["released", "bound", "share"]
# A bound is taken as if this many more people stood at the middle of the range, so that a share
# of 0 among few people still has a spread (Agresti and Caffo, 2000).
_IMAGINED_PEOPLE = 2


@dataclass(frozen=True)
class People:
    count: float  # with a value, on average over the span
    mean: float
    spread: float
    source: SpreadSource

    @classmethod
    def of(cls, parts: Sequence[Part], cells: Sequence[Ints]) -> Self:
        """`cells` has the group's cells under each part's plan."""
        each = [cls._of_part(*pair) for pair in zip(parts, cells, strict=True)]
        seconds = np.array([part.seconds for part in parts])
        counts, means, spreads = np.transpose([(p.count, p.mean, p.spread) for p in each])
        weights = seconds * np.maximum(counts, 1e-9)
        mean = np.average(means, weights=weights)
        spread = math.sqrt(np.average(spreads**2 + (means - mean) ** 2, weights=weights))
        source = "bound" if any(one.source == "bound" for one in each) else each[0].source
        return cls(float(np.average(counts, weights=seconds)), float(mean), spread, source)

    @classmethod
    def _of_part(cls, part: Part, cells: Ints) -> Self:
        limits = part.statistic.limits or (-math.inf, math.inf)
        middle, is_mean = sum(limits) / 2, part.statistic.measure == "mean"
        if not len(cells):
            return cls(0, middle, 0, "released" if is_mean else "share")
        totals = part.totals(cells)
        ratio = part.side.question.ratios(totals)[part.statistic]
        count = people_behind(ratio.bottom[0], part.seconds / part.side.seconds_a_report)
        estimate = pooled([ratio], [1])
        mean = float(np.clip(estimate.value[0], *limits))
        error = math.sqrt(estimate.variance[0])
        inward = np.clip(middle, mean - error, mean + error)
        inward += (middle - inward) * _IMAGINED_PEOPLE / (count + _IMAGINED_PEOPLE)
        bound = widest_spread(limits, inward)
        for statistic, sd in part.side.collector.estimate(totals).items() if is_mean else ():
            if statistic.measure == "sd" and sd.clarity[0] >= 1 and count >= 2:
                bessel = math.sqrt(count / (count - 1))
                spread = bessel * cautious_spread(sd.value[0], sd.high[0])
                return cls(count, mean, min(spread, bound), "released")
        return cls(count, mean, bound, "bound" if is_mean else "share")

    @classmethod
    def behind(cls, term: Term) -> Self:
        return cls.of(term.parts, [part.cells(term.group) for part in term.parts])


@dataclass(frozen=True)
class Contribution:
    """The variance that one set of people adds to a difference. A span's sets do not overlap."""

    variance: float
    freedom: float  # the degrees of freedom of its estimate

    @classmethod
    def of(cls, people: People, variance: float) -> Self:
        return cls(variance, max(people.count - 1, 1) if people.source == "released" else math.inf)


def contributions(terms: Sequence[Term], people: Sequence[People]) -> list[Contribution]:
    """The variance between people in one span's terms, of which there are one or two.

    Groups that overlap are split into those only in the first, only in the second, and in both.
    The last count with both signs, so they partly cancel.
    """
    cells = [[part.cells(term.group) for part in term.parts] for term in terms]
    shared = list(map(np.intersect1d, *cells)) if len(terms) == 2 else []
    if not any(map(len, shared)):
        return [Contribution.of(p, variance_between_people(p.spread, p.count)) for p in people]
    weights = np.array([t.sign / max(p.count, 1) for t, p in zip(terms, people, strict=True)])
    means, found = np.array([one.mean for one in people]), []
    for members, some in (
        ([0], list(map(np.setdiff1d, cells[0], shared))),
        ([1], list(map(np.setdiff1d, cells[1], shared))),
        ([0, 1], shared),
    ):
        these = People.of(terms[0].parts, some)
        offset = weights[members] @ (these.mean - means[members])
        a_person = (weights[members].sum() * these.spread) ** 2 + offset**2
        found.append(Contribution.of(these, float(these.count * a_person)))
    return found
