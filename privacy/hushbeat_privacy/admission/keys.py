"""A gateway's key: Ed25519 to sign its announcements, and X25519 to open Oblivious HTTP."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey

from hushbeat_privacy.admission.ohttp import KeyConfig, PrivateKey
from hushbeat_privacy.secure.aggregators import read_keys, spell_keys

PUBLIC_PREFIX = "hushbeat-gateway-"
SECRET_PREFIX = "HUSHBEAT-GATEWAY-SECRET-"


@dataclass(frozen=True)
class GatewayPublicKey:
    """What an app pins."""

    signing: bytes
    sealing: bytes

    @classmethod
    def parse(cls, text: str) -> Self | None:
        if not (keys := read_keys(PUBLIC_PREFIX, text)):
            return None
        try:
            X25519PrivateKey.generate().exchange(X25519PublicKey.from_public_bytes(keys[1]))
        except ValueError:  # a point of small order, to which nothing can be sealed
            return None
        return cls(*keys)

    def __str__(self) -> str:
        return spell_keys(PUBLIC_PREFIX, self.signing + self.sealing)

    @property
    def ohttp(self) -> KeyConfig:
        return KeyConfig(hashlib.sha256(self.sealing).digest()[0], self.sealing)

    def verifies(self, message: bytes, signature: bytes) -> bool:
        try:
            Ed25519PublicKey.from_public_bytes(self.signing).verify(signature, message)
        except InvalidSignature:
            return False
        return True


@dataclass(frozen=True)
class GatewayKey:
    signing: Ed25519PrivateKey = field(repr=False)
    sealing: X25519PrivateKey = field(repr=False)

    @classmethod
    def generate(cls) -> Self:
        return cls(Ed25519PrivateKey.generate(), X25519PrivateKey.generate())

    @classmethod
    def parse(cls, text: str) -> Self | None:
        if not (keys := read_keys(SECRET_PREFIX, text)):
            return None
        signing, sealing = keys
        return cls(
            Ed25519PrivateKey.from_private_bytes(signing),
            X25519PrivateKey.from_private_bytes(sealing),
        )

    def reveal(self) -> str:
        keys = self.signing.private_bytes_raw() + self.sealing.private_bytes_raw()
        return spell_keys(SECRET_PREFIX, keys)

    @cached_property
    def public(self) -> GatewayPublicKey:
        return GatewayPublicKey(
            self.signing.public_key().public_bytes_raw(),
            self.sealing.public_key().public_bytes_raw(),
        )

    @cached_property
    def ohttp(self) -> PrivateKey:
        return PrivateKey(self.public.ohttp.key_id, self.sealing)
