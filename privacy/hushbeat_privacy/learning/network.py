"""A model's output and its derivatives: a weighted sum of the features, or of one hidden layer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hushbeat_core.arrays import Floats


@dataclass(frozen=True)
class Network:
    """With no hidden units, there is a weight for each feature.

    Otherwise the weights are those of each tanh unit in turn, then the output's bias, then the
    output's weight for each unit. `weights` below is one row for all people, or a row for each.
    """

    features: int
    hidden_units: int

    @property
    def size(self) -> int:
        return self.hidden_units * (self.features + 1) + 1 if self.hidden_units else self.features

    def names(self, features: Sequence[str]) -> list[str]:
        units = [f"unit{number + 1}" for number in range(self.hidden_units)]
        inner = [f"{unit}_{name}" for unit in units for name in features]
        return [*inner, "bias", *units] if units else list(features)

    def outputs(self, weights: Floats, features: Floats) -> Floats:
        last = self._last_layer(weights, features)
        outputs: Floats = np.einsum("...i,...i->...", last, weights[..., -last.shape[1] :])
        return outputs

    def slopes(self, weights: Floats, features: Floats) -> Floats:
        """People by weights: the derivatives of each one's output."""
        last = self._last_layer(weights, features)
        if not self.hidden_units:
            return last
        through = (1 - last[:, 1:] ** 2) * weights[..., -self.hidden_units :]
        inner = through[:, :, None] * features[:, None, :]
        return np.hstack([inner.reshape(len(last), self.hidden_units * self.features), last])

    def _last_layer(self, weights: Floats, features: Floats) -> Floats:
        if not self.hidden_units:
            return features
        shape = (*weights.shape[:-1], self.hidden_units, self.features)
        inner = weights[..., : self.hidden_units * self.features].reshape(shape)
        sums = np.einsum("...ui,...i->...u", inner, features, optimize=inner.ndim == 2)
        return np.column_stack([np.ones(len(features)), np.tanh(sums)])
