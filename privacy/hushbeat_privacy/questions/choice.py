"""What yes-no and category questions share: an answer that is one of a few listed values."""

from abc import abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from hushbeat_core.arrays import Floats
from hushbeat_privacy.estimates import Estimate, Totals
from hushbeat_privacy.local.oracles import FrequencyOracle
from hushbeat_privacy.local.symbols import SymbolAggregator
from hushbeat_privacy.question import Question
from hushbeat_privacy.ratios import Ratio
from hushbeat_privacy.roles import Collector
from hushbeat_privacy.statistics import SHARE_LIMITS, Statistic


class Choice(Question):
    """A question whose report is one frequency oracle's symbols and nothing else."""

    oracle: FrequencyOracle

    @property
    @abstractmethod
    def labels(self) -> tuple[str, ...]:
        """The values that the oracle lists."""

    @property
    def shares(self) -> tuple[Statistic, ...]:
        return tuple(
            Statistic(self.exported(f"share_{label}"), "share", limits=SHARE_LIMITS, label=label)
            for label in self.labels
        )

    @property
    def aggregator(self) -> SymbolAggregator:
        return SymbolAggregator(self.oracle)

    @property
    def collector(self) -> "ChoiceCollector":
        return ChoiceCollector(self)

    def definition(self, statistic: Statistic, span_seconds: int) -> Hashable:
        """A value's share is of all reports, whatever else is listed."""
        return statistic.label

    def ratios(self, totals: Totals) -> dict[Statistic, Ratio]:
        reports, shares = self.oracle.read(totals)

        def ratio(share: Estimate) -> Ratio:
            def variance_at(value: Floats) -> Floats:
                own = share.variance * np.maximum(reports.value, 0.5) ** 2
                return np.asarray(own + (share.value - value) ** 2 * reports.variance)

            return Ratio(share.value * reports.value, reports.value, reports.variance, variance_at)

        return dict(zip(self.shares, map(ratio, shares), strict=True))


@dataclass(frozen=True)
class ChoiceCollector(Collector):
    question: Choice

    @property
    def statistics(self) -> tuple[Statistic, ...]:
        return (*self.question.shares, self.question.reports)

    def estimate(self, totals: Totals) -> dict[Statistic, Estimate]:
        reports, shares = self.question.oracle.read(totals)
        return dict(zip(self.statistics, [*shares, reports], strict=True))
