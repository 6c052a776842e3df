"""Apple's Hadamard count-mean sketch (Learning with Privacy at Scale, 2017).

A device draws a row and a column whatever its value, hashes the value with that row, and sends
one entry of a Hadamard matrix through a table. Only that bit depends on the value, so the
report's ε is the table's.
"""

from fractions import Fraction
from functools import cached_property
from typing import Literal, Self

import numpy as np

from hushbeat_core.arrays import Bytes, Floats, Ints
from hushbeat_privacy import randomness
from hushbeat_privacy.local.hashed import Hashed
from hushbeat_privacy.local.oracles import response_table

Columns = Literal[2, 4, 8, 16, 32, 64, 128, 256]
# The Hadamard matrix's entry (i, j) is -1 where i & j has an odd number of ones.
_PARITY = np.array([number.bit_count() % 2 for number in range(256)])


class Sketch(Hashed):
    """The symbols are the row, the column and the bit, which is 1 for a negative entry."""

    columns: Columns

    @classmethod
    def design(cls, names: tuple[str, ...], rows: int, columns: Columns, epsilon: Fraction) -> Self:
        return cls(names=names, rows=rows, columns=columns, table=response_table(2, epsilon))

    @property
    def top_score(self) -> int:
        return 1

    @cached_property
    def hashes(self) -> Ints:
        return self.digests[:, :, :1] % self.columns

    @property
    def alphabet(self) -> tuple[int, ...]:
        return (self.rows, self.columns, 2)

    @property
    def ratio(self) -> Fraction:
        return self.table.ratio

    @property
    def phrase(self) -> str:
        return f"a Hadamard count-mean sketch of {self.rows} rows and {self.columns} columns"

    def perturb(self, inputs: Ints) -> Bytes:
        rows = randomness.below(self.rows, len(inputs))
        columns = randomness.below(self.columns, len(inputs))
        bits = self.table.sample(_PARITY[columns & self.hashes[rows, inputs, 0]])
        return np.column_stack([rows, columns, bits]).astype(np.uint8)

    def tally(self, symbols: Bytes, groups: Ints, group_count: int) -> Ints:
        shape = (group_count, *self.alphabet)
        keys = np.ravel_multi_index((groups, *symbols[:, :3].T), shape)
        keys, counts = np.unique(keys, return_counts=True)
        owners, rows, columns, bits = np.unravel_index(keys, shape)

        def scores(block: slice) -> Ints:
            entries = _PARITY[columns[block, None] & self.hashes[rows[block], :, 0]]
            agreement: Ints = (1 - 2 * (entries ^ bits[block, None])) * counts[block, None]
            return agreement

        return self.summed(owners, counts, scores, group_count)

    def expected_features(self) -> Floats:
        return self.with_count(self.contrast * self.overlap)

    def estimator(self) -> tuple[Floats, Floats]:
        undo = np.linalg.inv(self.overlap) / self.contrast
        # The scores' second moments are the overlap, whatever the input.
        local = np.diag(undo) / self.contrast - np.eye(len(undo))
        return self.decoder(np.zeros(len(undo)), undo), np.maximum(local[:, :-1], 0)
