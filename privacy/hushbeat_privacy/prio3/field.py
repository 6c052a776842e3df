"""Prio3's two prime fields, and their encoding: each element little-endian, in a fixed size."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hushbeat_core.arrays import Bools, Bytes


@dataclass(frozen=True)
class Field:
    modulus: int

    @property
    def size(self) -> int:
        """Bytes in an encoded element."""
        return self.modulus.bit_length() // 8

    def root_of_unity(self, order: int) -> int:
        """The draft's principal root of an order that is a power of two."""
        return pow(7, (self.modulus - 1) // order, self.modulus)

    def words(self, rows: Bytes) -> NDArray[np.uint64]:
        """Encoded vectors as 64-bit words, lowest first, in the shape (rows, elements, words)."""
        if rows.dtype != np.uint8 or rows.ndim != 2 or rows.shape[1] % self.size:
            raise ValueError(f"expected rows of bytes, {self.size} for each field element")
        shape = (len(rows), rows.shape[1] // self.size, self.size // 8)
        return np.ascontiguousarray(rows).view("<u8").reshape(shape)

    def in_range(self, rows: Bytes) -> Bools:
        """For each encoded vector, whether all its elements are below the modulus."""
        words = self.words(rows)
        below = words[..., 0] < np.uint64(self.modulus % 2**64)
        for place in range(1, words.shape[2]):
            word, limit = words[..., place], np.uint64((self.modulus >> 64 * place) % 2**64)
            below = (word < limit) | (below & (word == limit))
        return np.asarray(below.all(axis=1))


FIELD64 = Field(2**64 - 2**32 + 1)
FIELD128 = Field(2**128 - 28 * 2**64 + 1)
