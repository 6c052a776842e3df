"""One group's mean or share over one span: what a comparison adds or takes away."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hushbeat_privacy.estimates import Estimate
from hushbeat_privacy.ratios import pooled
from hushbeat_privacy.suppression import BEYOND_DOUBT
from hushbeat_releases.comparing.selection import Part
from hushbeat_releases.pooling import pooled_estimates
from hushbeat_releases.ratio_noise import RatioNoise


@dataclass(frozen=True)
class Term:
    sign: int
    group: int
    parts: Sequence[Part]

    @cached_property
    def noise(self) -> list[RatioNoise]:
        """The ratio and its sources of noise, for each part."""
        return [
            RatioNoise.of(part.side.question, part.totals(part.cells(self.group)))[part.statistic]
            for part in self.parts
        ]

    @cached_property
    def estimate(self) -> Estimate:
        """One row, neither clipped nor suppressed. Its variance is that of the noise alone."""
        scales = [part.side.seconds_a_report for part in self.parts]
        return pooled([noise.ratio for noise in self.noise], scales)

    @cached_property
    def wearer_seconds(self) -> float:
        """The time with a value that its reports stand for."""
        pairs = zip(self.parts, self.noise, strict=True)
        return float(sum(part.side.seconds_a_report * one.ratio.bottom[0] for part, one in pairs))

    @cached_property
    def shown(self) -> Estimate:
        """As an export of its span would show it: clipped, and NaN if suppressed."""
        if self.estimate.clarity[0] >= BEYOND_DOUBT:
            return self.estimate.clipped(*self.parts[0].statistic.limits or (-np.inf, np.inf))
        column = np.array([self.group])
        sides, ranges = [], []
        for part in self.parts:
            for row in range(len(part.ranges.starts)):
                sides.append(part.side.narrowed(column))
                ranges.append(part.ranges[np.array([row])])
        return next(iter(pooled_estimates(sides, ranges).values()))
