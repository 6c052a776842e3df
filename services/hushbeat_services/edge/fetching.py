"""Fetching another service's public keys."""

import ssl
from pathlib import Path

import httpx

from hushbeat_core.errors import UnavailableError, UserError
from hushbeat_core.hosts import is_loopback

_MOST_BYTES = 8_000_000


class Source:
    """A URL to fetch keys from. `option` is where the user gave it, and `ca` whom it trusts."""

    def __init__(self, url: str, option: str, ca: Path | None = None) -> None:
        try:
            self._url = parsed = httpx.URL(url)
        except httpx.InvalidURL:
            parsed = httpx.URL()
        plain = parsed.scheme == "http" and is_loopback(parsed.host)
        if parsed.userinfo or not parsed.host or not (plain or parsed.scheme == "https"):
            raise UserError(
                f"{option} must be an https:// URL with no credentials, or http:// on loopback."
            )
        try:
            trusted = ssl.create_default_context(cafile=ca)
        except OSError as error:
            raise UserError(
                f"Cannot trust {ca}: {error.strerror}. Give {option}-ca a PEM certificate."
            ) from None
        self.host, self._option = parsed.netloc.decode(), option
        self._client = httpx.Client(verify=trusted, timeout=10, trust_env=not plain)

    def get(self) -> bytes:
        body = bytearray()
        try:
            with self._client.stream("GET", self._url) as response:
                if response.status_code != 200:
                    raise self.failure(f"its status is {response.status_code}")
                for part in response.iter_bytes():
                    body += part
                    if len(body) > _MOST_BYTES:
                        raise self.failure("its answer is too long")
        except httpx.HTTPError as error:
            cause = str(error).rstrip(".") or type(error).__name__
            if "CERTIFICATE_VERIFY_FAILED" in cause:  # httpx has no class for it
                raise self.failure(cause, f"{self._option}-ca and the host's name") from None
            raise self.failure(cause) from None
        return bytes(body)

    def failure(self, cause: str, suspect: str | None = None) -> UnavailableError:
        return UnavailableError(
            f"Cannot get keys from {self._url}: {cause}. Check {suspect or self._option}."
        )
