"""The leader's connection to its helper. `hushbeat_schemas.v2.helper` has the messages."""

import json
import ssl
from collections.abc import Callable
from pathlib import Path
from threading import Event
from typing import Any, TypeVar

import httpx
import numpy as np

from hushbeat_core.arrays import Ints
from hushbeat_core.errors import UnavailableError, UserError
from hushbeat_core.hosts import is_loopback
from hushbeat_core.retry import retry_until_stopped
from hushbeat_pipelines import metrics
from hushbeat_privacy.deadlines import SeriesKey
from hushbeat_privacy.secure.shares import vdaf_of
from hushbeat_privacy.secure.verification import Request, Response
from hushbeat_schemas.locks import Lock
from hushbeat_schemas.v2 import helper as wire

Result = TypeVar("Result")
_TIMEOUT = httpx.Timeout(120, connect=10)
_LIMITS = httpx.Limits(keepalive_expiry=2)  # before the helper closes an idle connection
_MOST_OTHER_BYTES = 10_000_000  # in a state or an error
_PASSING = (408, 425, 429)


class HelperClient:
    """Each call waits for a helper that is away, until `stop` is set."""

    def __init__(self, url: str, lock: Lock, token: str, ca: Path | None, stop: Event) -> None:
        self.address, self._lock, self._stop = _checked_address(url), lock, stop
        try:
            tls = ssl.create_default_context(cafile=ca)
        except OSError as error:
            raise UserError(
                f"Cannot read the certificates in {ca}: {error.strerror}. Give a PEM file."
            ) from None
        self._http = httpx.Client(
            base_url=f"{self.address}{wire.PREFIX}/{lock.fingerprint}",
            headers={"authorization": f"Bearer {token}", "accept-encoding": "identity"},
            verify=tls,
            timeout=_TIMEOUT,
            limits=_LIMITS,
            trust_env=False,
        )

    def close(self) -> None:
        self._http.close()

    def state(self) -> wire.HelperState:
        return self._call(wire.HelperState.model_validate_json, "GET", "/state")

    def mark(self, mark: wire.Mark) -> None:
        body = mark.model_dump_json()
        self._call(wire.HelperState.model_validate_json, "POST", "/mark", content=body)

    def verify(self, question: int, request: Request, arrivals_ms: Ints) -> Response:
        sizes = vdaf_of(self._lock.questions[question]).sizes
        return self._call(
            lambda body: wire.read_response(sizes, body, len(arrivals_ms)),
            "POST",
            f"/verify/{question}",
            content=wire.write_request(sizes, request, arrivals_ms),
        )

    def nodes(self, series: SeriesKey, start: int, stop: int, numbers: int) -> Ints:
        """The helper's nodes that were due with these spans, which hold that many numbers."""
        return self._call(
            lambda body: np.frombuffer(body, "<i8").reshape(numbers),
            "GET",
            "/nodes/{}/{}".format(*series),
            expected_bytes=8 * numbers,
            params={"start": start, "stop": stop},
        )

    def _call(
        self,
        read: Callable[[bytes], Result],
        method: str,
        path: str,
        expected_bytes: int = 0,
        **request: Any,
    ) -> Result:
        limit = max(expected_bytes, _MOST_OTHER_BYTES)
        up = metrics.HELPER_UP.labels(self.address)

        def attempt() -> bytes:
            try:
                body = self._send(method, path, limit, request)
            except UserError:
                up.set(0)
                raise
            up.set(1)
            return body

        body = retry_until_stopped(attempt, self._stop)
        try:
            return read(body)
        except ValueError:
            raise self._no_helper() from None

    def _send(self, method: str, path: str, limit: int, request: dict[str, Any]) -> bytes:
        body = bytearray()
        try:
            with self._http.stream(method, path, **request) as response:
                for part in response.iter_raw():
                    body += part
                    if len(body) > limit:
                        raise self._no_helper()
        except httpx.HTTPError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise UserError(
                    f"The certificate of the helper at {self.address} is not trusted: {error}. "
                    "Check the address, or give its authority with --helper-ca."
                ) from None
            cause = str(error).rstrip(".") or "it timed out"
            raise UnavailableError(
                f"The helper at {self.address} is away: {cause}.{self._scheme_hint(error)}"
            ) from None
        if response.status_code == 200:
            return bytes(body)
        passing = response.status_code in _PASSING or response.is_server_error
        raise (UnavailableError if passing else UserError)(
            f"The helper at {self.address} answers {response.status_code}: {_detail(body)}"
        )

    def _scheme_hint(self, error: httpx.HTTPError) -> str:
        """A helper that is stopping can fail in the same ways, so the leader still waits."""
        if self.address.startswith("https:"):
            plain = "WRONG_VERSION_NUMBER" in str(error) or "record layer failure" in str(error)
            return " It seems to be running without --tls-cert." * plain
        hung_up = isinstance(error, httpx.RemoteProtocolError | httpx.ReadError)
        return " If it serves TLS, give an https:// address." * hung_up

    def _no_helper(self) -> UserError:
        return UserError(
            f"What answers at {self.address} does not speak as this plan's helper. "
            "Check the address, and that both sides run the same release."
        )


def _checked_address(url: str) -> str:
    """No message repeats an address that is refused, since it may hold a password."""
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL:
        parsed = httpx.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host or parsed.userinfo or parsed.query:
        raise UserError("Give the helper's address as https://host[:port], with nothing secret.")
    if parsed.scheme == "http" and not is_loopback(parsed.host):
        raise UserError("A helper beyond this machine needs TLS. Give an https:// address.")
    return str(parsed).rstrip("/")


def _detail(body: bytearray) -> str:
    """The other organisation's words, cut to what is safe to log."""
    try:
        detail = str(json.loads(body)["detail"])
    except (ValueError, KeyError, TypeError, RecursionError):
        return "it gives no reason. Check the address."
    return "".join(filter(str.isprintable, detail[:500]))
