"""The public half of RSABSSA-SHA384-PSS-Deterministic (RFC 9474), for keys of 2,048 bits.

The signer sees the encoded message times r^e for a uniform r, which says nothing of the message.
Python's integers are not constant-time. Signing is the issuer's.
"""

import hashlib
import math
import secrets
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.padding import MGF1, PSS
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPublicKey, RSAPublicNumbers
from cryptography.hazmat.primitives.hashes import SHA384

MODULUS_BITS, MODULUS_BYTES, EXPONENT = 2048, 256, 65537
SALT_BYTES = _HASH_BYTES = 48

# With the size and the exponent fixed, the DER of RFC 9578, section 6.5, varies only in the
# modulus: a SubjectPublicKeyInfo for RSASSA-PSS with SHA-384, MGF1 and 48 bytes of salt.
_BEFORE_MODULUS = bytes.fromhex(
    "30820152 303d 06092a864886f70d01010a 3030"
    "a00d 300b 0609608648016503040202"
    "a11a 3018 06092a864886f70d010108 300b 0609608648016503040202"
    "a203 020130"
    "0382010f00 3082010a 0282010100"
)
_AFTER_MODULUS = bytes.fromhex("0203010001")
_HASH = SHA384()
_PADDING = PSS(MGF1(_HASH), SALT_BYTES)


@dataclass(frozen=True)
class TokenKey:
    """An issuer's public key."""

    modulus: int = field(repr=False)

    def __post_init__(self) -> None:
        if self.modulus >> MODULUS_BITS - 1 != 1 or self.modulus % 2 == 0:
            raise ValueError("a token key has an odd modulus of 2,048 bits")

    @classmethod
    def of(cls, key: RSAPublicKey) -> Self:
        numbers = key.public_numbers()
        if numbers.e != EXPONENT:
            raise ValueError("a token key has the exponent 65,537")
        return cls(numbers.n)

    @classmethod
    def decode(cls, encoded: bytes) -> Self:
        key = cls(int.from_bytes(encoded[len(_BEFORE_MODULUS) : -len(_AFTER_MODULUS)]))
        if key.encode() != encoded:
            raise ValueError("this is not the RSASSA-PSS encoding of a token key")
        return key

    def encode(self) -> bytes:
        return _BEFORE_MODULUS + self.modulus.to_bytes(MODULUS_BYTES) + _AFTER_MODULUS

    @cached_property
    def key_id(self) -> bytes:
        return hashlib.sha256(self.encode()).digest()

    @cached_property
    def _verifier(self) -> RSAPublicKey:
        return RSAPublicNumbers(EXPONENT, self.modulus).public_key()

    def verifies(self, message: bytes, signature: bytes) -> bool:
        try:
            self._verifier.verify(signature, message, _PADDING, _HASH)
        except InvalidSignature:
            return False
        return True

    def draw_blind(self) -> int:
        """Uniform among the numbers that have an inverse."""
        while math.gcd(blind := secrets.randbelow(self.modulus), self.modulus) != 1:
            pass
        return blind

    def blind(self, message: bytes, salt: bytes, blind: int) -> bytes:
        encoded = _pss_encode(message, salt)
        if math.gcd(encoded, self.modulus) != 1:  # the blind would not hide the common factor
            raise ValueError("the key's modulus has a small factor")
        return (encoded * pow(blind, EXPONENT, self.modulus) % self.modulus).to_bytes(MODULUS_BYTES)

    def finalize(self, message: bytes, blind_signature: bytes, blind: int) -> bytes:
        """The message's signature, which is checked: a wrong one could mark its holder."""
        unblinded = int.from_bytes(blind_signature) * pow(blind, -1, self.modulus) % self.modulus
        signature = unblinded.to_bytes(MODULUS_BYTES)
        if len(blind_signature) != MODULUS_BYTES or not self.verifies(message, signature):
            raise ValueError("the issuer's signature is not valid under its key")
        return signature


def _pss_encode(message: bytes, salt: bytes) -> int:
    """EMSA-PSS-ENCODE of RFC 8017, section 9.1.1, to one bit less than the modulus has."""
    digest = hashlib.sha384(bytes(8) + hashlib.sha384(message).digest() + salt).digest()
    size = MODULUS_BYTES - _HASH_BYTES - 1
    blocks = range(math.ceil(size / _HASH_BYTES))
    mask = b"".join(hashlib.sha384(digest + block.to_bytes(4)).digest() for block in blocks)
    masked = int.from_bytes(b"\1" + salt) ^ int.from_bytes(mask[:size])
    return int.from_bytes(masked.to_bytes(size) + digest + b"\xbc") % (1 << MODULUS_BITS - 1)
