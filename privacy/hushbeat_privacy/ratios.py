"""Statistics that are one total over another, in a form that two plans' releases can add up."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from hushbeat_core.arrays import Floats
from hushbeat_privacy.estimates import Estimate
from hushbeat_privacy.suppression import clarity_of_total


@dataclass(frozen=True)
class Ratio:
    """Unbiased totals over the reports of each row, neither clipped nor suppressed."""

    top: Floats
    bottom: Floats  # the reports that the statistic is among
    bottom_variance: Floats
    variance_at: Callable[[Floats], Floats]  # of `top - value * bottom`, given the true value
    widest: float = 2.0  # a wider interval tells nothing


def pooled(ratios: Sequence[Ratio], scales: Sequence[float]) -> Estimate:
    """The ratio of the summed totals, if a report of each stands for so much of a wearer's time."""
    parts = list(zip(ratios, np.divide(scales, min(scales)), strict=True))
    bottom = np.sum([scale * one.bottom for one, scale in parts], axis=0)
    noise = np.sum([scale**2 * one.bottom_variance for one, scale in parts], axis=0)
    count = np.maximum(bottom, 0.5)
    value = np.sum([scale * one.top for one, scale in parts], axis=0) / count
    variance = np.sum([scale**2 * one.variance_at(value) for one, scale in parts], axis=0)
    estimate = Estimate.normal(value, variance / count**2)
    widest = max(one.widest for one in ratios)
    return estimate.no_clearer_than(clarity_of_total(bottom, noise)).telling_below(widest)
