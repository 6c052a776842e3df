"""Google's one-time RAPPOR (Erlingsson, Pihur and Korolova, 2014).

A device draws a row, the paper's cohort, whatever its value. It sets the value's bits in that
row's Bloom filter and sends every bit through one table. Each hash has a slice of the filter to
itself, so two values differ in at most two bits a hash.
"""

from fractions import Fraction
from functools import cached_property
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from hushbeat_core.arrays import Bytes, Floats, Ints
from hushbeat_privacy import randomness
from hushbeat_privacy.local.hashed import Hashed
from hushbeat_privacy.local.oracles import response_table

BloomBits = Literal[8, 16, 32, 64, 128, 256]
BloomHashes = Annotated[int, Field(ge=1, le=4, strict=True)]


class Rappor(Hashed):
    """The symbols are the row and then the filter, 8 bits a symbol and the lowest bit first."""

    bits: BloomBits
    bits_set: BloomHashes

    @model_validator(mode="after")
    def _bits_are_treated_alike(self) -> Self:
        zero, one = self.table.weights
        if zero != one[::-1]:
            raise ValueError("the table must flip ones and zeros equally often")
        return self

    @classmethod
    def design(
        cls, names: tuple[str, ...], rows: int, bits: BloomBits, bits_set: int, epsilon: Fraction
    ) -> Self:
        table = response_table(2, epsilon / (2 * bits_set))
        return cls(names=names, rows=rows, bits=bits, bits_set=bits_set, table=table)

    @property
    def top_score(self) -> int:
        return self.bits_set

    @cached_property
    def hashes(self) -> Ints:
        size = self.bits // self.bits_set
        return self.digests[:, :, : self.bits_set] % size + size * np.arange(self.bits_set)

    @property
    def alphabet(self) -> tuple[int, ...]:
        return (self.rows, *[256] * (self.bits // 8))

    @property
    def ratio(self) -> Fraction:
        """The table's ratio once for each bit in which the two most different filters differ."""
        fewest = self.bits_set
        for row in range(self.rows):
            if not (fewest := min(fewest, int(self.shared_places(row).min()))):
                break
        return self.table.ratio ** (2 * (self.bits_set - fewest))

    @property
    def phrase(self) -> str:
        return f"one-time RAPPOR with {self.bits_set} of {self.bits} bits set"

    def perturb(self, inputs: Ints) -> Bytes:
        symbols = np.zeros((len(inputs), len(self.alphabet)), np.uint8)
        symbols[:, 0] = rows = randomness.below(self.rows, len(inputs))
        places = self.hashes[rows, inputs].T.astype(np.uint8, order="C")
        for bit in range(self.bits):
            sent = self.table.sample((places == bit).any(axis=0).astype(np.int64))
            symbols[:, 1 + bit // 8] |= sent << np.uint8(bit % 8)
        return symbols

    def tally(self, symbols: Bytes, groups: Ints, group_count: int) -> Ints:
        keys, item, counts = np.unique(
            groups * self.rows + symbols[:, 0], return_inverse=True, return_counts=True
        )
        owners, rows = np.divmod(keys, self.rows)
        signed = np.empty((len(keys), self.bits), np.int64)
        for bit in range(self.bits):
            ones = symbols[:, 1 + bit // 8] >> bit % 8 & 1
            signed[:, bit] = 2 * np.bincount(item, ones, len(keys)) - counts

        def scores(block: slice) -> Ints:
            places = np.moveaxis(self.hashes[rows[block]], 2, 0)
            total: Ints = np.sum([np.take_along_axis(signed[block], p, 1) for p in places], axis=0)
            return total

        return self.summed(owners, counts, scores, group_count)

    def expected_features(self) -> Floats:
        return self.with_count(self.contrast * (2 * self.overlap - self.bits_set))

    def estimator(self) -> tuple[Floats, Floats]:
        undo = np.linalg.inv(self.overlap)
        flips = np.diag(undo) * (1 - self.contrast**2) / (2 * self.contrast) ** 2
        # What an input adds to another's count differs from row to row, with the collisions.
        collisions = -np.eye(len(undo))
        for places in self.hashes:
            filters = np.eye(self.bits)[places].sum(axis=1)
            collisions += (filters.T @ undo)[places].sum(axis=1) ** 2 / self.rows
        decoder = self.decoder(undo.sum(axis=0) * self.bits_set / 2, undo / (2 * self.contrast))
        return decoder, np.maximum(flips + collisions, 0)[:, :-1]
