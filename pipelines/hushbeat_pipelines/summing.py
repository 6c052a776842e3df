"""De-duplication and exact sums, for one shard of one span at one deadline."""

from collections.abc import Sequence

import numpy as np

from hushbeat_core.arrays import Bools, Bytes, Ints
from hushbeat_pipelines import elements
from hushbeat_pipelines.elements import Batch
from hushbeat_schemas.locks import Lock
from hushbeat_schemas.reports import number


def first_arrivals(batches: Sequence[Batch], tier: int) -> tuple[Bytes, int]:
    """The distinct reports that first arrived in this tier, and how many copies came with them."""
    ordered = sorted(batches, key=lambda batch: batch.tier)
    rows = np.concatenate([batch.rows for batch in ordered])
    earlier = sum(len(batch.rows) for batch in ordered if batch.tier < tier)
    fresh = _is_first(rows)[earlier:]
    copies = len(fresh) - int(np.count_nonzero(fresh))
    return rows[earlier:][fresh] if copies else rows[earlier:], copies


def _is_first(rows: Bytes) -> Bools:
    """Only rows whose nonces start alike can be equal, so only those are compared in full."""
    heads = number(rows[:, elements.NONCE_HEAD])
    ranked = np.sort(heads)
    repeated = ranked[1:][ranked[1:] == ranked[:-1]]
    first = np.ones(len(rows), np.bool_)
    if len(repeated):
        nearest = repeated[np.minimum(np.searchsorted(repeated, heads), len(repeated) - 1)]
        suspects = np.flatnonzero(nearest == heads)
        _, originals = np.unique(rows[suspects].view(f"V{rows.shape[1]}"), return_index=True)
        first[suspects] = False
        first[suspects[originals]] = True
    return first


def cohorts_of(rows: Bytes) -> Ints:
    return number(rows[:, elements.COHORT]).astype(np.int64)


def sum_by_cohort(lock: Lock, question: int, rows: Bytes) -> Ints:
    """One row of cohorts × features."""
    asked = lock.questions[question]
    symbols = rows[:, elements.SYMBOLS][:, : len(asked.alphabet)]
    return asked.tally(symbols, cohorts_of(rows), len(lock.plan.cohorts)).reshape(1, -1)
