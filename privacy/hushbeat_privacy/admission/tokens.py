"""Privacy Pass tokens of type 2 (RFC 9578), and the headers that carry them (RFC 9577)."""

import base64
import hashlib
import os
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from hushbeat_privacy.admission.blind_rsa import MODULUS_BYTES, SALT_BYTES, TokenKey
from hushbeat_privacy.admission.reader import Reader

REQUEST_TYPE = "application/private-token-request"
RESPONSE_TYPE = "application/private-token-response"
DIRECTORY_TYPE = "application/private-token-issuer-directory"
TOKEN_TYPE = 2
ISSUER_NAME = r"[A-Za-z0-9._:\[\]-]{1,255}"  # a host, perhaps with a port

_TYPE = TOKEN_TYPE.to_bytes(2)
_NONCE_BYTES = _DIGEST_BYTES = 32
REQUEST_BYTES = len(_TYPE) + 1 + MODULUS_BYTES
TOKEN_BYTES = len(_TYPE) + _NONCE_BYTES + 2 * _DIGEST_BYTES + MODULUS_BYTES

_CONTEXT_LABEL = b"hushbeat token 1"
_MAX_HEADER = 4096
_WORD = r"[!#$%&'*+.^_`|~0-9A-Za-z-]++"
_SCHEME = re.compile(r"PrivateToken +[ \t,]*+", re.IGNORECASE | re.ASCII)
_PARAMETER = re.compile(
    rf'({_WORD})[ \t]*+=[ \t]*+(?:({_WORD})|"((?:[^"\\]++|\\.)*+)")[ \t]*+(?:,[ \t,]*+|\Z)'
)


def to_base64(data: bytes) -> str:
    """base64url, with padding."""
    return base64.urlsafe_b64encode(data).decode()


def from_base64(text: str) -> bytes:
    """Only the one spelling that `to_base64` gives."""
    data = base64.urlsafe_b64decode(text)
    if to_base64(data) != text:
        raise ValueError("this is not base64url")
    return data


@dataclass(frozen=True)
class Challenge:
    """A TokenChallenge: what a token is good for."""

    issuer_name: str
    redemption_context: bytes = b""
    origin_info: str = ""

    @classmethod
    def of_period(cls, issuer_name: str, lock_digest: bytes, period_start: int) -> Self:
        """The same for every device, which can work it out without being challenged."""
        context = hashlib.sha256(_CONTEXT_LABEL + lock_digest + period_start.to_bytes(8))
        return cls(issuer_name, context.digest())

    def encode(self) -> bytes:
        fields = (
            (2, self.issuer_name.encode("ascii")),
            (1, self.redemption_context),
            (2, self.origin_info.encode("ascii")),
        )
        return _TYPE + b"".join(len(data).to_bytes(size) + data for size, data in fields)

    @cached_property
    def digest(self) -> bytes:
        return hashlib.sha256(self.encode()).digest()

    def header(self, key: TokenKey) -> str:
        """The value of WWW-Authenticate."""
        challenge, token_key = to_base64(self.encode()), to_base64(key.encode())
        return f'PrivateToken challenge="{challenge}", token-key="{token_key}"'


@dataclass(frozen=True)
class TokenRequest:
    truncated_key_id: int  # the last byte of the key's id
    blinded_message: bytes = field(repr=False)

    def encode(self) -> bytes:
        return _TYPE + bytes([self.truncated_key_id]) + self.blinded_message

    @classmethod
    def decode(cls, data: bytes) -> Self:
        reader = _reader(data, REQUEST_BYTES)
        return cls(reader.number(1), reader.rest())

    def is_for(self, key: TokenKey) -> bool:
        """Whether it names the key, and holds a number that the key can sign."""
        in_range = int.from_bytes(self.blinded_message) < key.modulus
        return in_range and self.truncated_key_id == key.key_id[-1]


@dataclass(frozen=True, repr=False)
class Token:
    """Its `nonce` identifies it: one nonce can have many valid authenticators."""

    nonce: bytes
    challenge_digest: bytes
    key_id: bytes
    authenticator: bytes = b""

    @property
    def signed(self) -> bytes:
        """The part that the authenticator signs."""
        return _TYPE + self.nonce + self.challenge_digest + self.key_id

    def encode(self) -> bytes:
        return self.signed + self.authenticator

    @classmethod
    def decode(cls, data: bytes) -> Self:
        reader = _reader(data, TOKEN_BYTES)
        sizes = _NONCE_BYTES, _DIGEST_BYTES, _DIGEST_BYTES, MODULUS_BYTES
        return cls(*map(reader.take, sizes))

    def header(self) -> str:
        """The value of Authorization."""
        return f'PrivateToken token="{to_base64(self.encode())}"'

    @classmethod
    def from_header(cls, value: str) -> Self:
        """Parameters other than `token` are ignored."""
        scheme = _SCHEME.match(value)
        if not scheme or len(value) > _MAX_HEADER:
            raise ValueError("this is not a PrivateToken header")
        at, found = scheme.end(), []
        while parameter := _PARAMETER.match(value, at):
            at, (name, bare, quoted) = parameter.end(), parameter.groups("")
            if name.lower() == "token":
                found.append(bare or re.sub(r"\\(.)", r"\1", quoted))
        if at < len(value) or len(found) != 1:
            raise ValueError("the header does not hold exactly one token")
        return cls.decode(from_base64(found[0]))

    def is_valid(self, key: TokenKey, challenge: Challenge) -> bool:
        return (
            self.key_id == key.key_id
            and self.challenge_digest == challenge.digest
            and key.verifies(self.signed, self.authenticator)
        )


@dataclass(frozen=True, repr=False)
class Blinding:
    """A device's secrets for one token. The same secrets always make the same request.

    Whoever learns them can tie the token to the account that asked for it.
    """

    nonce: bytes
    salt: bytes
    blind: int

    @classmethod
    def draw(cls, key: TokenKey) -> Self:
        return cls(os.urandom(_NONCE_BYTES), os.urandom(SALT_BYTES), key.draw_blind())

    def encode(self) -> bytes:
        return self.nonce + self.salt + self.blind.to_bytes(MODULUS_BYTES)

    @classmethod
    def decode(cls, data: bytes) -> Self:
        if len(data) != _NONCE_BYTES + SALT_BYTES + MODULUS_BYTES:
            raise ValueError("the blinding has the wrong size")
        reader = Reader(data)
        return cls(reader.take(_NONCE_BYTES), reader.take(SALT_BYTES), reader.number(MODULUS_BYTES))

    def request(self, key: TokenKey, challenge: Challenge) -> TokenRequest:
        signed = Token(self.nonce, challenge.digest, key.key_id).signed
        return TokenRequest(key.key_id[-1], key.blind(signed, self.salt, self.blind))

    def finalize(self, key: TokenKey, challenge: Challenge, response: bytes) -> Token:
        fields = self.nonce, challenge.digest, key.key_id
        return Token(*fields, key.finalize(Token(*fields).signed, response, self.blind))


def _reader(data: bytes, size: int) -> Reader:
    if len(data) != size or not data.startswith(_TYPE):
        raise ValueError("the size or the token type is wrong")
    return Reader(data[len(_TYPE) :])
