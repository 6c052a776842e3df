"""The validity circuits: what a measurement of each type is, and the checks that it must pass.

Each circuit calls one gadget of degree two, its only step that is not linear. No call depends on
another's result, so a circuit comes in two halves: the `wires` into all the calls, and the `checks`
made from their results.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from hushbeat_core.arrays import Ints
from hushbeat_privacy.prio3.arithmetic import Arithmetic, Elements, padded
from hushbeat_privacy.prio3.field import FIELD64, FIELD128, Field
from hushbeat_privacy.prio3.polynomials import powers


@dataclass(frozen=True)
class Layout:
    """A circuit's dimensions, in field elements."""

    measurement: int
    output: int
    arity: int
    calls: int
    checks: int
    joint_rand: int = 0

    @property
    def wire(self) -> int:
        """The values of a wire polynomial: a seed, one for each call, and zeros to a power of 2."""
        return 1 << self.calls.bit_length()

    @property
    def proof(self) -> int:
        return self.arity + 2 * self.wire - 1

    @property
    def query_rand(self) -> int:
        return 1 + (self.checks if self.checks > 1 else 0)

    @property
    def verifier(self) -> int:
        return self.arity + 2


class Circuit(ABC):
    algorithm_id: int
    field: Field
    layout: Layout

    @abstractmethod
    def encode(self, measurements: Ints) -> Ints:
        """A row of zeros and ones for each measurement. An invalid one raises `ValueError`."""

    @abstractmethod
    def wires(
        self, math: Arithmetic, meas: Elements, joint_rand: Elements, shares: int
    ) -> Elements:
        """The gadget's inputs, as (limbs, calls, arity, reports), from one of so many shares."""

    def gadget(self, math: Arithmetic, inputs: Elements) -> Elements:
        """Multiplies the inputs along `length` in pairs, and adds the products."""
        return math.dot(inputs[:, 0::2], inputs[:, 1::2])

    @abstractmethod
    def checks(self, math: Arithmetic, meas: Elements, results: Elements) -> Elements:
        """One of two shares of a vector that is zero for a valid measurement."""

    def truncate(self, math: Arithmetic, meas: Elements) -> Elements:
        """The part of an encoded measurement that is summed."""
        return meas[:, : self.layout.output]


class Count(Circuit):
    """A measurement is 0 or 1."""

    algorithm_id = 1
    field = FIELD64
    layout = Layout(measurement=1, output=1, arity=2, calls=1, checks=1)

    def encode(self, measurements: Ints) -> Ints:
        return _within(measurements, (), 1)[:, None]

    def wires(
        self, math: Arithmetic, meas: Elements, joint_rand: Elements, shares: int
    ) -> Elements:
        return np.stack([meas, meas], axis=2)

    def checks(self, math: Arithmetic, meas: Elements, results: Elements) -> Elements:
        return math.subtract(results, meas)


class Sum(Circuit):
    """A measurement is an integer from 0 to `max_measurement`."""

    algorithm_id = 2
    field = FIELD64

    def __init__(self, max_measurement: int) -> None:
        self.max_measurement = _positive("max_measurement", max_measurement)
        bits = self.max_measurement.bit_length()
        self.layout = Layout(measurement=bits, output=1, arity=1, calls=bits, checks=bits)

    def encode(self, measurements: Ints) -> Ints:
        return _to_bits(_within(measurements, (), self.max_measurement), self.max_measurement)

    def wires(
        self, math: Arithmetic, meas: Elements, joint_rand: Elements, shares: int
    ) -> Elements:
        return meas[:, :, None]

    def gadget(self, math: Arithmetic, inputs: Elements) -> Elements:
        return math.subtract(math.dot(inputs, inputs), inputs[:, 0])

    def checks(self, math: Arithmetic, meas: Elements, results: Elements) -> Elements:
        return results

    def truncate(self, math: Arithmetic, meas: Elements) -> Elements:
        return _from_bits(math, meas, self.max_measurement)[:, None]


class _BitVector(Circuit):
    """Shows a chunk of elements at a time to be bits: the sum of r**j x[j] (x[j] - 1) is zero."""

    field = FIELD128

    def __init__(self, length: int, bits: int, checks: int, chunk_length: int | None) -> None:
        self.length = _positive("length", length)
        if chunk_length is None:
            chunk_length = best_chunk_length(bits)
        self.chunk_length = _positive("chunk_length", chunk_length)
        self.layout = _chunked(int(bits), self.length, checks, self.chunk_length)

    def wires(
        self, math: Arithmetic, meas: Elements, joint_rand: Elements, shares: int
    ) -> Elements:
        limbs, calls, count = joint_rand.shape
        chunks = padded(meas, calls * self.chunk_length).reshape(limbs, calls, -1, count)
        weights = powers(math, joint_rand, self.chunk_length).swapaxes(1, 2)
        pairs = [math.multiply(chunks, weights), _less_one(math, chunks, shares)]
        return np.stack(pairs, axis=3).reshape(limbs, calls, -1, count)


class SumVec(_BitVector):
    """A measurement is `length` integers, each from 0 to `max_measurement`."""

    algorithm_id = 3

    def __init__(self, length: int, max_measurement: int, chunk_length: int | None = None) -> None:
        self.max_measurement = _positive("max_measurement", max_measurement)
        super().__init__(length, length * self.max_measurement.bit_length(), 1, chunk_length)

    def encode(self, measurements: Ints) -> Ints:
        values = _within(measurements, (self.length,), self.max_measurement)
        return _to_bits(values, self.max_measurement).reshape(-1, self.layout.measurement)

    def checks(self, math: Arithmetic, meas: Elements, results: Elements) -> Elements:
        return math.total(results)[:, None]

    def truncate(self, math: Arithmetic, meas: Elements) -> Elements:
        bits = meas.reshape(len(meas), self.length, -1, meas.shape[2]).swapaxes(1, 2)
        return _from_bits(math, bits, self.max_measurement)


class Histogram(_BitVector):
    """A measurement is the index of one of `length` buckets."""

    algorithm_id = 4

    def __init__(self, length: int, chunk_length: int | None = None) -> None:
        super().__init__(length, length, 2, chunk_length)

    def encode(self, measurements: Ints) -> Ints:
        buckets = _within(measurements, (), self.length - 1)
        return np.asarray(buckets[:, None] == np.arange(self.length), np.int64)

    def checks(self, math: Arithmetic, meas: Elements, results: Elements) -> Elements:
        return np.stack([math.total(results), _less_one(math, math.total(meas), 2)], axis=1)


class MultihotCountVec(_BitVector):
    """A measurement is `length` zeros and ones, with at most `max_weight` ones."""

    algorithm_id = 5

    def __init__(self, length: int, max_weight: int, chunk_length: int | None = None) -> None:
        self.max_weight = _positive("max_weight", max_weight)
        if max_weight > length:
            raise ValueError("max_weight must be at most length")
        super().__init__(length, length + self.max_weight.bit_length(), 2, chunk_length)

    def encode(self, measurements: Ints) -> Ints:
        flags = _within(measurements, (self.length,), 1)
        weights = _within(flags.sum(axis=1), (), self.max_weight)
        return np.hstack([flags, _to_bits(weights, self.max_weight)])

    def checks(self, math: Arithmetic, meas: Elements, results: Elements) -> Elements:
        weight = math.total(meas[:, : self.length])
        claimed = _from_bits(math, meas[:, self.length :], self.max_weight)
        return np.stack([math.total(results), math.subtract(weight, claimed)], axis=1)


def best_chunk_length(bits: int) -> int:
    """The chunk length that gives the shortest proof for an encoded measurement of so many bits.

    A proof grows with the calls rounded up to 2**k - 1, so only chunks that fill those can win.
    Of equally short proofs, the one with the fewest calls is the fastest.
    """
    bits = _positive("bits", bits)
    chunks = [-(-bits // ((1 << k) - 1)) for k in range(1, bits.bit_length() + 1)]
    return min(chunks, key=lambda chunk: _chunked(bits, bits, 1, chunk).proof)


def _chunked(bits: int, output: int, checks: int, chunk_length: int) -> Layout:
    calls = -(-bits // chunk_length)
    return Layout(bits, output, 2 * chunk_length, calls, checks, joint_rand=calls)


def _less_one(math: Arithmetic, elements: Elements, shares: int) -> Elements:
    """From one of so many shares of x, a share of x - 1."""
    return math.subtract(elements, math.constants([pow(shares, -1, math.field.modulus)], elements))


def _bit_weights(largest: int) -> list[int]:
    """Powers of two, and a last weight that brings their sum to `largest`."""
    binary = [2**bit for bit in range(largest.bit_length() - 1)]
    return [*binary, largest - sum(binary)]


def _to_bits(values: Ints, largest: int) -> Ints:
    *binary, last = _bit_weights(largest)
    needs_last = values > sum(binary)
    bits = (values - last * needs_last)[..., None] >> np.arange(len(binary) + 1) & 1
    bits[..., -1] = needs_last
    return np.asarray(bits)


def _from_bits(math: Arithmetic, bits: Elements, largest: int) -> Elements:
    return math.dot(bits, math.constants(_bit_weights(largest), bits))


def _positive(name: str, value: int) -> int:
    if not 0 < value < 2**63 or value != int(value):
        raise ValueError(f"{name} must be an integer from 1 to 2**63 - 1")
    return int(value)


def _within(values: Ints, shape: tuple[int, ...], largest: int) -> Ints:
    if values.dtype.kind not in "biu" or values.ndim == 0 or values.shape[1:] != shape:
        raise ValueError(f"expected a batch of integer measurements, each in the shape {shape}")
    values = values.astype(np.int64, copy=False)
    if ((values < 0) | (values > largest)).any():
        raise ValueError(f"a measurement is outside the range 0 to {largest}")
    return values
