"""The textbook local mechanisms, as matrices of probabilities from inputs to symbols."""

import math

import numpy as np

from hushbeat_core.arrays import Floats


def randomized_response(inputs: int, epsilon: float) -> Floats:
    """The true input is e^ε times as likely as each other one."""
    return _normalised(1 + math.expm1(epsilon) * np.eye(inputs))


def discrete_laplace(inputs: int, epsilon: float) -> Floats:
    """Two-sided geometric noise on inputs in a row, with the tails folded onto the ends."""
    decay = math.exp(-epsilon / (inputs - 1))
    steps = np.arange(inputs)
    weights = decay ** np.abs(steps[:, None] - steps).astype(np.float64)
    weights[:, [0, -1]] /= 1 - decay
    return _normalised(weights)


def laplace_with_absence(inputs: int, epsilon: float) -> Floats:
    """Discrete Laplace beside a flag for "no reading", which is one more input, the last.

    `inputs` is odd. An absent reading is sent as the middle one, which lies at most ε/2 from any
    other, and so leaves ε/2 for the flag.
    """
    values = discrete_laplace(inputs, epsilon)
    present, absent = randomized_response(2, epsilon / 2)
    return np.vstack([np.kron(present, values), np.kron(absent, values[inputs // 2])])


def one_bit_histogram(inputs: int, epsilon: float) -> Floats:
    """Name an input at random, and say by randomized response whether it is the true one."""
    yes, no = randomized_response(2, epsilon)
    return _normalised(np.kron(np.eye(inputs), yes) + np.kron(1 - np.eye(inputs), no))


def _normalised(weights: Floats) -> Floats:
    rows: Floats = weights / weights.sum(axis=1, keepdims=True)
    return rows
