"""What each window says about a mean or a share, whether or not its own row is suppressed.

A ratio of two noisy totals is biased and wild where the denominator is unclear. `top - value *
bottom` is neither: its mean is zero at the true value. The model fits that, weighed by a
denominator that is averaged over as many neighbours as it takes to be clear.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from hushbeat_core.arrays import Bools, Floats, Ints
from hushbeat_privacy.estimates import Totals
from hushbeat_privacy.question import Question
from hushbeat_privacy.statistics import Statistic
from hushbeat_privacy.suppression import clarity_of_total
from hushbeat_releases.ratio_noise import RatioNoise

# A denominator is averaged over ever more windows on either side, until it has this clarity or
# contradicts a narrower average by this many deviations, as where a fleet arrives (Lepski, 1990).
_RADII, _CLEAR, _CONTRADICTION = (1, 3, 9, 27, 81), 4.0, 3.5
_NO_REPORTS = 1e-3


@dataclass(frozen=True)
class Evidence:
    """Arrays of groups by windows. `top` and `bottom` are in units of the averaged denominator."""

    top: Floats
    bottom: Floats
    rough: Floats  # a first guess at the value
    report_variance: Floats  # of `top - value * bottom`, independently in each window
    release_gain: Floats  # its deviation from release noise of deviation 1 in each cell's features
    populated: Bools  # whether anybody is known to report, then or nearby

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.hstack([getattr(x, one.name) for x in parts]) for one in fields(cls)))

    @classmethod
    def none(cls, groups: int, windows: int) -> Self:
        zeros = np.zeros((groups, windows))
        return cls(zeros, zeros, zeros, zeros + np.inf, zeros, zeros > 0)

    def among(self, rows: Ints, groups: int) -> Self:
        """This evidence in the given `rows` of a table of `groups`, whose other rows have none."""
        wider = self.none(groups, self.top.shape[1])
        columns = [getattr(wider, one.name).copy() for one in fields(self)]
        for column, one in zip(columns, fields(self), strict=True):
            column[rows] = getattr(self, one.name)
        return type(self)(*columns)


def evidence_of(
    question: Question, statistics: Sequence[Statistic], totals: Totals, cells: Ints, nearby: int
) -> dict[Statistic, Evidence]:
    """`cells` counts each group's. A window is populated if those within `nearby` of it are."""

    def by_group(rows: Floats) -> Floats:
        return rows.reshape(-1, len(cells)).T

    ratios = question.ratios(totals)
    # Coverage is among all reports. The rest are among fewer, so they decide.
    weakest = min(ratios.items(), key=lambda pair: pair[0].measure == "coverage")[1]
    bottom, variance = (by_group(x).T for x in (weakest.bottom, weakest.bottom_variance))
    radii, populated = _radii(bottom, variance, nearby)
    sums, counts = _sums_within(totals.sums.reshape(*radii.shape, -1), radii[:, :, None])
    averaged = replace(
        totals,
        sums=(sums / counts).reshape(totals.sums.shape),
        noise_variance=totals.noise_variance / counts.ravel(),
    )
    found, noises = {}, RatioNoise.of(question, averaged)
    for statistic in statistics:
        own, noise = ratios[statistic], noises[statistic]
        count = np.maximum(noise.ratio.bottom, _NO_REPORTS)
        rough = np.clip(noise.ratio.top / count, *(statistic.limits or (-np.inf, np.inf)))
        reports = np.where(count > _NO_REPORTS, noise.of_reports(rough) / count**2, np.inf)
        gain = np.sqrt(noise.release_gain(rough) * np.tile(cells, len(radii))) / count
        ratio = by_group(own.top / count), by_group(own.bottom / count), by_group(rough)
        found[statistic] = Evidence(*ratio, by_group(reports), by_group(gain), populated.T)
    return found


def _radii(bottom: Floats, variance: Floats, nearby: int) -> tuple[Ints, Bools]:
    """For each window and group, how far to average, and whether it is populated."""
    radii, clarity = np.zeros(bottom.shape, np.int64), clarity_of_total(bottom, variance)
    margin, populated = _CONTRADICTION * np.sqrt(variance), clarity >= 1
    low, high, widening = bottom - margin, bottom + margin, clarity < _CLEAR
    for radius in _RADII:
        total, counts = _sums_within(bottom, np.full_like(radii, radius))
        noise = _sums_within(variance, np.full_like(radii, radius))[0]
        mean, margin = total / counts, _CONTRADICTION * np.sqrt(noise) / counts
        clarity = clarity_of_total(total, noise)
        widening &= (low <= mean) & (mean <= high)
        radii[widening] = radius
        populated |= (clarity >= 1) & (widening | (radius <= nearby))
        low, high = np.maximum(low, mean - margin), np.minimum(high, mean + margin)
        widening &= clarity < _CLEAR
    return radii, populated


def _sums_within(values: Floats, radii: Ints) -> tuple[Floats, Ints]:
    """Along the first axis, the sums of the entries within each one's radius, and their number."""
    running = np.cumulative_sum(values, axis=0, include_initial=True)
    places = np.arange(len(values)).reshape(-1, *[1] * (values.ndim - 1))
    first, stop = np.maximum(places - radii, 0), np.minimum(places + radii + 1, len(values))
    sums = np.take_along_axis(running, stop, 0) - np.take_along_axis(running, first, 0)
    return sums, stop - first
