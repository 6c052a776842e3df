"""Random numbers that depend on the seed and their purpose, never on the order of calls.

None of this protects anyone: it only invents people.
"""

import hashlib
import secrets
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushbeat_core.arrays import Floats, Ints

GOLDEN_STEP = (5**0.5 - 1) / 2
"""Any run of its multiples, less their whole parts, lies evenly over (0, 1)."""


class Draws:
    def __init__(self, seed: int | None) -> None:
        self._seed = secrets.randbits(128) if seed is None else int(seed)

    def stream(self, *purpose: str | int) -> np.random.Generator:
        """A fresh generator, the same one whenever the purpose is the same."""
        return np.random.default_rng(self._key(purpose))

    def uniform(self, ids: Ints, *purpose: str | int) -> Floats:
        """One number in (0, 1) for each id, by SplitMix64, so that none has to be stored."""
        bits = np.asarray(ids).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        bits += np.uint64(self._key(purpose) % 2**64)
        for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
            bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
        return ((bits >> np.uint64(12)).astype(np.float64) + 0.5) / 2**52

    def _key(self, purpose: Sequence[str | int]) -> int:
        text = "\0".join(map(str, (self._seed, *purpose)))
        return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=16).digest())


def stratified(random: np.random.Generator, count: int) -> Floats:
    """Uniform numbers, one from each of `count` equal slices of (0, 1), in random order.

    A few thousand profiles stand for millions of people, so their shares should not be left to
    chance.
    """
    return (random.permutation(count) + random.uniform(1e-9, 1 - 1e-9, count)) / count


def mirrored(half: NDArray[np.floating[Any]], count: int) -> NDArray[np.float32]:
    """`count` columns: each of `half`, then its negative, so that their chance mean cancels."""
    both = np.empty((*half.shape[:-1], count), np.float32)
    both[..., 0::2] = half
    both[..., 1::2] = -half[..., : count // 2]
    return both


def pick(weights: Sequence[float], uniform: Floats) -> Ints:
    """For each uniform number an index, with chances in proportion to the weights."""
    edges = np.cumsum(weights, dtype=np.float64)
    return np.searchsorted(edges[:-1] / edges[-1], uniform, side="right").astype(np.int64)
