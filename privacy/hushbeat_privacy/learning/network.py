"""A model's output and its derivatives: a weighted sum of the features and of any hidden units."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hushbeat_core.arrays import Floats


@dataclass(frozen=True)
class Network:
    """Each hidden unit is the tanh of a weighted sum of the features.

    The weights are those of each unit in turn, then the output's: for each feature, and for each
    unit. With no units it is a linear model. `weights` is one row for all people, or one for each.
    """

    features: int
    hidden_units: int

    @property
    def size(self) -> int:
        return (self.hidden_units + 1) * self.features + self.hidden_units

    def names(self, features: Sequence[str]) -> list[str]:
        units = [f"unit{number + 1}" for number in range(self.hidden_units)]
        return [*(f"{unit}_{name}" for unit in units for name in features), *features, *units]

    def outputs(self, weights: Floats, features: Floats) -> Floats:
        inputs = np.hstack([features, self._units(weights, features)])
        outputs: Floats = np.einsum("...i,...i->...", inputs, weights[..., -inputs.shape[1] :])
        return outputs

    def slopes(self, weights: Floats, features: Floats) -> Floats:
        """People by weights: the derivatives of each one's output."""
        units = self._units(weights, features)
        through = (1 - units**2) * weights[..., self.size - self.hidden_units :]
        return np.hstack([*(one[:, None] * features for one in through.T), features, units])

    def _units(self, weights: Floats, features: Floats) -> Floats:
        shape = (*weights.shape[:-1], self.hidden_units, self.features)
        inner = weights[..., : self.hidden_units * self.features].reshape(shape)
        units: Floats = np.tanh(np.einsum("...ui,...i->...u", inner, features))
        return units
