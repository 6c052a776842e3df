"""What Prio3's steps hand on. Each array has a row for each report, and none shows in a `repr`."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Self

from hushbeat_core.arrays import Bools, Bytes
from hushbeat_privacy.prio3.circuits import Circuit
from hushbeat_privacy.prio3.xof import SEED_SIZE


class Role(IntEnum):
    LEADER = 0
    HELPER = 1


@dataclass(frozen=True)
class Sizes:
    """The bytes in each message. Count and Sum have empty public shares and verifier messages."""

    public_share: int
    leader_share: int
    helper_share: int
    verifier_share: int
    verifier_message: int
    output_share: int
    rand: int
    nonce: int = 16
    verify_key: int = SEED_SIZE

    @classmethod
    def of(cls, circuit: Circuit) -> Self:
        layout, element = circuit.layout, circuit.field.size
        seed = SEED_SIZE if layout.joint_rand else 0
        return cls(
            public_share=2 * seed,
            leader_share=(layout.measurement + layout.proof) * element + seed,
            helper_share=SEED_SIZE + seed,
            verifier_share=layout.verifier * element + seed,
            verifier_message=seed,
            output_share=layout.output * element,
            rand=2 * (SEED_SIZE + seed),
        )


@dataclass(frozen=True, repr=False, eq=False)
class Shares:
    """Sharded measurements. Both aggregators get `public`, and each its own input share."""

    public: Bytes
    leader: Bytes
    helper: Bytes


@dataclass(frozen=True, repr=False, eq=False)
class VerifyState:
    """What an aggregator keeps secret between its two steps. Nothing here is verified yet."""

    well_formed: Bools
    output_shares: Bytes
    joint_rand_seeds: Bytes


@dataclass(frozen=True, repr=False, eq=False)
class Verdicts:
    """Which proofs hold, and the verifier messages. A rejected report's message is zeros."""

    accepted: Bools
    messages: Bytes


@dataclass(frozen=True, repr=False, eq=False)
class Outputs:
    """Which reports count, and their output shares. A rejected report's share is zeros."""

    accepted: Bools
    shares: Bytes
