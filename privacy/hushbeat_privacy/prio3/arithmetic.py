"""The field operations that circuits and proofs are written in, and their plain-integer form.

`Elements` is an array in the shape (limbs, length, ..., reports). The first axis holds the parts of
one element, so callers slice and join along the others and leave it alone. Sums run along `length`.
Operands have equally many axes, and broadcast as usual.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushbeat_core.arrays import Bools, Bytes, Ints
from hushbeat_privacy.prio3.field import Field

Elements = NDArray[Any]


class Arithmetic(ABC):
    def __init__(self, field: Field) -> None:
        self.field = field

    @abstractmethod
    def decode(self, rows: Bytes) -> Elements:
        """One vector from each row. What is out of range wraps: see `Field.in_range`."""

    @abstractmethod
    def encode(self, vectors: Elements) -> Bytes:
        """One row from each vector, fully reduced."""

    @abstractmethod
    def lift(self, values: Ints) -> Elements:
        """Signed integers as elements, in the same shape behind the axis of limbs."""

    @abstractmethod
    def add(self, a: Elements, b: Elements) -> Elements: ...

    @abstractmethod
    def subtract(self, a: Elements, b: Elements) -> Elements: ...

    @abstractmethod
    def multiply(self, a: Elements, b: Elements) -> Elements: ...

    @abstractmethod
    def total(self, a: Elements) -> Elements:
        """The sum along `length`, an axis that the result lacks."""

    @abstractmethod
    def dot(self, a: Elements, b: Elements) -> Elements:
        """The `total` of the products."""

    def constants(self, values: Sequence[int], like: Elements) -> Elements:
        """A vector that is the same for every report, with as many axes as `like`."""
        modulus, size = self.field.modulus, self.field.size
        encoded = b"".join((value % modulus).to_bytes(size, "little") for value in values)
        vector = self.decode(np.frombuffer(encoded, np.uint8)[None])
        return vector.reshape(vector.shape[:2] + (1,) * (like.ndim - 2))

    def is_zero(self, vectors: Elements) -> Bools:
        """For each vector, whether all its elements are zero."""
        return np.asarray(~self.encode(vectors).any(axis=1))


class Integers(Arithmetic):
    """Each element is one Python integer. Fastest for a few reports, as on a device."""

    def decode(self, rows: Bytes) -> Elements:
        data, size = rows.tobytes(), self.field.size
        values = [
            int.from_bytes(data[at : at + size], "little") for at in range(0, len(data), size)
        ]
        return np.array(values, object).reshape(len(rows), rows.shape[1] // size).T[None]

    def encode(self, vectors: Elements) -> Bytes:
        modulus, size = self.field.modulus, self.field.size
        _, length, count = vectors.shape
        data = b"".join((value % modulus).to_bytes(size, "little") for value in vectors[0].T.flat)
        return np.frombuffer(data, np.uint8).reshape(count, length * size)

    def lift(self, values: Ints) -> Elements:
        return values.astype(object)[None]

    def add(self, a: Elements, b: Elements) -> Elements:
        return np.asarray(a + b)

    def subtract(self, a: Elements, b: Elements) -> Elements:
        return np.asarray(a - b)

    def multiply(self, a: Elements, b: Elements) -> Elements:
        return np.asarray(a * b % self.field.modulus)

    def total(self, a: Elements) -> Elements:
        return np.asarray(a.sum(axis=1))

    def dot(self, a: Elements, b: Elements) -> Elements:
        return self.total(a * b) % self.field.modulus


def padded(vectors: Elements, length: int) -> Elements:
    """The vectors, filled up with zeros."""
    shape = (len(vectors), length - vectors.shape[1], *vectors.shape[2:])
    return np.concatenate([vectors, np.zeros(shape, vectors.dtype)], axis=1)
