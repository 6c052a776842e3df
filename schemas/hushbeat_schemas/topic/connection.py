"""One authenticated connection to one broker, and a pool of the idle ones."""

import atexit
import os
import socket
import ssl
import struct
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from kafka.net.sasl import get_sasl_mechanism
from kafka.protocol.metadata import ApiVersionsRequest
from kafka.protocol.sasl import SaslAuthenticateRequest, SaslHandshakeRequest

from hushbeat_privacy.errors import UserError
from hushbeat_schemas.topic.security import Login, load_security

REQUEST_SECONDS = 30
_MAX_RESPONSE_BYTES = 256 << 20  # below what a TLS alert or an HTTP reply reads as


class Server(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class TransientError(Exception):
    """A failure that another try may not meet. Its text is the cause."""


class Connection:
    def __init__(self, server: Server, config: Path | None, connect_seconds: float) -> None:
        security = load_security(config)
        self._server = server
        self._client_id = security.client_id
        self._versions: dict[int, range] = {}
        deadline = time.monotonic() + connect_seconds
        self._socket = _connect(server, connect_seconds)
        try:
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._socket.settimeout(max(0.1, deadline - time.monotonic()))
            if security.tls:
                self._socket = security.tls.wrap_socket(self._socket, server_hostname=server.host)
            apis = self.exchange(ApiVersionsRequest(version=0)).api_keys
            self._versions = {a.api_key: range(a.min_version, a.max_version + 1) for a in apis}
            self._socket.settimeout(REQUEST_SECONDS)
            if security.login:
                self._log_in(security.login)
        except BaseException:
            self.close()
            raise

    def exchange(self, request: Any) -> Any:
        if self._versions and request.API_VERSION not in self._versions.get(request.API_KEY, ()):
            raise UserError(
                f"The broker at {self._server} does not take version {request.API_VERSION} of "
                f"{request.name}. Give the address of a broker that runs Kafka 3.6 or later."
            )
        request.with_header(client_id=self._client_id)
        self._socket.sendall(request.encode(framed=True, header=True))
        size = int.from_bytes(self._receive(4))
        if size <= _MAX_RESPONSE_BYTES:
            frame = bytes(self._receive(size))
            with suppress(ValueError, IndexError, struct.error):
                return request.header.get_response_class().decode(frame, header=True)
        raise ConnectionError("its answer is not Kafka's, or it expects TLS")

    def close(self) -> None:
        self._socket.close()

    def _receive(self, size: int) -> bytearray:
        buffer = bytearray(size)
        view = memoryview(buffer)
        while view:
            received = self._socket.recv_into(view)
            if not received:
                raise ConnectionError("it hung up, as it does if it expects TLS or SASL")
            view = view[received:]
        return buffer

    def _log_in(self, login: Login) -> None:
        offer = self.exchange(SaslHandshakeRequest(version=1, mechanism=login.mechanism))
        if offer.error_code:
            raise UserError(
                f"Kafka at {self._server} does not offer SASL by {login.mechanism}; it offers "
                f"{', '.join(offer.mechanisms) or 'none'}. Correct sasl.mechanism or "
                "security.protocol in --kafka-config."
            )
        mechanism = get_sasl_mechanism(login.mechanism)(
            sasl_mechanism=login.mechanism,
            sasl_plain_username=login.username,
            sasl_plain_password=login.password,
        )
        with suppress(ValueError, KeyError):  # the broker failed to prove itself
            while not mechanism.is_done():
                request = SaslAuthenticateRequest(version=1, auth_bytes=mechanism.auth_bytes())
                answer = self.exchange(request)
                if answer.error_code:
                    break
                mechanism.receive(bytes(answer.auth_bytes))
        if not mechanism.is_authenticated():
            raise UserError(
                f"Authentication failed at Kafka on {self._server}. Check the user name, the "
                "password and sasl.mechanism in --kafka-config."
            )


def _connect(server: Server, seconds: float) -> socket.socket:
    """A name's addresses share the time, where the standard library gives each the whole."""
    found = socket.getaddrinfo(*server, type=socket.SOCK_STREAM)
    *others, last = [(str(address[0]), server.port) for *_, address in found]
    for address in others:
        with suppress(OSError):
            return socket.create_connection(address, seconds / len(found))
    return socket.create_connection(last, seconds / len(found))


_idle: dict[tuple[Server, Path | None], list[Connection]] = {}


def send(server: Server, config: Path | None, request: Any, connect_seconds: float) -> Any:
    """One request and its response, on a connection that no other thread has meanwhile."""
    idle = _idle.setdefault((server, config), [])
    try:
        try:
            connection = idle.pop()
        except IndexError:
            connection = Connection(server, config, connect_seconds)
        try:
            response = connection.exchange(request)
        except BaseException:
            connection.close()
            raise
    except ssl.SSLCertVerificationError as error:
        raise UserError(
            f"The TLS certificate of Kafka at {server} is not trusted: "
            f"{error.verify_message.rstrip('.')}. Name its CA with ssl.ca.location in "
            "--kafka-config, and use a host name that the certificate lists."
        ) from None
    except (OSError, UnicodeError) as error:
        _close_all(idle)  # they will have failed too
        raise TransientError(f"{server}: {_cause(error)}") from None
    idle.append(connection)
    return response


def _cause(error: Exception) -> str:
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({error.reason}); it may not speak TLS, or want a client certificate"
    return getattr(error, "strerror", None) or str(error)


def _close_all(connections: list[Connection]) -> None:
    with suppress(IndexError):
        while True:
            connections.pop().close()


@atexit.register
def _close_idle() -> None:
    for connections in list(_idle.values()):
        _close_all(connections)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_close_idle)
