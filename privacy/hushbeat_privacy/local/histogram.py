"""Totals over a square table's inputs, from noisy counts of its symbols.

A count for each symbol costs a little more release noise than a few chosen features. In return
every variance comes from the data, with no prior.
"""

import numpy as np

from hushbeat_core.arrays import Floats
from hushbeat_privacy.estimates import Estimate
from hushbeat_privacy.local.table import Table
from hushbeat_privacy.suppression import clarity_of_total


class Histogram:
    """`values` holds inputs by totals: what each input adds to each total that is wanted.

    Variances are those of a sample from an endless population: the caller takes off what a
    census does not suffer.
    """

    def __init__(self, table: Table, counts: Floats, noise_variance: Floats, values: Floats):
        self._undo = np.linalg.inv(table.probabilities)
        self._estimators = self._undo @ values
        self._counts = counts
        self.reports = Estimate.normal(counts.sum(axis=1), noise_variance * table.symbols)
        self.totals: Floats = counts @ self._estimators
        # No mix of inputs makes a symbol rarer than its least likely input does.
        rarest = np.outer(np.maximum(self.reports.value, 0), table.probabilities.min(axis=0))
        self._spread = np.maximum(counts, rarest) + noise_variance[:, None]

    def total_of(self, values: Floats) -> Floats:
        return self._counts @ (self._undo @ values)

    def variance(self, coefficients: Floats, totals: list[int] | slice = slice(None)) -> Floats:
        """Of `coefficients[row]` times these totals, for each row."""
        by_symbol = coefficients @ self._estimators[:, totals].T
        variance: Floats = (self._spread * by_symbol**2).sum(axis=1)
        return variance

    def clarity(self, total: int) -> Floats:
        """The clarity of a ratio over this total."""
        noise = self.variance(np.ones((len(self.totals), 1)), [total])
        return clarity_of_total(self.totals[:, total], noise)

    def ratio(self, numerator: int, denominator: int, unseen: float) -> Estimate:
        """One total over another by the delta method, as in `TotalsDecoder.ratio`."""
        bottom = np.maximum(self.totals[:, denominator], 0.5)
        value = self.totals[:, numerator] / bottom
        coefficients = np.column_stack([np.ones(len(value)), -value])
        variance = self.variance(coefficients, [numerator, denominator]) + 2 * unseen**2
        return Estimate.normal(value, variance / bottom**2).no_clearer_than(
            self.clarity(denominator)
        )

    def share(self, part: int, whole: int, sampling_rate: float) -> Estimate:
        """A count of some inputs over a count that includes it, in a fleet of finite size."""
        ratio = self.ratio(part, whole, unseen=(1 - sampling_rate) ** 0.5)
        count, share = np.maximum(self.totals[:, whole], 0.5), np.clip(ratio.value, 0, 1)
        spared = sampling_rate * share * (1 - share) / count
        variance = np.maximum(ratio.variance - spared, 0)
        return Estimate.normal(ratio.value, variance).no_clearer_than(ratio.clarity)


def response_cost(prior: Floats, errors: Floats, epsilon: float, noise_load: float) -> float:
    """Variance per report of a total of `errors`, under randomized response over the inputs."""
    other = 1 / (np.expm1(epsilon) + len(prior))
    kept = other * np.expm1(epsilon)
    estimators = (errors - other * errors.sum()) / kept
    return float((kept * prior + other + noise_load) @ estimators**2)
