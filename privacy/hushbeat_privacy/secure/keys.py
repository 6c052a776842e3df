"""An aggregator's secret key, and what the two derive from their keys for one plan."""

from dataclasses import dataclass, field
from typing import Self

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from hushbeat_core.errors import UserError
from hushbeat_privacy.prio3 import Role
from hushbeat_privacy.secure.aggregators import (
    KEY_BYTES,
    SECRET_PREFIX,
    Aggregators,
    read_keys,
    read_public_key,
    spell_keys,
    spell_public_key,
)


@dataclass(frozen=True)
class PlanSecrets:
    """Known to both aggregators and to no device. The lock fixes them, before any report exists."""

    verify_key: bytes = field(repr=False)  # Prio3's
    token: str = field(repr=False)  # by which the helper knows its leader


@dataclass(frozen=True)
class SecretKey:
    """Two X25519 keys: one opens seals, and the other agrees secrets with the other aggregator.

    It cannot be pickled, so it cannot travel to a runner's workers by mistake.
    """

    sealing: X25519PrivateKey = field(repr=False)
    agreement: X25519PrivateKey = field(repr=False)

    @classmethod
    def generate(cls) -> Self:
        return cls(X25519PrivateKey.generate(), X25519PrivateKey.generate())

    @classmethod
    def parse(cls, text: str) -> Self | None:
        keys = read_keys(SECRET_PREFIX, text)
        return cls(*map(X25519PrivateKey.from_private_bytes, keys)) if keys else None

    def reveal(self) -> str:
        keys = self.sealing.private_bytes_raw() + self.agreement.private_bytes_raw()
        return spell_keys(SECRET_PREFIX, keys)

    @property
    def public(self) -> str:
        keys = (key.public_key().public_bytes_raw() for key in (self.sealing, self.agreement))
        return spell_public_key(b"".join(keys))

    def secrets(self, aggregators: Aggregators, role: Role, lock_digest: bytes) -> PlanSecrets:
        """Refuses a key that is not the plan's for that side."""
        other = Role(1 - role)
        if self.public != aggregators.key_of(role):
            swapped = self.public == aggregators.key_of(other)
            whose = f"the {other.name.lower()}'s" if swapped else f"that of {self.public}"
            raise UserError(
                f"The key file is not the {role.name.lower()}'s in this plan, but {whose}. "
                "Give the right one."
            )
        _, theirs = read_public_key(aggregators.key_of(other))
        try:
            agreed = self.agreement.exchange(X25519PublicKey.from_public_bytes(theirs))
        except ValueError:
            raise UserError(
                f"The plan's {other.name.lower()} key is unusable. Ask for it again."
            ) from None
        derived = HKDF(SHA256(), 2 * KEY_BYTES, lock_digest, b"hushbeat secrets 2").derive(agreed)
        return PlanSecrets(derived[:KEY_BYTES], derived[KEY_BYTES:].hex())
