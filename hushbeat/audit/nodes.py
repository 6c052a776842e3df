"""Noisy nodes from the release code, with as much noise as the guarantee counts on.

Under secure aggregation that is one side's. The audit plays the other side, which knows its own
share and its own noise, and takes both out of what it is sent.
"""

import secrets
from collections.abc import Iterator

import numpy as np

from hushbeat_core.arrays import Ints
from hushbeat_pipelines import commit
from hushbeat_privacy.prio3 import FIELD128
from hushbeat_schemas.locks import Lock


def noisy_nodes(
    lock: Lock, number: int, leaves: Ints, first: int
) -> Iterator[tuple[int, Ints, Ints]]:
    """As `commit.noisy_nodes`, for any number of columns of plain sums."""
    if not lock.plan.secure:
        yield from commit.noisy_nodes(lock, number, leaves, first)
        return
    (spans, columns), width = leaves.shape, lock.questions[number].aggregator.width
    cohorts, elements = -(-columns // width), lock.shares.questions[number].aggregator.width // 2
    # The other side's share is the sum plus a mask. This low half takes the sum with no carry.
    high = [secrets.randbelow(FIELD128.modulus >> 64) for _ in range(cohorts * width)]
    low = 2**62
    masks = np.array([(half << 64) + low for half in high[:columns]], object)
    padded = np.pad(leaves, ((0, 0), (0, cohorts * width - columns)))
    shares = np.zeros((spans, cohorts, elements, 2), "<u8")
    shares[:, :, :width, 0] = (padded + low).reshape(spans, cohorts, width)
    shares[:, :, :width, 1] = np.array(high, np.uint64).reshape(cohorts, width)
    ones = np.ones((spans, 1), np.int64)
    weights = {level: sums for level, _, sums in lock.strategy_of(number).nodes(ones, first)}
    sent = commit.noisy_nodes(lock.shares, number, shares.reshape(spans, -1).view(np.uint8), first)
    for level, due, noisy in sent:
        halves = noisy.view("<u8").reshape(len(due), cohorts, elements, 2)[:, :, :width]
        own = halves.reshape(len(due), cohorts * width, 2)[:, :columns].astype(object)
        sums = own[..., 0] + (own[..., 1] << 64) - weights[level].astype(object) * masks
        signed = (sums + FIELD128.modulus // 2) % FIELD128.modulus - FIELD128.modulus // 2
        yield level, due, np.clip(signed, -low, low).astype(np.int64)
