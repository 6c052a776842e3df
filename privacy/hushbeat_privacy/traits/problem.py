"""What a table that hides a trait must do, in the terms that training and the optimum share.

Each symbol stands for an *estimate*: of whether there was a reading, and of its distance from the
mean. For an ordinary table their expectations are exactly those two, at every input. Here they may
differ by an *offset* that depends on the trait and on whether there was a reading, but not on the
value. Offsets cancel while the trait keeps its share, so no change in the values biases the mean.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hushbeat_core.arrays import Floats
from hushbeat_privacy.traits.people import leakage_bits


@dataclass(frozen=True)
class Problem:
    """Inputs are the knots and no reading without the trait, then the same with it."""

    shares: Floats  # by span, trait and input, as `Histogram.shares`
    targets: Floats  # by input: 1 for a reading, and its distance from `centre` in `spread`s
    contrasts: Floats  # by input: the trait less its share, with a reading and with none
    centre: float
    spread: float

    @classmethod
    def of(cls, shares: Floats, knots: tuple[float, ...]) -> Self:
        pooled, values = shares.mean(axis=0), np.array(knots)
        weights = pooled[:, :-1].sum(axis=0)
        centre = float(np.average(values, weights=weights))
        spread = float(np.average((values - centre) ** 2, weights=weights) ** 0.5)
        spread = max(spread, float(np.diff(values).max()) / 2)
        worn = np.append(np.ones(len(values)), 0)
        targets = np.column_stack([worn, np.append(values - centre, 0) / spread])
        kinds = np.column_stack([worn, 1 - worn])
        without, within = pooled @ kinds + 1e-12 * pooled.sum(axis=1, keepdims=True)
        share = within / (without + within)
        contrasts = np.vstack([-share * kinds, (1 - share) * kinds])
        return cls(shares, np.vstack([targets, targets]), contrasts, centre, spread)

    @property
    def prior(self) -> Floats:
        prior: Floats = self.shares.mean(axis=0).ravel()
        return prior

    def leakage_bits(self, table: Floats) -> float:
        return leakage_bits(self.shares, table)

    def variance_weights(self) -> Floats:
        """By input, what a squared estimate of the distance adds to `variance`."""
        weights: Floats = self.prior * (self.spread / (self.prior @ self.targets[:, 0])) ** 2
        return weights

    def variance(self, table: Floats, estimates: Floats) -> float:
        """That of the mean, times the number of reports. Sampling counts, release noise not."""
        return float(self.variance_weights() @ table @ estimates[:, 1] ** 2)
