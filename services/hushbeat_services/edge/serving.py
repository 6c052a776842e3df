"""An HTTP server for the open internet, in a thread of its own.

It has no access log, and gives its service a request's method, path, body, content type and
credentials, and nothing else.
"""

import asyncio
import logging
import socket
import ssl
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Thread
from typing import Any

import uvicorn
from prometheus_client import CollectorRegistry, Counter, Gauge, start_http_server
from starlette.types import Receive, Scope, Send

from hushbeat_core.errors import UserError
from hushbeat_services.edge.connections import Connection, Connections
from hushbeat_services.edge.messages import Handler, Request, Response
from hushbeat_services.server import Tls, url_of

_MOST_HEADER_BYTES = 16_384
_MOST_CONNECTIONS = 100_000
_OTHER_FILES = 512  # logs, stores, and connections that are on their way out
_STOP_SECONDS = 60
_CLOSE = (b"connection", b"close")
_LOGGER = logging.getLogger(__name__)


@dataclass(frozen=True)
class Limits:
    body_bytes: int
    connections: int | None  # None for as many as the limit on open files allows
    request_seconds: float  # from the connection's start, or its last answer, to a body's end


class ServerMetrics:
    def __init__(self, service: str) -> None:
        self.registry, self._prefix = CollectorRegistry(), f"hushbeat_{service}"
        self.connections = self.gauge("connections", "Connections open.")
        self.connections_limit = self.gauge("connections_limit", "The most that may be open.")
        self.dropped = self.counter(
            "connections_dropped", "Connections dropped, as slow or at the limit.", "reason"
        )

    def counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"{self._prefix}_{name}", meaning, labels, registry=self.registry)

    def gauge(self, name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"{self._prefix}_{name}", meaning, labels, registry=self.registry)

    @contextmanager
    def exposed(self, host: str, port: int | None) -> Iterator[None]:
        if port is None:
            yield
            return
        try:
            server = start_http_server(port, host, self.registry)[0]
        except OSError as error:
            raise UserError(
                f"Cannot serve metrics on {host}:{port}: {error.strerror}. "
                "Choose another --metrics-port or --metrics-host."
            ) from None
        with server:
            try:
                yield
            finally:
                server.shutdown()


@contextmanager
def serving(
    handler: Handler,
    listener: socket.socket,
    tls: Tls | None,
    limits: Limits,
    metrics: ServerMetrics,
    stopping: Callable[[], None] = lambda: None,
) -> Iterator[str]:
    """Yields the URL. At the block's end it calls `stopping`, and answers the requests it has."""
    config = uvicorn.Config(
        _App(handler, limits.body_bytes),
        interface="asgi3",
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=max(1, int(limits.request_seconds)),
        timeout_graceful_shutdown=_STOP_SECONDS,
        h11_max_incomplete_event_size=_MOST_HEADER_BYTES,
    )
    config.load()
    most = _room_for(limits.connections)
    server = uvicorn.Server(config)
    connections = Connections(most, limits.request_seconds, metrics.dropped)
    metrics.connections.set_function(lambda: len(connections.open))
    metrics.connections_limit.set(most)
    context = None if tls is None else _without_resumption(tls)
    loop, stop = asyncio.new_event_loop(), asyncio.Event()

    async def run() -> None:
        async with asyncio.TaskGroup() as tasks:
            answering = tasks.create_task(server.serve(sockets=[]))
            accepting = tasks.create_task(connections.accept(listener, server, context))
            sweeping = tasks.create_task(connections.sweep())
            await stop.wait()
            accepting.cancel()
            await asyncio.wait([accepting])
            listener.close()
            connections.drop_unheard()
            stopping()
            server.should_exit = True
            await answering
            sweeping.cancel()

    def run_loop() -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(run())

    url = url_of(listener, tls)
    thread = Thread(target=run_loop, name="server", daemon=True)
    thread.start()
    try:
        yield url
    finally:
        loop.call_soon_threadsafe(stop.set)
        thread.join()


class _App:
    def __init__(self, handler: Handler, body_bytes: int) -> None:
        self._handler, self._body_bytes = handler, body_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        connection: Connection = scope["state"].pop("connection")
        try:
            async with asyncio.timeout_at(connection.due):
                body = await self._read(receive)
        except (TimeoutError, EOFError):
            body, response = None, Response(408)
        else:
            connection.attend()
            response = await self._answer(scope, body, connection)
            connection.expect()
        headers: list[Any] = [*response.headers]
        if response.status != 204:
            headers.append((b"content-length", b"%d" % len(response.body)))
        if body is None or not response.keep_alive:
            headers.append(_CLOSE)
        await send({"type": "http.response.start", "status": response.status, "headers": headers})
        await send({"type": "http.response.body", "body": response.body})

    async def _read(self, receive: Receive) -> bytes | None:
        body = b""
        while (message := await receive())["type"] == "http.request":
            part: bytes = message["body"]
            body += part
            if len(body) > self._body_bytes:
                return None
            if not message["more_body"]:
                return body
        raise EOFError

    async def _answer(self, scope: Scope, body: bytes | None, connection: Connection) -> Response:
        headers = dict(scope["headers"])
        request = Request(
            scope["method"],
            scope["path"],
            headers.get(b"authorization", b""),
            headers.get(b"content-type", b""),
            body,
            connection.protect,
        )
        try:
            return await self._handler(request)
        except Exception as error:
            # Its own message could quote the request.
            place = traceback.extract_tb(error.__traceback__)[-1]
            name = type(error).__name__
            _LOGGER.error("A request failed with %s at %s:%s.", name, place.filename, place.lineno)
            return Response(500)


def _without_resumption(tls: Tls) -> ssl.SSLContext:
    """A resumed session would tie a device's connections together. TLS 1.2 has more ways to."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tls.cert, tls.key)
    context.minimum_version, context.num_tickets = ssl.TLSVersion.TLSv1_3, 0
    return context


def _room_for(asked: int | None) -> int:
    """Raise the limit on open files to suit, and return how many connections fit within it."""
    connections = asked or _MOST_CONNECTIONS
    if sys.platform == "win32":
        return connections
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = connections + _OTHER_FILES
    allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    if soft != resource.RLIM_INFINITY and soft < allowed:
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
    room = min(connections, max(allowed - _OTHER_FILES, allowed // 2))
    if asked and room < asked:
        _LOGGER.warning("The limit on open files allows %d connections. Raise it for more.", room)
    return room
