"""The identity provider of a simulated fleet's made-up accounts."""

import secrets
import time
from pathlib import Path

import jwt
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from hushbeat_core.errors import UserError

# Both `iss` and `aud`. An issuer that serves real accounts has others, and so refuses these JWTs.
NAME = "hushbeat-simulate"
_JWT_SECONDS = 3600
_MAX_KEY_BYTES = 4096


class Accounts:
    """Each fleet has new accounts, as it has new ledgers."""

    def __init__(self, key_file: Path) -> None:
        try:
            with key_file.open("rb") as file:
                key = load_pem_private_key(file.read(_MAX_KEY_BYTES), None)
        except OSError as error:
            raise UserError(
                f"Cannot read {key_file}: {error.strerror}. Check --identity-key."
            ) from None
        except (ValueError, TypeError, UnsupportedAlgorithm):
            key = None
        if not isinstance(key, Ed25519PrivateKey):
            raise UserError(
                f"{key_file} holds no Ed25519 private key. Give --identity-key a file from "
                "`openssl genpkey -algorithm ed25519`."
            )
        self._key, self._fleet = key, secrets.token_hex(8)

    def jwt(self, device: int) -> str:
        expiry = int(time.time()) + _JWT_SECONDS
        claims = {"iss": NAME, "aud": NAME, "sub": f"{self._fleet}-{device}", "exp": expiry}
        return jwt.encode(claims, self._key, "EdDSA")
