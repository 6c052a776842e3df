"""Finding the copies among reports."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hushbeat_core.arrays import Bools
from hushbeat_privacy.roles import Contributions


def first_arrivals(own: Contributions, earlier: Sequence[Contributions]) -> Contributions:
    """One of each report that is not among the earlier ones."""
    rivals = [possible_copies(Contributions.concatenate(earlier), own)] if earlier else []
    is_new = _is_first(Contributions.concatenate([*rivals, own]))[-len(own) :]
    return own if is_new.all() else own.take(np.flatnonzero(is_new))


def possible_copies(reports: Contributions, others: Contributions) -> Contributions:
    """Every report that has a copy among the others, and a few that have none."""
    return reports.take(np.flatnonzero(_may_be_among(reports.hashes, others.hashes)))


def _is_first(reports: Contributions) -> Bools:
    """Only reports with equal hashes can be copies, so only those are compared in full."""
    hashes = reports.hashes
    ranked = np.sort(hashes)
    repeated = ranked[1:][ranked[1:] == ranked[:-1]]
    first = np.ones(len(reports), np.bool_)
    if len(repeated):
        suspects = np.flatnonzero(_may_be_among(hashes, repeated))
        identities = reports.identities[suspects]
        _, originals = np.unique(identities.view(f"V{identities.shape[1]}"), return_index=True)
        first[suspects] = False
        first[suspects[originals]] = True
    return first


def _may_be_among(hashes: NDArray[np.uint64], others: NDArray[np.uint64]) -> Bools:
    """A Bloom filter with one hash. It takes the top bits, since shards share their lowest."""
    bits = min(max(len(others).bit_length() + 6, 18), 26)
    present, shift = np.zeros(1 << bits, np.bool_), np.uint64(64 - bits)
    present[(others >> shift).view(np.int64)] = True
    return present[(hashes >> shift).view(np.int64)]
