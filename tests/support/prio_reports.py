"""Prio3 reports, honest and dishonest, and both aggregators' work on them."""

import copy

import numpy as np

from hushbeat_privacy.prio3 import Count, Histogram, MultihotCountVec, Role, Sum, SumVec

CTX, KEY = b"a test", bytes(range(32))
CIRCUITS = [Count(), Sum(1337), SumVec(5, 100), Histogram(18), MultihotCountVec(9, 3)]


def name(value):
    return getattr(value, "__name__", type(value).__name__)


def random_bytes(rng, count, size):
    return rng.integers(0, 256, (count, size), np.uint8)


def measurements(circuit, rng, count):
    """Valid measurements, and the vector that each adds to the total."""
    if isinstance(circuit, Histogram):
        buckets = rng.integers(0, circuit.length, count)
        return buckets, np.eye(circuit.length, dtype=int)[buckets]
    if isinstance(circuit, MultihotCountVec):
        weights = rng.integers(0, circuit.max_weight, (count, 1), endpoint=True)
        flags = rng.permuted(np.arange(circuit.length) < weights, axis=1).astype(int)
        return flags, flags
    largest = getattr(circuit, "max_measurement", 1)
    values = rng.integers(0, largest, (count, circuit.layout.output), endpoint=True)
    values[:1], values[1:2] = largest, 0
    return (values if isinstance(circuit, SumVec) else values[:, 0]), values


def unchecked(circuit):
    """The circuit of a cheating device, which proves any encoded measurement that it is given."""
    cheat = copy.copy(circuit)
    cheat.encode = lambda encoded: encoded
    return cheat


def verify(vdaf, nonces, shares, ctx=CTX):
    """Both verifier shares, the verdicts, and both sides' outputs."""
    leader, first = vdaf.verify_init(KEY, ctx, Role.LEADER, nonces, shares.public, shares.leader)
    helper, second = vdaf.verify_init(KEY, ctx, Role.HELPER, nonces, shares.public, shares.helper)
    verdicts = vdaf.combine(ctx, shares.public, first, second)
    outputs = [vdaf.verify_next(state, verdicts) for state in (leader, helper)]
    return (first, second), verdicts, outputs
