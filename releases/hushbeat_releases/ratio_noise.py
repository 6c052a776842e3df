"""Means and shares as ratios of totals, with their noise split by its source.

Release noise is correlated between the windows of a period. The noise in the reports is not. A
reader that combines ranges needs the two apart.
"""

from dataclasses import dataclass, replace

import numpy as np

from hushbeat_core.arrays import Floats
from hushbeat_privacy.estimates import Totals
from hushbeat_privacy.question import Question
from hushbeat_privacy.ratios import Ratio
from hushbeat_privacy.statistics import Statistic

# Release noise of this variance leaves no trace of any other.
_OVERWHELMING = 1e36


def means_and_shares(question: Question) -> list[Statistic]:
    """Those of a question's statistics that are one total over another."""
    typical = Totals(question.reference.typical_features()[None], np.ones(1), sampling_rate=1)
    return list(question.ratios(typical))


@dataclass(frozen=True)
class RatioNoise:
    """Variances of `top - value * bottom`, for each row of some totals."""

    ratio: Ratio
    _drowned: Ratio
    _noise_variance: Floats

    @classmethod
    def of(cls, question: Question, totals: Totals) -> "dict[Statistic, RatioNoise]":
        loud = replace(totals, noise_variance=np.full(len(totals.sums), _OVERWHELMING))
        drowned = question.ratios(loud)
        return {
            statistic: cls(ratio, drowned[statistic], totals.noise_variance)
            for statistic, ratio in question.ratios(totals).items()
        }

    def release_gain(self, value: Floats) -> Floats:
        """What release noise of variance 1 in each feature adds."""
        return self._drowned.variance_at(value) / _OVERWHELMING

    def of_reports(self, value: Floats) -> Floats:
        """The local noise, and the error of sampling who reports."""
        release = self._noise_variance * self.release_gain(value)
        return np.maximum(self.ratio.variance_at(value) - release, 0)
