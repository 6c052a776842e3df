"""The two ways in which a gradient travels: as one symbol of a table, or as a shared vector.

Either takes gradients whose length is at most 1 in its own norm, and losses from 0 to 1, with NaN
for a device that has no target. The features of either are the gradient's coordinates, then what
the loss needs, and last the number of reports.
"""

import math
from fractions import Fraction
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from hushbeat_core.arrays import Bytes, Floats, Ints
from hushbeat_privacy import randomness
from hushbeat_privacy.estimates import Estimate, Totals
from hushbeat_privacy.fields import Section
from hushbeat_privacy.local.histogram import Histogram
from hushbeat_privacy.local.oracles import response_table
from hushbeat_privacy.local.table import (
    MAX_SYMBOLS,
    TOTAL_WEIGHT,
    Table,
    count_symbols,
    useful_epsilon,
)
from hushbeat_privacy.secure.vectors import REACH, BoundedVector
from hushbeat_privacy.suppression import clarity_of_total

_LOSS_SYMBOLS = 3  # the highest loss, no loss, and no target
MAX_WEIGHTS = (MAX_SYMBOLS - 1 - _LOSS_SYMBOLS) // 2
_UNIT = 64  # what a symbol adds to each coordinate of its group
# For choosing the groups: a gradient's mean length, and how many coordinates hold most of that.
_TYPICAL_LENGTH, _LEADING_COORDINATES = 0.1, 3
# Rounding seldom lengthens a vector by this much.
_ROUNDING_MARGIN = 2
# A vector hides nothing by itself. A lock can hold one only under `[secure]`, with no local ε.
_NO_LOCAL_PRIVACY = Fraction(2**1000)

Size = Annotated[int, Field(ge=1, le=MAX_WEIGHTS)]
LossPercent = Annotated[int, Field(ge=0, le=50)]


class TableEncoding(Section):
    """One signed coordinate, or none, through randomized response.

    A device draws coordinate j with a chance of |g_j|, and none with the rest of 1, as in vqSGD.
    Gradients are mostly short, and "none" spares those most of the noise.

    Randomized response over many answers is poor at a low ε, so the coordinates share them, as in
    Hadamard response. Coordinate j is number j // groups of group j % groups. The device draws one
    of `rows` rows of a Hadamard matrix, whatever its data, and multiplies its sign by that row's
    entry for the number. Input 2k of the table is + in group k, 2k + 1 is -, and the last is none.
    The symbol holds the row and the table's output. The reader multiplies by the same row, under
    which the group's other coordinates cancel on average.

    With a chance of `loss_percent`, whatever its data, the device samples `loss_table` instead,
    whose symbols come last.
    """

    norm: ClassVar[int] = 1
    method: Literal["table"] = "table"
    size: Size
    rows: int
    table: Table
    loss_table: Table
    loss_percent: LossPercent

    @model_validator(mode="after")
    def _tables_fit(self) -> Self:
        if self.rows not in _possible_rows(self.size):
            raise ValueError("the rows must be a power of two that leaves a report one symbol")
        if not len(self.table.weights) == self.table.symbols == _inputs(self.size, self.rows):
            raise ValueError("the table needs two rows and two symbols a group, and one more")
        if not len(self.loss_table.weights) == self.loss_table.symbols == _LOSS_SYMBOLS:
            raise ValueError("the table of the loss needs three rows and three symbols")
        if self._kept <= 0:
            raise ValueError("the table says nothing")
        return self

    @classmethod
    def design(cls, size: int, loss_percent: int, epsilon: Fraction, noise_load: float) -> Self:
        """`noise_load` is the release noise's variance for each report, at a sensitivity of 1."""
        gain = math.expm1(useful_epsilon(epsilon))

        def variance(rows: int) -> float:
            inputs = _inputs(size, rows)
            kept = gain / (gain + inputs)
            in_group = _TYPICAL_LENGTH / min(inputs // 2, _LEADING_COORDINATES)
            return (2 * kept / gain + kept * in_group + noise_load * rows) / kept**2

        rows = min(_possible_rows(size), key=variance)
        return cls(
            size=size,
            rows=rows,
            table=response_table(_inputs(size, rows), epsilon),
            loss_table=response_table(_LOSS_SYMBOLS, epsilon),
            loss_percent=loss_percent,
        )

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
        return (self.rows * self.table.symbols + _LOSS_SYMBOLS * bool(self.loss_percent),)

    @property
    def width(self) -> int:
        return self.size + _LOSS_SYMBOLS * bool(self.loss_percent) + 1

    @property
    def squared_sensitivity(self) -> int:
        return int((self._features**2).sum(axis=1).max())

    @property
    def count_unit(self) -> float:
        """What each report adds to the feature that counts them."""
        return self._length // 4

    @property
    def gradient_unit(self) -> float:
        """What a gradient of 1 adds to its feature, on average."""
        return _UNIT * self._kept * (1 - self.loss_percent / 100)

    @property
    def local_variance(self) -> float:
        """What a report with no gradient adds to the variance of each coordinate's feature."""
        return 2 * _UNIT**2 * float(self.table.probabilities[-1, 0])

    def perturb(self, gradients: Floats, losses: Floats) -> Bytes:
        count, inputs = len(gradients), self.table.symbols
        passed = np.cumsum(np.abs(gradients), axis=1) <= randomness.uniform(count)[:, None]
        drawn, row = np.count_nonzero(passed, axis=1), randomness.below(self.rows, count)
        coordinate = np.minimum(drawn, self.size - 1)
        negative = gradients[np.arange(count), coordinate] * self._signs[row, coordinate] < 0
        answer = np.where(drawn < self.size, 2 * (drawn % (inputs // 2)) + negative, inputs - 1)
        of_gradient = row * inputs + self.table.sample(answer)

        rounded = np.where(np.isnan(losses), 2, randomness.uniform(count) >= losses)
        of_loss = self.rows * inputs + self.loss_table.sample(rounded).astype(np.int64)
        tells_loss = randomness.below(100, count) < self.loss_percent
        return np.where(tells_loss, of_loss, of_gradient).astype(np.uint8)[:, None]

    def tally(self, symbols: Bytes, groups: Ints, group_count: int) -> Ints:
        return count_symbols(symbols[:, 0], self.alphabet[0], groups, group_count) @ self._features

    def mean_features(self, loss: float, share_with_target: float) -> Floats:
        """Of one report, from a fleet whose gradients cancel."""
        inputs = np.append(np.array([loss, 1 - loss]) * share_with_target, 1 - share_with_target)
        of_loss = self._length * self.loss_percent / 100 * inputs @ self.loss_table.probabilities
        return np.append(np.append(np.zeros(self.size), of_loss)[: self.width - 1], self.count_unit)

    def loss(self, totals: Totals) -> Estimate:
        counts = Histogram(
            self.loss_table,
            totals.sums[:, self.size : -1] / self._length,
            totals.noise_variance / self._length**2,
            values=np.array([[1.0, 1.0], [0.0, 1.0], [0.0, 0.0]]),
        )
        return counts.ratio(0, 1, unseen=1)

    @property
    def _kept(self) -> float:
        """How much likelier an input's own symbol is than the opposite one."""
        return (self.table.weights[0][0] - self.table.weights[0][1]) / TOTAL_WEIGHT

    @property
    def _length(self) -> int:
        """That of the features of the largest group."""
        return math.isqrt(_UNIT**2 * -(-self.size // (self.table.symbols // 2)))

    @property
    def _signs(self) -> Ints:
        """Rows by coordinates."""
        numbers = [coordinate // (self.table.symbols // 2) for coordinate in range(self.size)]
        return np.array([[(-1) ** (r & n).bit_count() for n in numbers] for r in range(self.rows)])

    @property
    def _features(self) -> Ints:
        """Symbols by features."""
        inputs, coordinates = self.table.symbols, np.arange(self.size)
        features = np.zeros((self.alphabet[0], self.width), np.int64)
        plus = inputs * np.arange(self.rows)[:, None] + 2 * (coordinates % (inputs // 2))
        features[plus, coordinates] = _UNIT * self._signs
        features[plus + 1, coordinates] = -_UNIT * self._signs
        np.fill_diagonal(features[self.rows * inputs :, self.size : -1], self._length)
        features[:, -1] = self.count_unit
        return features


def _inputs(size: int, rows: int) -> int:
    return 2 * -(-size // rows) + 1


def _possible_rows(size: int) -> list[int]:
    powers = (2**power for power in range((size - 1).bit_length() + 1))
    return [rows for rows in powers if rows * _inputs(size, rows) + _LOSS_SYMBOLS <= MAX_SYMBOLS]


class VectorEncoding(Section):
    """The gradient, rounded at random to integers whose L2 length is then checked exactly.

    With a `loss_percent`, every report spends that part of its squared length on two more
    coordinates: the loss, and what it lacks of 1. Both are 0 with no target.
    """

    norm: ClassVar[int] = 2
    method: Literal["vector"] = "vector"
    size: Size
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
