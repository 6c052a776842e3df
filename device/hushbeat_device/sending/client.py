"""HTTP that says nothing of the device: one connection a request, and no state between them."""

import os
import socket
import ssl
import threading
import time
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection, RemoteDisconnected
from typing import Protocol
from urllib.parse import urlsplit

from hushbeat_core.errors import UnavailableError, UserError
from hushbeat_core.hosts import is_loopback
from hushbeat_privacy.admission.bhttp import Request, Response

SHORT_ANSWER_BYTES = 16_384


class Channel(Protocol):
    def ask(self, request: Request, limit: int = SHORT_ANSWER_BYTES) -> Response:
        """Raises `UnavailableError` unless a whole answer of at most `limit` bytes comes."""


class Server:
    """A URL, to whose path each request's is added. No proxy is used and no redirect followed."""

    def __init__(
        self, option: str, url: str, ca_file: str | os.PathLike[str] | None, timeout: float
    ) -> None:
        try:
            parts = urlsplit(url)
            self._host, port = parts.hostname or "", parts.port
            plain = url.isascii() and url.isprintable() and not set(url) & set(" @?#")
            if not (plain and self._host.encode("idna") and parts.scheme in ("http", "https")):
                raise ValueError
        except (ValueError, TypeError, AttributeError):
            raise UserError(
                f"`{option}` is no URL that the sender can use. Write it like "
                "https://example.org/path, with no user name or query."
            ) from None
        if parts.scheme == "http" and not is_loopback(self._host):
            raise UserError(f"`{option}` is beyond loopback, and so needs TLS. Use https://.")
        self._name, self._path, self._timeout = f"`{option}`", parts.path, timeout
        self._tls = _tls(ca_file) if parts.scheme == "https" else None
        self._port = port or (443 if self._tls else 80)

    def ask(self, request: Request, limit: int = SHORT_ANSWER_BYTES) -> Response:
        try:
            return self._exchange(request, limit)
        except ssl.SSLCertVerificationError:
            cause = "has a certificate that is not trusted. Check `ca_file` and the clock"
        except ssl.SSLError:
            cause = "broke off TLS, or does not speak it"
        except RemoteDisconnected:
            cause = "hung up with no answer"
            if not self._tls:
                cause += ". If it speaks TLS, use https://"
        except TimeoutError:
            cause = "does not answer in time"
        except (HTTPException, ValueError):
            cause = "gave an answer that is damaged or too long"
        except OSError:
            cause = "cannot be reached"
        raise UnavailableError(f"The server at {self._name} {cause}.")

    def _exchange(self, request: Request, limit: int) -> Response:
        deadline = time.monotonic() + self._timeout
        connection = (
            HTTPSConnection(self._host, self._port, timeout=self._timeout, context=self._tls)
            if self._tls
            else HTTPConnection(self._host, self._port, timeout=self._timeout)
        )
        path = self._path.rstrip("/") + request.path if request.path else self._path or "/"
        headers = {**dict(request.headers), "connection": "close"}
        content = bytearray()
        with closing(connection):
            connection.connect()
            # A socket's timeout is for each read, so a server could drip bytes for ever.
            watchdog = threading.Timer(deadline - time.monotonic(), _cut, [connection.sock])
            watchdog.daemon = True
            watchdog.start()
            try:
                connection.request(request.method, path, request.content or None, headers)
                with connection.getresponse() as answer:
                    # `read` would take a chunk of negative size for all that there is.
                    while len(content) <= limit and (piece := answer.read1(SHORT_ANSWER_BYTES)):
                        content += piece
            finally:
                watchdog.cancel()
                if time.monotonic() >= deadline:
                    raise TimeoutError
        if len(content) > limit or answer.length:
            raise HTTPException
        return Response(answer.status, content=bytes(content))


def _cut(connected: socket.socket) -> None:
    with suppress(OSError):
        socket.socket.shutdown(connected, socket.SHUT_RDWR)  # an SSLSocket's own would drop its TLS


def _tls(ca_file: str | os.PathLike[str] | None) -> ssl.SSLContext:
    """Python resumes a session only when it is handed one."""
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError:
        raise UserError(f"Cannot read certificates from {ca_file}. Give a PEM file.") from None
