"""Polynomials given by their values at the powers of a root of unity, along the `length` axis."""

from functools import lru_cache

import numpy as np

from hushbeat_privacy.prio3.arithmetic import Arithmetic, Elements
from hushbeat_privacy.prio3.field import Field


def powers(math: Arithmetic, base: Elements, count: int) -> Elements:
    """base, base**2, ... base**count along a new `length` axis."""
    result = base[:, None]
    while (known := result.shape[1]) < count:
        higher = math.multiply(result[:, : count - known], result[:, -1:])
        result = np.concatenate([result, higher], axis=1)
    return result


def lagrange_weights(math: Arithmetic, point_powers: Elements) -> Elements:
    """From 1, t, t**2, ..., weights whose `dot` with a polynomial's values is its value at t."""
    sums = _transform(math, point_powers, inverse=True)
    return math.multiply(sums, math.constants([pow(sums.shape[1], -1, math.field.modulus)], sums))


def values_between(math: Arithmetic, values: Elements) -> Elements:
    """From the values at the n-th roots of unity, those at the other n of the 2n-th roots."""
    count = values.shape[1]
    scale = pow(count, -1, math.field.modulus)
    shifts = [root * scale for root in _roots(math.field, 2 * count)[:count]]
    sums = _transform(math, values, inverse=True)
    return _transform(math, math.multiply(sums, math.constants(shifts, sums)), inverse=False)


def with_last_value(math: Arithmetic, values: Elements) -> Elements:
    """Adds the n-th value to the n - 1 that define a polynomial of degree n - 2.

    Its coefficient of degree n - 1 is zero, and is proportional to the sum of value[i] * root**i.
    """
    weights = [-root for root in _roots(math.field, values.shape[1] + 1)[1:]]
    last = math.dot(values, math.constants(weights, values))
    return np.concatenate([values, last[:, None]], axis=1)


@lru_cache(maxsize=64)
def _roots(field: Field, order: int) -> tuple[int, ...]:
    root = field.root_of_unity(order)
    return tuple(pow(root, exponent, field.modulus) for exponent in range(order))


def _transform(math: Arithmetic, vectors: Elements, *, inverse: bool) -> Elements:
    """The number-theoretic transform. The inverse is not divided by the length."""
    # Axis 1 runs along each partial transform and doubles; axis 2 runs across them and halves.
    parts = vectors[:, None]
    while half := parts.shape[2] // 2:
        even, odd, done = parts[:, :, :half], parts[:, :, half:], parts.shape[1]
        if done > 1:
            roots = _roots(math.field, 2 * done)
            twiddles = [roots[-index if inverse else index] for index in range(1, done)]
            turned = math.multiply(odd[:, 1:], math.constants(twiddles, odd))
            odd = np.concatenate([odd[:, :1], turned], axis=1)
        parts = np.concatenate([math.add(even, odd), math.subtract(even, odd)], axis=1)
    return parts[:, :, 0]
