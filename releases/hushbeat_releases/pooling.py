"""Estimates for ranges that lie across a hand-over, from a part under each plan.

A mean or a share is the sum of the parts' numerators over that of their denominators, each scaled
to wearers' time, so no part's value is weighed or hidden on its own. Counts of reports add up.
Other statistics are left out. Rows are suppressed as within one plan: by a forecast of the whole.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hushbeat_privacy import suppression
from hushbeat_privacy.estimates import Estimate, Totals
from hushbeat_privacy.question import Question
from hushbeat_privacy.ratios import pooled
from hushbeat_privacy.statistics import Statistic
from hushbeat_releases.ranges import Ranges
from hushbeat_releases.ratio_noise import means_and_shares
from hushbeat_releases.sides import Side


def poolable(question: Question) -> set[Statistic]:
    return {*means_and_shares(question), question.reports}


def pooled_estimates(sides: Sequence[Side], parts: Sequence[Ranges]) -> dict[Statistic, Estimate]:
    """For the statistics of the first side, which all later sides have. NaN where suppressed."""
    totals = [side.reader.totals(part) for side, part in zip(sides, parts, strict=True)]
    forecasts = [list(side.reader.forecasts(part)) for side, part in zip(sides, parts, strict=True)]
    ratios, expected = _pooled_ratios(sides, totals), []
    for index in (0, -1):
        sums, lengths = zip(*(some[index] for some in forecasts), strict=True)
        likely = [replace(own, sums=one) for own, one in zip(totals, sums, strict=True)]
        expected.append((_pooled_ratios(sides, likely), np.min(lengths, axis=0)))
    estimates = {}
    for statistic in sides[0].statistics:
        if statistic.measure == "reports":
            counts = [
                side.collector.estimate(own)[side.statistics[statistic]]
                for side, own in zip(sides, totals, strict=True)
            ]
            estimates[statistic] = Estimate.normal(
                *np.sum([(one.value, one.variance) for one in counts], axis=0)
            )
        elif (estimate := ratios.get(statistic)) is not None:
            clear = [suppression.marked_down(f[statistic].clarity, n) for f, n in expected]
            shown = suppression.shown(estimate.clarity, np.min(clear, axis=0))
            limits = statistic.limits or (-np.inf, np.inf)
            estimates[statistic] = estimate.clipped(*limits).only_where(shown)
    return estimates


def _pooled_ratios(sides: Sequence[Side], totals: Sequence[Totals]) -> dict[Statistic, Estimate]:
    ratios = [side.question.ratios(own) for side, own in zip(sides, totals, strict=True)]
    scales, estimates = [side.seconds_a_report for side in sides], {}
    for statistic in sides[0].statistics:
        parts = [
            own.get(side.statistics[statistic]) for side, own in zip(sides, ratios, strict=True)
        ]
        if all(parts):
            estimates[statistic] = pooled([part for part in parts if part], scales)
    return estimates
