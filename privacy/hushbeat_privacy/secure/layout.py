"""The payload of a sealed report, and the fields around it that its seals bind."""

import hashlib
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hushbeat_core.arrays import Bytes, Ints
from hushbeat_privacy.prio3 import Sizes

IDENTITY_BYTES = 16
# What HPKE adds to a plaintext: an X25519 key and AES-GCM's tag.
SEAL_BYTES = 32 + 16


def payload_bytes(sizes: Sizes) -> int:
    """The public share, the helper's seal and the leader's, in that order."""
    return sizes.public_share + sizes.helper_share + sizes.leader_share + 2 * SEAL_BYTES


@dataclass(frozen=True)
class Metadata:
    """What both aggregators see of some reports on one question, a row each."""

    cohorts: NDArray[Any]
    windows: Ints
    nonces: Bytes = field(repr=False)
    public_shares: Bytes = field(repr=False)

    def __len__(self) -> int:
        return len(self.cohorts)

    def take(self, rows: Ints) -> "Metadata":
        return Metadata(*(column[rows] for column in vars(self).values()))

    @property
    def rows(self) -> Bytes:
        """The cohort and the window, big-endian as in a report, the nonce and the public share."""
        cohorts = self.cohorts.astype(">u2").view(np.uint8).reshape(-1, 2)
        windows = self.windows.astype(">u4").view(np.uint8).reshape(-1, 4)
        return np.hstack([cohorts, windows, self.nonces, self.public_shares])


@dataclass(frozen=True)
class SealedReports:
    metadata: Metadata
    helper_seals: Bytes = field(repr=False)
    leader_seals: Bytes = field(repr=False)

    @classmethod
    def parse(
        cls, sizes: Sizes, cohorts: NDArray[Any], windows: Ints, nonces: Bytes, payloads: Bytes
    ) -> Self:
        """Split payloads into their parts. Padding is dropped, so other padding makes a copy."""
        ends = np.cumsum([sizes.public_share, sizes.helper_share + SEAL_BYTES])
        public, helper, leader = np.hsplit(payloads[:, : payload_bytes(sizes)], ends)
        return cls(Metadata(cohorts, windows, nonces, public), helper, leader)

    @property
    def payloads(self) -> Bytes:
        return np.hstack([self.metadata.public_shares, self.helper_seals, self.leader_seals])


def context_of(lock_digest: bytes, question: int) -> bytes:
    """Prio3's `ctx`, which also begins what the seals and identities bind.

    It holds the lock's whole hash. Two locks with one short fingerprint could be made on purpose.
    """
    return b"hushbeat report 2" + lock_digest + bytes([question])


def identities(context: bytes, metadata: Metadata) -> Bytes:
    """A hash of what both seals bind, and of neither seal.

    Either side can seal its own share again, and the other must take the result for a copy. The
    public share commits to both shares, so accepted reports with one identity are equal. That needs
    joint randomness: Prio3's Count and Sum have an empty public share, and must not be used so.
    """
    return digests(context + b"identity", metadata.rows)


def digests(prefix: bytes, rows: Bytes) -> Bytes:
    hashes = (hashlib.sha256(prefix + row).digest()[:IDENTITY_BYTES] for row in each_row(rows))
    return np.frombuffer(b"".join(hashes), np.uint8).reshape(-1, IDENTITY_BYTES)


def each_row(rows: Bytes) -> list[bytes]:
    listed: list[bytes] = np.ascontiguousarray(rows).view(f"V{rows.shape[1]}")[:, 0].tolist()
    return listed
