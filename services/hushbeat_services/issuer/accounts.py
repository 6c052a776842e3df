"""Who is asking: the account in a JWT that the maker's identity provider has signed."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import jwt
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPublicKey

from hushbeat_core.errors import UnavailableError, UserError
from hushbeat_services.edge.fetching import Source
from hushbeat_services.issuer.metrics import Metrics

# No HMAC: with it, anyone who had read the provider's public keys could sign.
_ALGORITHMS = [
    *(f"{kind}{bits}" for kind in ("RS", "PS", "ES") for bits in (256, 384, 512)),
    "EdDSA",
]
_LEAST_RSA_BITS = 2048
_LEEWAY_SECONDS = 30
# Fixed words: PyJWT's own can quote the JWT.
_MALFORMED = "is missing or malformed"
_NO_ACCOUNT = "has a sub that is empty or no string"
_CAUSES: dict[type[Exception], str] = {
    jwt.ExpiredSignatureError: "has expired",
    jwt.ImmatureSignatureError: "is not valid yet",
    jwt.InvalidAudienceError: "has an aud other than --jwt-audience",
    jwt.InvalidIssuerError: "has an iss other than --jwt-issuer",
    jwt.MissingRequiredClaimError: "lacks exp, iss, aud or sub",
    jwt.exceptions.InvalidSubjectError: _NO_ACCOUNT,
}


class RefusedJwtError(Exception):
    """Its message ends the sentence "The JWT…", and holds nothing of the JWT."""


class IdentityProvider:
    """`jwks` is a file or a URL. While it cannot be read, the keys that were read last stand."""

    def __init__(
        self, jwks: str, ca: Path | None, issuer: str, audience: str, metrics: Metrics
    ) -> None:
        if not issuer or not audience:
            raise UserError("--jwt-issuer and --jwt-audience cannot be empty. Give both.")
        self._jwks, self._issuer, self._audience, self._up = jwks, issuer, audience, metrics.jwks_up
        self._source = Source(jwks, "--jwks", ca) if "://" in jwks else None
        self._keys: list[jwt.PyJWK] = []
        if self._source is None:
            self.refresh()

    def refresh(self) -> None:
        try:
            self._keys = self._read()
        except UserError:
            self._up.set(0)
            raise
        self._up.set(1)

    def account(self, authorization: bytes) -> str:
        """The `sub` of a valid bearer token. Raises `RefusedJwtError` for any other."""
        if not self._keys:
            raise UnavailableError("The identity provider's keys are not known yet.")
        scheme, _, token = authorization.partition(b" ")
        if scheme.lower() != b"bearer":
            raise RefusedJwtError(_MALFORMED)
        try:
            account: str = self._verified(token.strip())["sub"]
        except (jwt.PyJWTError, ValueError, TypeError, OverflowError, RecursionError) as error:
            raise RefusedJwtError(_CAUSES.get(type(error), _MALFORMED)) from None
        if not account:
            raise RefusedJwtError(_NO_ACCOUNT)
        return account

    def _verified(self, token: bytes) -> dict[str, Any]:
        named = jwt.get_unverified_header(token).get("kid")
        for key in self._keys:
            if named is None or named == key.key_id:
                with suppress(jwt.InvalidSignatureError, jwt.InvalidAlgorithmError):
                    return self._claims(token, key)
        raise RefusedJwtError("is signed by no key in --jwks")

    def _claims(self, token: bytes, key: jwt.PyJWK) -> dict[str, Any]:
        return jwt.decode(
            token,
            key,
            algorithms=[key.algorithm_name],
            issuer=[self._issuer],
            audience=self._audience,
            leeway=_LEEWAY_SECONDS,
            options={"require": ["exp", "iss", "aud", "sub"]},
        )

    def _read(self) -> list[jwt.PyJWK]:
        try:
            text = self._source.get() if self._source else Path(self._jwks).read_bytes()
            keys = [key for entry in json.loads(text)["keys"] if (key := _signing_key(entry))]
        except OSError as error:
            raise UserError(f"Cannot read {self._jwks}: {error.strerror}. Check --jwks.") from None
        except (ValueError, KeyError, TypeError, RecursionError):
            keys = []
        if not keys:
            raise UserError(
                f"{self._jwks} holds no public RSA, EC or EdDSA signing key. "
                "Give --jwks the identity provider's JSON Web Key Set."
            )
        return keys


def _signing_key(entry: dict[str, Any]) -> jwt.PyJWK | None:
    with suppress(jwt.PyJWTError, ValueError, KeyError, TypeError, AttributeError):
        if "d" in entry or entry.get("use", "sig") != "sig" or entry.get("alg") == "none":
            return None
        key = jwt.PyJWK(entry)
        weak = isinstance(key.key, RSAPublicKey) and key.key.key_size < _LEAST_RSA_BITS
        if key.algorithm_name in _ALGORITHMS and not weak:
            return key
    return None
