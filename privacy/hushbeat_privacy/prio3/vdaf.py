"""The Prio3 protocol: sharding on a device, and verification by a leader and a helper.

A bad report gives False in a mask, and has no effect on the others. `ValueError` means that the
caller passed an array of the wrong shape, or tried to shard an invalid measurement.

The caller must see to what Prio3 cannot: nonces are random; no report is verified twice; both
aggregators hold the same public share; and the verification key is secret from devices and fixed
before any report exists. A circuit's parameters are bound to a report only through `ctx`.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushbeat_core.arrays import Bools, Bytes, Ints
from hushbeat_privacy import randomness
from hushbeat_privacy.prio3 import flp
from hushbeat_privacy.prio3.arithmetic import Arithmetic, Integers
from hushbeat_privacy.prio3.circuits import Circuit
from hushbeat_privacy.prio3.derivations import Derivations
from hushbeat_privacy.prio3.limbs import Limbs
from hushbeat_privacy.prio3.messages import Outputs, Role, Shares, Sizes, Verdicts, VerifyState
from hushbeat_privacy.prio3.xof import SEED_SIZE

# Wire values in a block of reports: limbs repay numpy's overhead from the first number on, and
# the second keeps a block in the processor's cache.
_LIMBS_FROM, _BLOCK_VALUES = 2_000, 100_000
_BLOCK_REPORTS = range(64, 2049)


class Prio3:
    """Prio3 over one circuit. Unless `arithmetic` names one, the size of each batch chooses it."""

    def __init__(self, circuit: Circuit, arithmetic: type[Arithmetic] | None = None) -> None:
        self.circuit = circuit
        self.field = circuit.field
        self.sizes = Sizes.of(circuit)
        self._arithmetic = arithmetic

    def shard(
        self, ctx: bytes, measurements: Ints, nonces: Bytes, *, rand: Bytes | None = None
    ) -> Shares:
        """Splits each measurement in two. Only a known-answer test may pass `rand`."""
        measurements, sizes = np.asarray(measurements), self.sizes
        count = len(measurements)
        if rand is None:
            rand = randomness.nonces(count * sizes.rand // randomness.NONCE_BYTES)
            rand = rand.reshape(count, sizes.rand)
        _require(count, nonces=(nonces, sizes.nonce), rand=(rand, sizes.rand))
        shares = _rows(count, sizes.public_share, sizes.leader_share, sizes.helper_share)
        step = partial(self._shard, Derivations(self.circuit, ctx))
        self._in_blocks(step, [measurements, nonces, rand], shares)
        return Shares(*shares)

    def verify_init(
        self,
        verify_key: bytes,
        ctx: bytes,
        role: Role,
        nonces: Bytes,
        public_shares: Bytes,
        input_shares: Bytes,
    ) -> tuple[VerifyState, Bytes]:
        """One aggregator's state and verifier shares.

        A report that fails already gets a verifier share that says nothing and `combine` rejects.
        """
        count, sizes, role = len(nonces), self.sizes, Role(role)
        if len(verify_key) != sizes.verify_key:
            raise ValueError(f"a verification key has {sizes.verify_key} bytes")
        input_size = sizes.leader_share if role is Role.LEADER else sizes.helper_share
        _require(
            count,
            nonces=(nonces, sizes.nonce),
            public_shares=(public_shares, sizes.public_share),
            input_shares=(input_shares, input_size),
        )
        well_formed = np.empty(count, np.bool_)
        outputs, seeds, verifiers = _rows(
            count, sizes.output_share, sizes.verifier_message, sizes.verifier_share
        )
        self._in_blocks(
            partial(self._verify_init, Derivations(self.circuit, ctx), bytes(verify_key), role),
            [nonces, public_shares, input_shares],
            [well_formed, outputs, seeds, verifiers],
        )
        verifiers[~well_formed] = 0xFF
        return VerifyState(well_formed, outputs, seeds), verifiers

    def combine(
        self,
        ctx: bytes,
        public_shares: Bytes,
        leader_verifiers: Bytes,
        helper_verifiers: Bytes,
        own: VerifyState | None = None,
    ) -> Verdicts:
        """The draft's `verifier_shares_to_message`, which either aggregator can run.

        It also rejects a public share that misstates a part of the joint randomness. The draft
        leaves that to `verify_next`, where a device could have one side accept and the other not.
        So an accepted report's message is the seed in either side's state, and `own` spares a hash.
        """
        count, sizes = len(public_shares), self.sizes
        _require(
            count,
            public_shares=(public_shares, sizes.public_share),
            leader_verifiers=(leader_verifiers, sizes.verifier_share),
            helper_verifiers=(helper_verifiers, sizes.verifier_share),
        )
        accepted = np.empty(count, np.bool_)
        self._in_blocks(
            self._decide, [public_shares, leader_verifiers, helper_verifiers], [accepted]
        )
        derive = Derivations(self.circuit, ctx)
        seeds = own.joint_rand_seeds if own else derive.joint_rand_seed(public_shares)
        return Verdicts(accepted, seeds * accepted[:, None])

    def verify_next(self, state: VerifyState, verdicts: Verdicts) -> Outputs:
        """One aggregator's output shares."""
        count = len(state.well_formed)
        _require(count, messages=(verdicts.messages, self.sizes.verifier_message))
        if verdicts.accepted.dtype != np.bool_ or verdicts.accepted.shape != (count,):
            raise ValueError("accepted must have one boolean for each report")
        agreed = (verdicts.messages == state.joint_rand_seeds).all(axis=1)
        accepted = state.well_formed & verdicts.accepted & agreed
        shares = state.output_shares.copy()
        shares[~accepted] = 0
        return Outputs(accepted, shares)

    def _in_blocks(
        self,
        step: Callable[..., tuple[NDArray[Any], ...]],
        inputs: list[NDArray[Any]],
        results: list[NDArray[Any]],
    ) -> None:
        """Fills `results` with `step` of `inputs`, on equal blocks of rows to bound memory."""
        count, layout = len(inputs[0]), self.circuit.layout
        values = layout.wire * layout.arity
        arithmetic = self._arithmetic or (Limbs if count * values >= _LIMBS_FROM else Integers)
        math = arithmetic(self.field)
        most = min(max(_BLOCK_VALUES // values, _BLOCK_REPORTS[0]), _BLOCK_REPORTS[-1])
        blocks = -(-count // most)
        for block in range(blocks):
            rows = slice(count * block // blocks, count * (block + 1) // blocks)
            parts = step(math, *(array[rows] for array in inputs))
            for result, part in zip(results, parts, strict=True):
                result[rows] = part

    def _shard(
        self, derive: Derivations, math: Arithmetic, values: Ints, nonces: Bytes, rand: Bytes
    ) -> tuple[Bytes, Bytes, Bytes]:
        helper_share, leader_blind, prove_seed = np.hsplit(
            rand, [self.sizes.helper_share, self.sizes.rand - SEED_SIZE]
        )
        helper_meas, helper_proof, helper_blind = derive.expand_helper_share(helper_share)
        meas = math.lift(self.circuit.encode(values).T)
        leader_meas = math.encode(math.subtract(meas, math.decode(helper_meas)))
        public_share = np.hstack(
            [
                derive.joint_rand_part(Role.LEADER, leader_blind, nonces, leader_meas),
                derive.joint_rand_part(Role.HELPER, helper_blind, nonces, helper_meas),
            ]
        )
        joint_rand = math.decode(derive.joint_rand(derive.joint_rand_seed(public_share)))
        wire_seeds = math.decode(derive.prove_rand(prove_seed))
        proof = flp.prove(math, self.circuit, meas, wire_seeds, joint_rand)
        leader_proof = math.encode(math.subtract(proof, math.decode(helper_proof)))
        return public_share, np.hstack([leader_meas, leader_proof, leader_blind]), helper_share

    def _verify_init(
        self,
        derive: Derivations,
        verify_key: bytes,
        role: Role,
        math: Arithmetic,
        nonces: Bytes,
        public_share: Bytes,
        input_share: Bytes,
    ) -> tuple[Bools, Bytes, Bytes, Bytes]:
        layout, field = self.circuit.layout, self.field
        if role is Role.LEADER:
            ends = np.cumsum([layout.measurement, layout.proof]) * field.size
            meas_bytes, proof, blind = np.hsplit(input_share, ends)
            in_range = field.in_range(input_share[:, : ends[1]])
        else:
            meas_bytes, proof, blind = derive.expand_helper_share(input_share)
            in_range = np.ones(len(nonces), np.bool_)

        parts = np.hsplit(public_share, 2)
        parts[role] = derive.joint_rand_part(role, blind, nonces, meas_bytes)
        seed = derive.joint_rand_seed(np.hstack(parts))

        meas = math.decode(meas_bytes)
        verifier, safe = flp.query(
            math,
            self.circuit,
            meas,
            math.decode(proof),
            math.decode(derive.query_rand(verify_key, nonces)),
            math.decode(derive.joint_rand(seed)),
        )
        output_share = math.encode(self.circuit.truncate(math, meas))
        return in_range & safe, output_share, seed, np.hstack([math.encode(verifier), parts[role]])

    def _decide(
        self, math: Arithmetic, public: Bytes, leader: Bytes, helper: Bytes
    ) -> tuple[Bools]:
        end = self.circuit.layout.verifier * self.field.size
        parts = np.hstack([leader[:, end:], helper[:, end:]])
        leader, helper = leader[:, :end], helper[:, :end]
        accepted = flp.decide(
            math, self.circuit, math.add(math.decode(leader), math.decode(helper))
        )
        accepted &= self.field.in_range(leader) & self.field.in_range(helper)
        return (accepted & (parts == public).all(axis=1),)


def _rows(count: int, *sizes: int) -> list[Bytes]:
    return [np.empty((count, size), np.uint8) for size in sizes]


def _require(count: int, **arrays: tuple[Bytes, int]) -> None:
    for name, (rows, size) in arrays.items():
        if rows.dtype != np.uint8 or rows.shape != (count, size):
            raise ValueError(f"{name} must have one row of {size} bytes for each report")
