"""Frequency oracles, which estimate the share of each listed value; and the direct one."""

from abc import abstractmethod
from fractions import Fraction
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import model_validator

from hushbeat_core.arrays import Bytes, Floats, Ints
from hushbeat_privacy.estimates import Estimate, Totals
from hushbeat_privacy.fields import Section
from hushbeat_privacy.local.classic import randomized_response
from hushbeat_privacy.local.table import Table, count_symbols, useful_epsilon
from hushbeat_privacy.suppression import clarity_of_total


class FrequencyOracle(Section):
    """A way to report one of `listed` values. The input after the last means none of them.

    It is a `FeatureMap`, and `ratio` is e^ε.
    """

    @property
    @abstractmethod
    def listed(self) -> int: ...

    @property
    @abstractmethod
    def alphabet(self) -> tuple[int, ...]: ...

    @property
    @abstractmethod
    def ratio(self) -> Fraction: ...

    @property
    @abstractmethod
    def width(self) -> int: ...

    @property
    @abstractmethod
    def squared_sensitivity(self) -> int: ...

    @property
    @abstractmethod
    def phrase(self) -> str: ...

    @abstractmethod
    def perturb(self, inputs: Ints) -> Bytes: ...

    @abstractmethod
    def tally(self, symbols: Bytes, groups: Ints, group_count: int) -> Ints: ...

    @abstractmethod
    def expected_features(self) -> Floats:
        """The mean features of one report, with a row for each input."""

    @abstractmethod
    def estimator(self) -> tuple[Floats, Floats]:
        """The decoder, and the variance that one report adds to each decoded count.

        The decoder maps features to the number of reports and then each listed value's count,
        without bias. The variances are inputs by listed values.
        """

    @cached_property
    def _estimator(self) -> tuple[Floats, Floats]:
        return self.estimator()

    def read(self, totals: Totals) -> tuple[Estimate, list[Estimate]]:
        """The number of reports, and each listed value's share of them by the delta method."""
        decoder, local = self._estimator
        counting, decoding = decoder[:, 0], decoder[:, 1:]
        reports = Estimate.normal(
            totals.sums @ counting, totals.noise_variance * (counting @ counting)
        )
        count = np.maximum(reports.value, 0.5)[:, None]
        shares = totals.sums @ decoding / count
        likely = np.clip(shares, 0, 1)
        # Unclipped shares keep this unbiased however many rare values there are.
        mixed = shares @ (local[:-1] - local[-1]) + local[-1]
        variance = count * np.clip(mixed, local.min(axis=0), local.max(axis=0))
        # The 2 stands for holders that a small sample missed, as in the rule of three.
        variance += (1 - totals.sampling_rate) * (count * likely * (1 - likely) + 2)
        variance += totals.noise_variance[:, None] * (
            (decoding**2).sum(axis=0)
            - 2 * likely * (counting @ decoding)
            + likely**2 * (counting @ counting)
        )
        clarity = clarity_of_total(reports.value, reports.variance)
        estimates = map(Estimate.normal, shares.T, (variance / count**2).T)
        return reports, [shown_share(estimate).no_clearer_than(clarity) for estimate in estimates]


class Direct(FrequencyOracle):
    """Randomized response over all the inputs (Warner, 1965). The features count its symbols."""

    table: Table

    @model_validator(mode="after")
    def _table_is_square(self) -> Self:
        if len(self.table.weights) != self.table.symbols:
            raise ValueError("the table needs a symbol for each input")
        return self

    @classmethod
    def design(cls, listed: int, epsilon: Fraction) -> Self:
        return cls(table=response_table(listed + 1, epsilon))

    @property
    def listed(self) -> int:
        return self.table.symbols - 1

    @property
    def alphabet(self) -> tuple[int, ...]:
        return (self.table.symbols,)

    @property
    def ratio(self) -> Fraction:
        return self.table.ratio

    @property
    def width(self) -> int:
        return self.table.symbols

    @property
    def squared_sensitivity(self) -> int:
        return 1

    @property
    def phrase(self) -> str:
        return f"randomized response over {self.table.symbols} answers"

    def perturb(self, inputs: Ints) -> Bytes:
        return self.table.sample(inputs)[:, None]

    def tally(self, symbols: Bytes, groups: Ints, group_count: int) -> Ints:
        return count_symbols(symbols[:, 0], self.width, groups, group_count)

    def expected_features(self) -> Floats:
        return self.table.probabilities

    def estimator(self) -> tuple[Floats, Floats]:
        chances = self.table.probabilities
        decoding = np.linalg.inv(chances)[:, :-1]
        local = np.maximum(chances @ decoding**2 - (chances @ decoding) ** 2, 0)
        return np.column_stack([np.ones(self.width), decoding]), local


def response_table(inputs: int, epsilon: Fraction) -> Table:
    loss = useful_epsilon(epsilon)
    return Table.rounded(randomized_response(inputs, loss), epsilon)


def shown_share(share: Estimate) -> Estimate:
    """Within 0 and 1, and unclear where the margin of error exceeds that whole range."""
    return share.telling_below(2).clipped(0, 1)
