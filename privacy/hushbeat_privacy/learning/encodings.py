"""The two ways in which a gradient travels: as one symbol of a table, or as a shared vector.

Either takes gradients whose length is at most 1 in its own norm, and losses from 0 to 1, with NaN
for a device that has no target. The features of either are the gradient's coordinates, then what
the loss needs, and last the number of reports.
"""

import math
from fractions import Fraction
from functools import cached_property
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from hushbeat_core.arrays import Bytes, Floats, Ints
from hushbeat_privacy import randomness
from hushbeat_privacy.estimates import Estimate, Totals
from hushbeat_privacy.fields import Section
from hushbeat_privacy.local.histogram import Histogram
from hushbeat_privacy.local.oracles import response_table
from hushbeat_privacy.local.table import MAX_SYMBOLS, Table, count_symbols
from hushbeat_privacy.secure.vectors import REACH, BoundedVector
from hushbeat_privacy.suppression import clarity_of_total

_LOSS_SYMBOLS = 3  # the highest loss, no loss, and no target
MAX_WEIGHTS = (MAX_SYMBOLS - 1 - _LOSS_SYMBOLS) // 2
# A symbol's features: this much for its coordinate, and a quarter of that for the count.
_LENGTH, _COUNT = 64, 16
# Rounding seldom lengthens a vector by this much.
_ROUNDING_MARGIN = 2
# A vector hides nothing by itself. A lock can hold one only under `[secure]`, with no local ε.
_NO_LOCAL_PRIVACY = Fraction(2**1000)

LossPercent = Annotated[int, Field(ge=0, le=50)]


class TableEncoding(Section):
    """Randomized response over the corners of the L1 ball and its centre.

    Input 2j stands for +1 in coordinate j, 2j + 1 for -1, and the last for no gradient. A device
    draws one whose mean is its gradient, as in vqSGD (Gandikota and others, 2021). Gradients are
    mostly short, and the centre spares those most of the noise that a point on a sphere would have.

    With a chance of `loss_percent`, whatever its data, it samples `loss_table` instead, whose
    symbols follow those of `table`.
    """

    norm: ClassVar[int] = 1
    method: Literal["table"] = "table"
    table: Table
    loss_table: Table
    loss_percent: LossPercent

    @model_validator(mode="after")
    def _tables_fit(self) -> Self:
        symbols, of_loss = self.table.symbols, self.loss_table
        if len(self.table.weights) != symbols or symbols != 2 * self.size + 1:
            raise ValueError("the table needs a row and a symbol for each corner, and one more")
        if not 1 <= self.size <= MAX_WEIGHTS or self._kept <= 0:
            raise ValueError("the table is too large, or says nothing")
        if not len(of_loss.weights) == of_loss.symbols == _LOSS_SYMBOLS:
            raise ValueError("the table of the loss needs three rows and three symbols")
        return self

    @classmethod
    def design(cls, size: int, loss_percent: int, epsilon: Fraction) -> Self:
        table, loss_table = (response_table(n, epsilon) for n in (2 * size + 1, _LOSS_SYMBOLS))
        return cls(table=table, loss_table=loss_table, loss_percent=loss_percent)

    @property
    def size(self) -> int:
        return self.table.symbols // 2

    @property
    def ratio(self) -> Fraction:
        return max(self.table.ratio, self.loss_table.ratio if self.loss_percent else Fraction(1))

    @property
    def phrase(self) -> str:
        return f"by randomized response over {self.table.symbols} answers"

    @property
    def features(self) -> Self:
        return self

    @property
    def alphabet(self) -> tuple[int, ...]:
        return (self.table.symbols + _LOSS_SYMBOLS * bool(self.loss_percent),)

    @property
    def width(self) -> int:
        return self.size + 1 + _LOSS_SYMBOLS * bool(self.loss_percent)

    @property
    def squared_sensitivity(self) -> int:
        return _LENGTH**2 + _COUNT**2

    @property
    def count_unit(self) -> float:
        """What each report adds to the feature that counts them."""
        return _COUNT

    @property
    def gradient_unit(self) -> float:
        """What a gradient of 1 adds to its feature, on average."""
        return _LENGTH * self._kept * (1 - self.loss_percent / 100)

    @property
    def local_variance(self) -> float:
        """What a report with no gradient adds to the variance of each coordinate's feature."""
        return 2 * _LENGTH**2 * float(self.table.probabilities[-1, 0])

    def perturb(self, gradients: Floats, losses: Floats) -> Bytes:
        count = len(gradients)
        reached = np.cumsum(np.abs(gradients), axis=1) <= randomness.uniform(count)[:, None]
        drawn = np.count_nonzero(reached, axis=1)
        negative = np.pad(gradients, [(0, 0), (0, 1)])[np.arange(count), drawn] < 0
        of_gradient = self.table.sample(2 * drawn + negative)
        rounded = np.where(np.isnan(losses), 2, randomness.uniform(count) >= losses)
        of_loss = self.loss_table.sample(rounded) + np.uint8(self.table.symbols)
        tells_loss = randomness.below(100, count) < self.loss_percent
        return np.where(tells_loss, of_loss, of_gradient)[:, None]

    def tally(self, symbols: Bytes, groups: Ints, group_count: int) -> Ints:
        return count_symbols(symbols[:, 0], self.alphabet[0], groups, group_count) @ self._features

    def mean_features(self, loss: float, share_with_target: float) -> Floats:
        """Of one report, from a fleet whose gradients cancel."""
        inputs = np.array([loss, 1 - loss, 0]) * share_with_target + [0, 0, 1 - share_with_target]
        of_loss = _LENGTH * self.loss_percent / 100 * inputs @ self.loss_table.probabilities
        return np.append(np.append(np.zeros(self.size), of_loss)[: self.width - 1], _COUNT)

    def loss(self, totals: Totals) -> Estimate:
        counts = Histogram(
            self.loss_table,
            totals.sums[:, self.size : -1] / _LENGTH,
            totals.noise_variance / _LENGTH**2,
            values=np.array([[1.0, 1.0], [0.0, 1.0], [0.0, 0.0]]),
        )
        return counts.ratio(0, 1, unseen=1)

    @property
    def _kept(self) -> float:
        """How much likelier a corner's own symbol is than the opposite one."""
        return float(self.table.probabilities[0, 0] - self.table.probabilities[0, 1])

    @cached_property
    def _features(self) -> Ints:
        """Symbols by features."""
        features = np.zeros((self.alphabet[0], self.width), np.int64)
        features[: 2 * self.size, : self.size] = np.kron(np.eye(self.size), [[_LENGTH], [-_LENGTH]])
        features[:, -1] = _COUNT
        np.fill_diagonal(features[self.table.symbols :, self.size : -1], _LENGTH)
        return features


class VectorEncoding(Section):
    """The gradient, rounded at random to integers whose L2 length is then checked exactly.

    With a `loss_percent`, every report spends that part of its squared length on two more
    coordinates: the loss, and what it lacks of 1. Both are 0 with no target.
    """

    norm: ClassVar[int] = 2
    method: Literal["vector"] = "vector"
    size: Annotated[int, Field(ge=1, le=MAX_WEIGHTS)]
    loss_percent: LossPercent

    @property
    def ratio(self) -> Fraction:
        return _NO_LOCAL_PRIVACY

    @property
    def phrase(self) -> str:
        return f"as a vector of {self.features.length} integers"

    @property
    def features(self) -> BoundedVector:
        return BoundedVector(self.size + 2 * bool(self.loss_percent), REACH**2, REACH // 4)

    @property
    def forger_factor(self) -> float:
        """How many times further than an honest report a valid one can move the vector's sum."""
        return math.sqrt(self.features.length)

    @property
    def count_unit(self) -> float:
        return 2 * self.features.half_count

    @property
    def gradient_unit(self) -> float:
        return 2 * (self._radius - _ROUNDING_MARGIN)

    @property
    def local_variance(self) -> float:
        """Rounding adds next to none."""
        return 0.0

    def perturb(self, gradients: Floats, losses: Floats) -> Bytes:
        exact = gradients * (self._radius - _ROUNDING_MARGIN)
        parts = [_rounded(exact)]
        too_long = (parts[0] ** 2).sum(axis=1) > self._radius**2
        parts[0][too_long] = np.trunc(exact[too_long])
        if self.loss_percent:
            high = _rounded(np.nan_to_num(losses[:, None]) * self._loss_length)
            parts += [high, (self._loss_length - high) * ~np.isnan(losses[:, None])]
        vectors = np.hstack(parts)
        # The noise is calibrated to this bound, so it rests on no floating point above.
        within = np.clip(vectors, -REACH, REACH)
        within[(within**2).sum(axis=1) > REACH**2] = 0
        return (within + REACH).astype(np.uint8)

    def mean_features(self, loss: float, share_with_target: float) -> Floats:
        of_loss = 2 * self._loss_length * share_with_target * np.array([loss, 1 - loss])
        vector = np.append(np.zeros(self.size), of_loss)[: self.features.length]
        return np.append(vector, self.count_unit)

    def loss(self, totals: Totals) -> Estimate:
        """Losses are taken to spread as widely as their mean allows."""
        high, low = totals.sums[:, self.size : -1].T / (2 * self._loss_length)
        noise = totals.noise_variance / (2 * self._loss_length) ** 2
        count = np.maximum(high + low, 0.5)
        mean = np.clip(high / count, 0, 1)
        between_people = (1 - totals.sampling_rate) * (count * mean * (1 - mean) + 2)
        rounding = count / (2 * self._loss_length) ** 2
        variance = between_people + rounding + noise * (mean**2 + (1 - mean) ** 2)
        estimate = Estimate.normal(high / count, variance / count**2)
        return estimate.no_clearer_than(clarity_of_total(high + low, 2 * noise))

    @property
    def _loss_length(self) -> int:
        return math.isqrt(REACH**2 * self.loss_percent // 100)

    @property
    def _radius(self) -> int:
        return math.isqrt(REACH**2 - self._loss_length**2)


def _rounded(values: Floats) -> Ints:
    """Up or down at random, so that the mean is the value."""
    draws = randomness.uniform(values.size).reshape(values.shape)
    return np.floor(values + draws).astype(np.int64)
