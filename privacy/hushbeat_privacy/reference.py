"""What is known about a question apart from any report: for simulations, forecasts and audits."""

from abc import ABC, abstractmethod

import numpy as np

from hushbeat_core.arrays import Bools, Floats
from hushbeat_privacy.statistics import Statistic


class Reference(ABC):
    """Answers are rows of what `Client.observe` gives."""

    @abstractmethod
    def truth(self, answers: Floats, devices: Floats) -> dict[Statistic, float]:
        """What the collector estimates, when each answer stands for that many devices."""

    @abstractmethod
    def extremes(self) -> Floats:
        """Answers among which are two that a report tells apart best."""

    @abstractmethod
    def typical_features(self) -> Floats:
        """What one report from a generic population adds to a sum, on average."""


def weighted_mean(values: Floats | Bools, weights: Floats) -> float:
    """NaN when nothing has weight."""
    total = weights.sum()
    return float(values @ weights / total) if total > 0 else np.nan
