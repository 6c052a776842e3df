"""All randomness that privacy rests on. It comes from the operating system and takes no seed."""

import os

import numpy as np

from hushbeat_core.arrays import Bytes, Floats, Ints

NONCE_BYTES = 16


def bits(width: int, count: int) -> Ints:
    """Uniform integers of `width` bits, at most 63."""
    words = np.frombuffer(os.urandom(8 * count), np.uint64)
    return (words >> np.uint64(64 - width)).astype(np.int64)


def below(bound: int, count: int) -> Ints:
    """Exactly uniform integers in [0, bound), by rejection."""
    if bound == 1:
        return np.zeros(count, np.int64)
    width = (bound - 1).bit_length()
    values = bits(width, count)
    while len(again := np.flatnonzero(values >= bound)):
        values[again] = bits(width, len(again))
    return values


def uniform(count: int) -> Floats:
    """Uniform in [0, 1). For rounding, whose outcome a table still perturbs; never for noise."""
    return bits(53, count) / 2.0**53


def nonces(count: int) -> Bytes:
    return np.frombuffer(os.urandom(NONCE_BYTES * count), np.uint8).reshape(count, NONCE_BYTES)
