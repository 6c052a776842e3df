"""Field arithmetic on many reports at once, with each element split into signed 22-bit limbs.

An element is the sum of limb[i] * 2**(22 i), modulo the prime. Only `encode` reduces it fully.
Every operation takes and returns limbs of magnitude at most `LIMB_BOUND`, which keeps all
intermediate values inside int64.
"""

import numpy as np

from hushbeat_core.arrays import Bytes, Ints
from hushbeat_privacy.prio3.arithmetic import Arithmetic, Elements
from hushbeat_privacy.prio3.field import FIELD64, FIELD128, Field

_BITS = 22
_MASK = 2**_BITS - 1
LIMB_BOUND = 2**_BITS + 2**21 + 2**13

# A unit just past the last limb equals these multiples of lower limbs:
# 2**66 = 2**12 * 2**22 - 4 in the small field, and 2**132 = 112 * 2**66 - 16 in the large one.
_OVERFLOW = {FIELD64: ((0, -4), (1, 2**12)), FIELD128: ((0, -16), (3, 112))}

# Folded, a product's largest limb is under 25,700 * LIMB_BOUND**2 < 2**60. Eight of them fit.
_TERMS = 8


class Limbs(Arithmetic):
    def __init__(self, field: Field) -> None:
        super().__init__(field)
        self._count = -(-8 * field.size // _BITS)
        self._overflow = _OVERFLOW[field]
        limbs = [field.modulus >> _BITS * limb & _MASK for limb in range(self._count)]
        self._modulus = np.array(limbs)[:, None, None]

    def decode(self, rows: Bytes) -> Elements:
        words = np.ascontiguousarray(self.field.words(rows).T)
        limbs = np.empty((self._count, *words.shape[1:]), np.uint64)
        for index, limb in enumerate(limbs):
            word, shift = divmod(_BITS * index, 64)
            np.right_shift(words[word], shift, out=limb)
            if shift + _BITS > 64 and word + 1 < len(words):
                limb |= words[word + 1] << (64 - shift)
        limbs &= _MASK
        return limbs.view(np.int64)

    def encode(self, vectors: Elements) -> Bytes:
        _, length, count = vectors.shape
        words = np.zeros((self.field.size // 8, length, count), "<u8")
        for index, limb in enumerate(self._canonical(vectors).view(np.uint64)):
            word, shift = divmod(_BITS * index, 64)
            words[word] |= limb << shift
            if shift + _BITS > 64 and word + 1 < len(words):
                words[word + 1] |= limb >> (64 - shift)
        return np.ascontiguousarray(words.T).reshape(count, length * len(words)).view(np.uint8)

    def lift(self, values: Ints) -> Elements:
        limbs = np.zeros((self._count, *values.shape), np.int64)
        limbs[0], limbs[1], limbs[2] = values & _MASK, values >> _BITS & _MASK, values >> 2 * _BITS
        return limbs

    def add(self, a: Elements, b: Elements) -> Elements:
        return self._carry(a + b)

    def subtract(self, a: Elements, b: Elements) -> Elements:
        return self._carry(a - b)

    def multiply(self, a: Elements, b: Elements) -> Elements:
        return self._few_products(a[:, None], b[:, None])

    def total(self, a: Elements) -> Elements:
        return self.reduce(a.sum(axis=1))

    def dot(self, a: Elements, b: Elements) -> Elements:
        result = self._few_products(a[:, :_TERMS], b[:, :_TERMS])
        for at in range(_TERMS, a.shape[1], _TERMS):
            terms = slice(at, at + _TERMS)
            result = self.add(result, self._few_products(a[:, terms], b[:, terms]))
        return result

    def reduce(self, limbs: Elements) -> Elements:
        """Brings limbs of any size within `LIMB_BOUND`, in place."""
        return self._carry(self._carry(self._carry(limbs)))

    def _few_products(self, a: Elements, b: Elements) -> Elements:
        """`dot` for at most `_TERMS` terms: long multiplication, with the upper half folded."""
        count = self._count
        columns = np.empty(
            (2 * count - 1, *np.broadcast_shapes(a.shape[2:], b.shape[2:])), np.int64
        )
        for place, column in enumerate(columns):
            pairs = slice(max(0, place - count + 1), place + 1)
            np.einsum("ij...,ij...->...", a[pairs], b[pairs][::-1], out=column)
        for place in reversed(range(count, len(columns))):
            for limb, factor in self._overflow:
                columns[place - count + limb] += factor * columns[place]
        return self.reduce(columns[:count])

    def _carry(self, limbs: Elements) -> Elements:
        """Moves each limb's excess one place up, all at once and in place."""
        excess = limbs >> _BITS
        limbs &= _MASK
        limbs[1:] += excess[:-1]
        for limb, factor in self._overflow:
            limbs[limb] += factor * excess[-1]
        return limbs

    def _canonical(self, vectors: Elements) -> Elements:
        """The limbs of the one representative in [0, modulus)."""
        # The last limb gives the quotient by the modulus to within far less than a half. So
        # taking off the nearest multiple leaves a value between -modulus and modulus.
        last_bits = 8 * self.field.size - _BITS * (self._count - 1)
        quotient = (vectors[-1] + 2 ** (last_bits - 1)) >> last_bits
        limbs = _ripple(vectors - quotient * self._modulus)
        limbs += (limbs[-1] >> 63) & self._modulus
        return _ripple(limbs)


def _ripple(limbs: Elements) -> Elements:
    """Carries from the first limb to the last, in place. The last then has the value's sign."""
    for index in range(len(limbs) - 1):
        limbs[index + 1] += limbs[index] >> _BITS
    limbs[:-1] &= _MASK
    return limbs
