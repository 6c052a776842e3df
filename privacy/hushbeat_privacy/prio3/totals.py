"""Exact arithmetic on output shares and their sums, each an encoded vector in a row of bytes.

An element past the modulus wraps. Check rows that come from elsewhere with `Field.in_range`.
"""

import numpy as np

from hushbeat_core.arrays import Bools, Bytes, Ints
from hushbeat_privacy.prio3.field import Field
from hushbeat_privacy.prio3.limbs import Limbs

_BLOCK_BYTES = 2**19
_MOST_ROWS = 2**31  # whose 32-bit words add up inside int64
_LARGEST_WEIGHT = 2**40  # that a 22-bit limb can be multiplied by


def sum_by_group(field: Field, rows: Bytes, groups: Ints, group_count: int) -> Bytes:
    """The sum of the rows in each group from 0 to `group_count` - 1. An empty group has zeros."""
    length = field.words(rows[:0]).shape[1]
    if groups.dtype.kind not in "iu" or groups.shape != (len(rows),) or len(rows) > _MOST_ROWS:
        raise ValueError("expected at most 2**31 rows, and an integer group for each")
    if len(groups) and not 0 <= groups.min() <= groups.max() < group_count:
        raise ValueError("a group is outside the range 0 to group_count - 1")

    words = field.size // 4
    sums = np.zeros((group_count, length * words), np.int64)
    step = max(1, _BLOCK_BYTES // rows.shape[1])
    for at in range(0, len(rows), step):
        block = groups[at : at + step]
        order = np.argsort(block)
        present, starts = np.unique(block[order], return_index=True)
        ordered = np.ascontiguousarray(rows[at : at + step][order]).view("<u4")
        sums[present] += np.add.reduceat(ordered.astype(np.int64), starts)

    math = Limbs(field)
    parts = math.lift(sums.reshape(group_count, length, words).T)
    places = math.constants([2 ** (32 * word) for word in range(words)], parts)
    return math.encode(math.dot(parts, places))


def transform(field: Field, rows: Bytes, matrix: Ints) -> Bytes:
    """`rows @ matrix`. The magnitudes in a column of the matrix add up to at most 2**40."""
    math = Limbs(field)
    vectors, matrix = math.decode(rows), _signed(matrix)
    if matrix.ndim != 2 or len(matrix) != vectors.shape[1]:
        raise ValueError("the matrix must have a row for each element of a vector")
    if (np.abs(matrix.astype(np.float64)).sum(axis=0) > _LARGEST_WEIGHT).any():
        raise ValueError("the magnitudes in a column of the matrix add up to more than 2**40")
    return math.encode(math.reduce(np.einsum("ij,lir->ljr", matrix, vectors)))


def from_signed(field: Field, values: Ints) -> Bytes:
    """Rows of signed integers, encoded."""
    math = Limbs(field)
    return math.encode(math.lift(_signed(values).T))


def add(field: Field, first: Bytes, second: Bytes) -> Bytes:
    if first.shape != second.shape:
        raise ValueError("the two terms of a sum must have the same shape")
    math = Limbs(field)
    return math.encode(math.add(math.decode(first), math.decode(second)))


def unshard(field: Field, leader: Bytes, helper: Bytes) -> tuple[Ints, Bools]:
    """The sums of two sides' totals as signed integers, and for each row whether it is readable.

    A row is not, and reads as zeros, if a share is out of the field or a sum is outside int64.
    Totals of different reports add up to a random element. In the large field that is almost never
    readable, but in the small one it always is: the mask is no check that the two sides agree.
    The small field's upper half, from 2**63 - 2**31 + 1 on, reads as negative.
    """
    math, offset = Limbs(field), min(2**63, field.modulus // 2)
    total = math.decode(add(field, leader, helper))
    words = field.words(math.encode(math.add(total, math.constants([offset], total))))
    readable = ~words[..., 1:].any(axis=(1, 2)) & field.in_range(leader) & field.in_range(helper)
    values = (words[..., 0] - np.uint64(offset)).view(np.int64)
    values[~readable] = 0
    return values, readable


def _signed(values: Ints) -> Ints:
    if not np.can_cast(values.dtype, np.int64):
        raise ValueError("expected signed integers")
    return values.astype(np.int64, copy=False)
