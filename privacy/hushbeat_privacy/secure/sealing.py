"""Splitting symbols into shares and sealing one to each aggregator, with HPKE (RFC 9180).

A seal's `info` binds the lock, the question, the recipient and the report's metadata. That includes
Prio3's public share: a leader that could alter it would learn the symbol from the verdicts.
"""

import numpy as np
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PublicKey

from hushbeat_core.arrays import Bools, Bytes, Ints
from hushbeat_core.errors import UserError
from hushbeat_privacy import randomness
from hushbeat_privacy.design import Design
from hushbeat_privacy.prio3 import Role
from hushbeat_privacy.secure.aggregators import read_public_key
from hushbeat_privacy.secure.keys import SecretKey
from hushbeat_privacy.secure.layout import (
    SEAL_BYTES,
    Metadata,
    SealedReports,
    context_of,
    each_row,
)
from hushbeat_privacy.secure.shares import shares_a_vector, vdaf_of

_SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_128_GCM)


def seal_symbols(
    design: Design, question: int, cohorts: Ints, window: int, symbols: Bytes
) -> SealedReports:
    """A fresh report for each row of symbols."""
    context, nonces = context_of(design.digest, question), randomness.nonces(len(cohorts))
    vdaf = vdaf_of(design.questions[question])
    measured = symbols if shares_a_vector(design.questions[question]) else symbols[:, 0]
    shares = vdaf.shard(context, measured.astype(np.int64), nonces)
    metadata = Metadata(cohorts, np.full(len(cohorts), window), nonces, shares.public)
    return SealedReports(
        metadata,
        helper_seals=seal(design, question, Role.HELPER, metadata, shares.helper),
        leader_seals=seal(design, question, Role.LEADER, metadata, shares.leader),
    )


def seal(design: Design, question: int, role: Role, metadata: Metadata, shares: Bytes) -> Bytes:
    raw, _ = read_public_key(design.plan.aggregators.key_of(role))
    key, prefix = X25519PublicKey.from_public_bytes(raw), _info_prefix(design, question, role)
    pairs = zip(each_row(shares), each_row(metadata.rows), strict=True)
    try:
        sealed = b"".join(_SUITE.encrypt(share, key, info=prefix + row) for share, row in pairs)
    except ValueError:
        raise UserError(f"The plan's {role.name.lower()} key is unusable. Refuse it.") from None
    return np.frombuffer(sealed, np.uint8).reshape(-1, shares.shape[1] + SEAL_BYTES)


def unseal(
    design: Design, question: int, role: Role, key: SecretKey, metadata: Metadata, seals: Bytes
) -> tuple[Bools, Bytes]:
    """Which seals open, and the shares in those."""
    prefix, opened, shares = _info_prefix(design, question, role), np.ones(len(seals), np.bool_), []
    for number, (one, row) in enumerate(zip(each_row(seals), each_row(metadata.rows), strict=True)):
        try:
            shares.append(_SUITE.decrypt(one, key.sealing, info=prefix + row))
        except (InvalidTag, ValueError):
            opened[number] = False
    rows = np.frombuffer(b"".join(shares), np.uint8)
    return opened, rows.reshape(-1, seals.shape[1] - SEAL_BYTES)


def _info_prefix(design: Design, question: int, role: Role) -> bytes:
    return context_of(design.digest, question) + bytes([role])
