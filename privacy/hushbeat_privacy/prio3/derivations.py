"""All that Prio3 derives by hashing, each value under a domain separation tag of its own."""

from enum import IntEnum

import numpy as np

from hushbeat_core.arrays import Bytes
from hushbeat_privacy.prio3 import xof
from hushbeat_privacy.prio3.circuits import Circuit
from hushbeat_privacy.prio3.messages import Role

WIRE_VERSION = 18
_PROOFS = b"\x01"
_LONGEST_CTX = 2**16 - 1 - 8


class _Usage(IntEnum):
    MEAS_SHARE = 1
    PROOF_SHARE = 2
    JOINT_RANDOMNESS = 3
    PROVE_RANDOMNESS = 4
    QUERY_RANDOMNESS = 5
    JOINT_RAND_SEED = 6
    JOINT_RAND_PART = 7


class Derivations:
    """The derivations for one circuit and application context. Vectors come encoded.

    A circuit without joint randomness has empty rows for it, and for its blinds, parts and seeds.
    """

    def __init__(self, circuit: Circuit, ctx: bytes) -> None:
        if len(ctx) > _LONGEST_CTX:
            raise ValueError(f"ctx has at most {_LONGEST_CTX} bytes")
        self._circuit, self._layout, self._ctx = circuit, circuit.layout, ctx

    def expand_helper_share(self, share: Bytes) -> tuple[Bytes, Bytes, Bytes]:
        """The helper's share of the measurement, its share of the proof, and its blind."""
        seed, blind = np.hsplit(share, [xof.SEED_SIZE])
        helper = bytes([Role.HELPER])
        meas = self._expand(_Usage.MEAS_SHARE, self._layout.measurement, seed, helper)
        proof = self._expand(_Usage.PROOF_SHARE, self._layout.proof, seed, _PROOFS, helper)
        return meas, proof, blind

    def prove_rand(self, seed: Bytes) -> Bytes:
        return self._expand(_Usage.PROVE_RANDOMNESS, self._layout.arity, seed, _PROOFS)

    def query_rand(self, verify_key: bytes, nonces: Bytes) -> Bytes:
        length = self._layout.query_rand
        return self._expand(_Usage.QUERY_RANDOMNESS, length, verify_key, _PROOFS, nonces)

    def joint_rand_part(self, role: Role, blind: Bytes, nonces: Bytes, meas: Bytes) -> Bytes:
        if not self._layout.joint_rand:
            return blind
        tag = self._tag(_Usage.JOINT_RAND_PART)
        return xof.derive_seeds(tag, blind, bytes([role]), nonces, meas)

    def joint_rand_seed(self, parts: Bytes) -> Bytes:
        if not self._layout.joint_rand:
            return parts
        return xof.derive_seeds(self._tag(_Usage.JOINT_RAND_SEED), bytes(xof.SEED_SIZE), parts)

    def joint_rand(self, seed: Bytes) -> Bytes:
        if not self._layout.joint_rand:
            return seed
        return self._expand(_Usage.JOINT_RANDOMNESS, self._layout.joint_rand, seed, _PROOFS)

    def _expand(self, usage: _Usage, length: int, *seed_and_binder: Bytes | bytes) -> Bytes:
        return xof.expand(self._circuit.field, length, self._tag(usage), *seed_and_binder)

    def _tag(self, usage: _Usage) -> bytes:
        algorithm = self._circuit.algorithm_id.to_bytes(4, "big")
        return bytes([WIRE_VERSION, 0]) + algorithm + usage.to_bytes(2, "big") + self._ctx
