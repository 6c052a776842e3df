"""A table, the features that are summed for its symbols, and their decoder into totals."""

from functools import cached_property
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from hushbeat_core.arrays import Bytes, Floats, Ints
from hushbeat_privacy.estimates import Estimate, Totals
from hushbeat_privacy.fields import Section
from hushbeat_privacy.local.features import FEATURE_LENGTH, Goal, best_readout
from hushbeat_privacy.local.table import Table, count_symbols
from hushbeat_privacy.suppression import clarity_of_total

MAX_FEATURE = 2**20  # so that sums of features stay exact in 64 bits
_SPREAD_SHARE = 0.03


class Encoding(Section):
    """`features[symbol] @ decoder` is an unbiased estimate of an input's targets."""

    table: Table
    features: tuple[tuple[Annotated[int, Field(ge=-MAX_FEATURE, le=MAX_FEATURE)], ...], ...]
    decoder: tuple[tuple[float, ...], ...]
    prior: tuple[float, ...]
    expected_reports: float

    @model_validator(mode="after")
    def _shapes_agree(self) -> Self:
        rows_fit = {len(row) for row in self.features} == {len(self.decoder)}
        if not rows_fit or len(self.features) != self.table.symbols:
            raise ValueError("the features do not fit the table and the decoder")
        return self

    @classmethod
    def design(
        cls,
        table: Table,
        goal: Goal,
        expected_reports: float,
        *,
        plain_counts: bool,
        spread_of: int | None = None,
    ) -> Self:
        """Choose the features for a table.

        With `plain_counts` they are the symbols' counts, which noise of a tiny scale leaves
        exact. `spread_of` names a target whose square gets a little of the budget, so that
        intervals follow the spread of the real data and not the prior's.
        """
        readout = best_readout(table.probabilities, goal)
        if not np.isfinite(readout.cost):
            raise ValueError("the table cannot estimate the targets without bias")
        decoder: Floats
        if plain_counts:
            features, decoder = np.eye(table.symbols), readout.estimators
        else:
            stretch = readout.stretch * FEATURE_LENGTH
            if spread_of is not None:
                stretch *= np.sqrt(1 - _SPREAD_SHARE)
            features, decoder = readout.estimators @ stretch, np.linalg.inv(stretch).astype(float)
            if spread_of is not None:
                squares = readout.estimators[:, spread_of] ** 2
                spread = (2 * squares / squares.max() - 1) * FEATURE_LENGTH * _SPREAD_SHARE**0.5
                features = np.column_stack([features, spread])
                decoder = np.vstack([decoder, np.zeros(decoder.shape[1])])
        return cls(
            table=table,
            features=np.rint(features).astype(np.int64).tolist(),
            decoder=decoder.tolist(),
            prior=goal.prior.tolist(),
            expected_reports=expected_reports,
        )

    @property
    def alphabet(self) -> tuple[int, ...]:
        return (self.table.symbols,)

    @property
    def width(self) -> int:
        return len(self.decoder)

    @property
    def squared_sensitivity(self) -> int:
        return max(sum(value * value for value in row) for row in self.features)

    @cached_property
    def feature_matrix(self) -> Ints:
        return np.array(self.features, np.int64)

    @cached_property
    def decoder_matrix(self) -> Floats:
        return np.array(self.decoder)

    def typical_features(self) -> Floats:
        mean: Floats = np.array(self.prior) @ self.table.probabilities @ self.feature_matrix
        return mean

    def tally(self, symbols: Bytes, groups: Ints, group_count: int) -> Ints:
        counts = count_symbols(symbols[:, 0], self.table.symbols, groups, group_count)
        return counts @ self.feature_matrix

    @cached_property
    def _gain(self) -> tuple[Floats, Floats, Floats]:
        """A linear Bayes update from mean features to input shares, in its eigenbasis."""
        prior, features = np.array(self.prior), self.feature_matrix.astype(np.float64)
        means = self.table.probabilities @ features
        covariance = (np.diag(prior) - np.outer(prior, prior)) @ means
        local = (features.T * (prior @ self.table.probabilities)) @ features
        local -= (means.T * prior) @ means
        values, vectors = np.linalg.eigh(
            means.T @ covariance + local / max(self.expected_reports, 1)
        )
        return np.maximum(values, 1e-12 * values.max()), vectors, covariance @ vectors

    def input_shares(self, totals: Totals, reports: Floats) -> Floats:
        """Each row's likely mix of inputs: the prior, moved as far as the noisy sums justify."""
        values, vectors, cross = self._gain
        surprise = (totals.sums / reports[:, None] - self.typical_features()) @ vectors
        shrunk = surprise / (values + (totals.noise_variance / reports**2)[:, None])
        shares: Floats = np.array(self.prior) + shrunk @ cross.T
        return shares


class TotalsDecoder:
    """Estimates from one encoding's noisy totals. Arguments are combinations of its targets."""

    def __init__(self, encoding: Encoding, totals: Totals) -> None:
        self._encoding, self._totals = encoding, totals
        self._reports = np.maximum(totals.sums @ encoding.decoder_matrix[:, 0], 1)
        self._shares = encoding.input_shares(totals, self._reports)

    def reports(self) -> Estimate:
        """The number of reports, which only the release noise disturbs."""
        weights = self._encoding.decoder_matrix[:, 0]
        variance = self._totals.noise_variance * (weights @ weights)
        return Estimate.normal(self._totals.sums @ weights, variance)

    def total(self, combination: Floats) -> Floats:
        return self._totals.sums @ (self._encoding.decoder_matrix @ combination)

    def variance(self, combinations: Floats, coefficients: Floats, *, sampling: bool) -> Floats:
        """Variance of the total of `coefficients[row] @ combinations`, for each row."""
        encoding = self._encoding
        weights = encoding.decoder_matrix @ combinations.T
        by_symbol = encoding.feature_matrix @ weights
        probabilities = encoding.table.probabilities
        pairs = outer_products(coefficients)
        means = outer_products(probabilities @ by_symbol)
        local = np.maximum(pairs @ (probabilities @ outer_products(by_symbol) - means).T, 0)
        # Noisy shares can leave the simplex; no mix of inputs has less variance than the best one.
        per_report = np.maximum((self._shares * local).sum(axis=1), local.min(axis=1))
        if sampling:
            spread = np.maximum((self._shares @ means * pairs).sum(axis=1), 0)
            per_report += (1 - self._totals.sampling_rate) * spread
        release = self._totals.noise_variance * (pairs @ (weights.T @ weights).ravel())
        variance: Floats = self._reports * per_report + release
        return variance

    def _clarity(self, denominator: Floats) -> Floats:
        ones = np.ones((len(self._reports), 1))
        noise = self.variance(denominator[None], ones, sampling=False)
        return clarity_of_total(self.total(denominator), noise)

    def ratio(
        self, numerator: Floats, denominator: Floats, *, unseen: float = 1.0, rounding: float = 0.0
    ) -> Estimate:
        """One total over another by the delta method.

        A small sample may miss a rare input altogether, so the variance counts two more reports
        that lie `unseen` from the estimate. With none of n seen that gives the rule of three.
        `rounding` is the part of the variance between inputs that a census still suffers.
        """
        bottom = np.maximum(self.total(denominator), 1e-9)
        value = self.total(numerator) / bottom
        coefficients = np.column_stack([np.ones(len(value)), -value])
        variance = self.variance(np.array([numerator, denominator]), coefficients, sampling=True)
        variance += 2 * (1 - self._totals.sampling_rate) * unseen**2
        variance += self._totals.sampling_rate * bottom * rounding
        ratio = Estimate.normal(value, variance / bottom**2)
        return ratio.no_clearer_than(self._clarity(denominator))

    def deviation(self, first: Floats, second: Floats, count: Floats, rounding: float) -> Estimate:
        """A standard deviation, from the totals of some values and of their squares.

        The interval is the root of the variance's, so it is wider below than above. `rounding` is
        as for `ratio`, of the values.
        """
        bottom = np.maximum(self.total(count), 1e-9)
        mean, square = self.total(first) / bottom, self.total(second) / bottom
        coefficients = np.column_stack([np.ones(len(mean)), -2 * mean, 2 * mean**2 - square])
        error = self.variance(np.array([second, first, count]), coefficients, sampling=True)
        spread = np.maximum(square - mean**2, 0)
        error += self._totals.sampling_rate * bottom * rounding * (4 * spread + 2 * rounding)
        error += 2 * (1 - self._totals.sampling_rate)
        squared = Estimate.normal(square - mean**2, error / bottom**2)
        # An interval that lies wholly below zero would otherwise shrink to nothing.
        high = np.maximum(squared.high, np.sqrt(squared.variance))
        value, low, high = (np.sqrt(np.maximum(x, 0)) for x in (spread, squared.low, high))
        variance = squared.variance / (4 * np.maximum(spread, np.sqrt(squared.variance)))
        return Estimate(value, low, high, variance, self._clarity(count))


def outer_products(vectors: Floats) -> Floats:
    """Each row times its own transpose, flattened."""
    return (vectors[:, :, None] * vectors[:, None, :]).reshape(len(vectors), -1)
