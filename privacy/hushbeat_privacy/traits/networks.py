"""Small dense networks, and Adam to train them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hushbeat_core.arrays import Floats


@dataclass(frozen=True)
class Network:
    """One hidden layer of tanh units. Inputs need a column of ones, which carries the biases."""

    first: Floats  # inputs by hidden units
    second: Floats  # hidden units by outputs

    @classmethod
    def drawn(
        cls, random: np.random.Generator, sizes: tuple[int, int, int], steepness: float
    ) -> Self:
        """Its outputs start near zero."""
        inputs, hidden, outputs = sizes
        first = random.normal(0, steepness, (inputs, hidden))
        return cls(first, random.normal(0, 0.1 / hidden**0.5, (hidden, outputs)))

    def forward(self, inputs: Floats) -> tuple[Floats, Floats]:
        """The hidden units and the outputs."""
        hidden = np.tanh(inputs @ self.first)
        return hidden, hidden @ self.second

    def backward(self, inputs: Floats, hidden: Floats, slopes: Floats) -> list[Floats]:
        """The gradients of both layers, given those of the outputs."""
        return [inputs.T @ (slopes @ self.second.T * (1 - hidden * hidden)), hidden.T @ slopes]


class Adam:
    """Kingma and Ba's optimiser. It changes the arrays in place."""

    def __init__(self, parameters: list[Floats]) -> None:
        self._parameters, self._steps = parameters, 0
        self._ends = np.cumsum([one.size for one in parameters])
        self._mean, self._square = np.zeros((2, self._ends[-1]))

    def step(self, gradients: list[Floats], rate: float) -> None:
        gradient = np.concatenate([one.ravel() for one in gradients])
        self._steps += 1
        self._mean += 0.2 * (gradient - self._mean)
        self._square += 0.01 * (gradient * gradient - self._square)
        size = np.sqrt(self._square / (1 - 0.99**self._steps)) + 1e-8
        move = rate / (1 - 0.8**self._steps) * self._mean / size
        for one, end in zip(self._parameters, self._ends, strict=True):
            one -= move[end - one.size : end].reshape(one.shape)
