"""Oblivious HTTP (RFC 9458), both ends, with X25519, HKDF-SHA256 and AES-128-GCM."""

import os
import struct
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from pyhpke import AEADId, CipherSuite, KDFId, KEMId, KEMKey, KEMKeyPair, OpenError

from hushbeat_privacy.admission.reader import Reader

REQUEST_TYPE = "message/ohttp-req"
RESPONSE_TYPE = "message/ohttp-res"
KEYS_TYPE = "application/ohttp-keys"
KEY_PROBLEM = "https://iana.org/assignments/http-problem-types#ohttp-key"

_KEM, _KDF, _AEAD = KEMId.DHKEM_X25519_HKDF_SHA256, KDFId.HKDF_SHA256, AEADId.AES128_GCM
_SUITE = CipherSuite.new(_KEM, _KDF, _AEAD)
_HEADER_BYTES, _ENC_BYTES, _KEY_BYTES, _NONCE_BYTES, _TAG_BYTES = 7, 32, 16, 12, 16
_REQUEST_LABEL, _RESPONSE_LABEL = b"message/bhttp request\0", b"message/bhttp response"

REQUEST_OVERHEAD = _HEADER_BYTES + _ENC_BYTES + _TAG_BYTES
RESPONSE_OVERHEAD = _KEY_BYTES + _TAG_BYTES


class UnknownKeyError(ValueError):
    """The request names a key or a cipher suite that this gateway does not have."""


@dataclass(frozen=True)
class KeyConfig:
    """A gateway's public key, under the number by which requests name it."""

    key_id: int
    public_key: bytes

    @cached_property
    def header(self) -> bytes:
        """How each request to this key begins."""
        return struct.pack(">BHHH", self.key_id, _KEM.value, _KDF.value, _AEAD.value)

    def encode(self) -> bytes:
        suites = struct.pack(">HHH", 4, _KDF.value, _AEAD.value)
        return struct.pack(">BH", self.key_id, _KEM.value) + self.public_key + suites


@dataclass(frozen=True)
class PrivateKey:
    key_id: int
    key: X25519PrivateKey = field(repr=False)

    @cached_property
    def config(self) -> KeyConfig:
        return KeyConfig(self.key_id, self.key.public_key().public_bytes_raw())


@dataclass(frozen=True)
class Exchange:
    """What the two ends of one request share, and from which its response's key comes."""

    enc: bytes = field(repr=False)
    secret: bytes = field(repr=False)

    def seal_response(self, response: bytes, nonce: bytes | None = None) -> bytes:
        """Only a test vector gives the `nonce`."""
        nonce = nonce or os.urandom(_KEY_BYTES)
        cipher, cipher_nonce = self._cipher(nonce)
        return nonce + cipher.encrypt(cipher_nonce, response, None)

    def open_response(self, sealed: bytes) -> bytes:
        reader = Reader(sealed)
        cipher, cipher_nonce = self._cipher(reader.take(_KEY_BYTES))
        try:
            return cipher.decrypt(cipher_nonce, reader.rest(), None)
        except InvalidTag:
            raise ValueError("the response does not open") from None

    def _cipher(self, nonce: bytes) -> tuple[AESGCM, bytes]:
        salt = self.enc + nonce
        key = HKDF(SHA256(), _KEY_BYTES, salt, b"key").derive(self.secret)
        return AESGCM(key), HKDF(SHA256(), _NONCE_BYTES, salt, b"nonce").derive(self.secret)


def encode_keys(configs: Iterable[KeyConfig]) -> bytes:
    """The content of `application/ohttp-keys`."""
    return b"".join(len(one).to_bytes(2) + one for one in map(KeyConfig.encode, configs))


def seal_request(
    config: KeyConfig, request: bytes, ephemeral: X25519PrivateKey | None = None
) -> tuple[bytes, Exchange]:
    """Only a test vector gives the `ephemeral` key."""
    ephemeral = ephemeral or X25519PrivateKey.generate()
    pair = KEMKeyPair(*map(KEMKey.from_pyca_cryptography_key, (ephemeral, ephemeral.public_key())))
    recipient = _SUITE.kem.deserialize_public_key(config.public_key)
    enc, context = _SUITE.create_sender_context(recipient, _REQUEST_LABEL + config.header, eks=pair)
    exchange = Exchange(enc, context.export(_RESPONSE_LABEL, _KEY_BYTES))
    return config.header + enc + context.seal(request), exchange


def open_request(keys: Iterable[PrivateKey], sealed: bytes) -> tuple[bytes, Exchange]:
    """Two of the keys may have one number, and then both are tried."""
    reader = Reader(sealed)
    header = reader.take(_HEADER_BYTES)
    named = [key.key for key in keys if key.config.header == header]
    if not named:
        raise UnknownKeyError("the request is for another key")
    enc, ciphertext = reader.take(_ENC_BYTES), reader.rest()
    for key in map(KEMKey.from_pyca_cryptography_key, named):
        with suppress(OpenError):
            context = _SUITE.create_recipient_context(enc, key, _REQUEST_LABEL + header)
            request = context.open(ciphertext)
            return request, Exchange(enc, context.export(_RESPONSE_LABEL, _KEY_BYTES))
    raise ValueError("the request does not open")
