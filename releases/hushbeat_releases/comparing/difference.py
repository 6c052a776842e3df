"""A comparison's answer: the difference, its 95% interval, and what went into them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import stdtrit

from hushbeat_core.times import format_time
from hushbeat_privacy.statistics import Statistic
from hushbeat_releases.chain import Chain
from hushbeat_releases.comparing.noise import noise_variance
from hushbeat_releases.comparing.notes import notes
from hushbeat_releases.comparing.people import People, contributions
from hushbeat_releases.comparing.request import Comparison
from hushbeat_releases.comparing.selection import select
from hushbeat_releases.comparing.terms import Term
from hushbeat_releases.rows import DECIMALS
from hushbeat_releases.store import Store

_NUMBERS = ("difference", "low", "high", "standard_error", "noise_error", "people_error")


def comparison_report(source: Store | Chain, comparison: Comparison) -> dict[str, Any]:
    """Plain values, ready for JSON. The difference is None if any of its terms is suppressed."""
    statistic, spans = select(Chain.of(source), comparison)
    names = comparison.cohorts
    terms = [
        Term((-1) ** (span + group), group, parts)
        for span, parts in enumerate(spans)
        for group in range(len(names))
    ]
    people = [People.behind(term) for term in terms]
    suppressed = not all(np.isfinite(term.shown.value[0]) for term in terms)
    numbers = [math.nan] * len(_NUMBERS) if suppressed else _numbers(statistic, terms, people)
    parts = [part for some in spans for part in some]
    return {
        "statistic": statistic.name,
        "unit": statistic.unit,
        **dict(zip(_NUMBERS, map(_rounded, numbers), strict=True)),
        "suppressed": suppressed,
        "revision": max(int(part.ranges.revisions[0]) for part in parts),
        "final": all(part.side.reader.final(part.ranges).all() for part in parts),
        "clock": parts[0].side.reader.store.lock.plan.time.clock,
        "terms": [_described(names[t.group], t, p) for t, p in zip(terms, people, strict=True)],
        "notes": list(notes(comparison, spans)),
    }


def _numbers(statistic: Statistic, terms: Sequence[Term], people: Sequence[People]) -> list[float]:
    groups = 1 + terms[-1].group
    sources = [
        one
        for first in range(0, len(terms), groups)
        for one in contributions(terms[first : first + groups], people[first : first + groups])
    ]
    noise, between = noise_variance(terms), sum(one.variance for one in sources)
    error = math.sqrt(noise + between)
    # Welch and Satterthwaite's degrees of freedom, since few people tell little of their spread.
    of_variance = sum(one.variance**2 / one.freedom for one in sources)
    margin = error * stdtrit(error**4 / of_variance if of_variance else math.inf, 0.975)
    difference = sum(term.sign * term.shown.value[0] for term in terms)
    unclipped = sum(term.sign * term.estimate.value[0] for term in terms)
    least, most = statistic.limits or (-math.inf, math.inf)
    possible = (most - least) * len(terms) / 2
    low = max(min(unclipped - margin, difference), -possible)
    high = min(max(unclipped + margin, difference), possible)
    return [difference, low, high, error, math.sqrt(noise), math.sqrt(between)]


def _described(cohort: str, term: Term, people: People) -> dict[str, Any]:
    since, until = term.parts[0].ranges.starts[0], term.parts[-1].ranges.stops[-1]
    value = _rounded(term.shown.value[0])
    return {
        "sign": term.sign,
        "cohort": cohort,
        "since": format_time(since),
        "until": format_time(until),
        "missing_seconds": int(until - since) - sum(part.seconds for part in term.parts),
        "value": value,
        "people": None if value is None else round(people.count),
        "sd": None if value is None else _rounded(people.spread),
        "sd_source": people.source,
    }


def _rounded(number: float) -> float | None:
    return round(float(number), DECIMALS) + 0.0 if math.isfinite(number) else None
