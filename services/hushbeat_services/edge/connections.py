"""Accepting connections within a limit, and dropping those that are too slow.

Uvicorn sets no time limit on a request's headers, and counts no connection that is still in its
TLS handshake. So connections are accepted here, and then handed to its HTTP protocol.
"""

import asyncio
import math
import socket
import ssl
import time
from contextlib import suppress

import uvicorn
from prometheus_client import Counter
from uvicorn.protocols.http.h11_impl import H11Protocol

_ACCEPTS_A_TURN = 64
_SWEEP_SECONDS = 0.25
_TIME_TO_SAY_SO = 1.0  # a request whose body is late is told that before its connection is dropped


class Connection(H11Protocol):
    """A request finds its own in its ASGI scope, as `state["connection"]`."""

    def __init__(self, peer: socket.socket, owner: "Connections", server: uvicorn.Server) -> None:
        super().__init__(server.config, server.server_state, {"connection": self})
        self._peer, self._owner = peer, owner
        self.due = 0.0

    def expect(self) -> None:
        """The peer now has its time limit, to read any answer and send a whole request."""
        self.due = time.monotonic() + self._owner.seconds
        if self in self._owner.open:
            self._owner.spare.pop(self, None)
            self._owner.spare[self] = None

    def attend(self) -> None:
        """Its request is whole, so any wait is now the service's."""
        self.due = math.inf

    def protect(self) -> None:
        self._owner.spare.pop(self, None)

    def drop(self) -> None:
        self.forget()
        with suppress(OSError):
            self._peer.shutdown(socket.SHUT_RDWR)

    def forget(self) -> None:
        self._owner.open.discard(self)
        self._owner.spare.pop(self, None)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self.forget()
        self.app_state.clear()  # no cycle is left for the garbage collector


class Connections:
    """At the limit, a new connection takes the place of the oldest that is not protected."""

    def __init__(self, most: int, seconds: float, dropped: Counter) -> None:
        self.seconds, self._most = seconds, most
        self.open: set[Connection] = set()
        self.spare: dict[Connection, None] = {}  # those not protected, oldest first
        self._slow, self._crowded = dropped.labels("slow"), dropped.labels("full")
        self._greetings: set[asyncio.Task[None]] = set()

    async def accept(
        self, listener: socket.socket, server: uvicorn.Server, tls: ssl.SSLContext | None
    ) -> None:
        loop = asyncio.get_running_loop()
        listener.setblocking(False)
        while True:
            try:
                for _ in range(_ACCEPTS_A_TURN):
                    self._admit((await loop.sock_accept(listener))[0], server, tls)
                await asyncio.sleep(0)
            except OSError:  # out of descriptors or memory
                await asyncio.sleep(0.05)

    async def sweep(self) -> None:
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            overdue = time.monotonic() - _TIME_TO_SAY_SO
            for connection in [one for one in self.spare if one.due < overdue]:
                self._slow.inc()
                connection.drop()

    def drop_unheard(self) -> None:
        """For a stop: those that are owed no answer."""
        for connection in [one for one in self.spare if one.due < math.inf]:
            connection.drop()

    def _admit(
        self, peer: socket.socket, server: uvicorn.Server, tls: ssl.SSLContext | None
    ) -> None:
        if len(self.open) >= self._most:
            self._crowded.inc()
            if not self.spare:
                peer.close()
                return
            next(iter(self.spare)).drop()
        connection = Connection(peer, self, server)
        self.open.add(connection)
        connection.expect()
        greeting = asyncio.create_task(_greet(connection, peer, tls))
        self._greetings.add(greeting)
        greeting.add_done_callback(self._greetings.discard)


async def _greet(connection: Connection, peer: socket.socket, tls: ssl.SSLContext | None) -> None:
    try:
        await asyncio.get_running_loop().connect_accepted_socket(lambda: connection, peer, ssl=tls)
    except OSError:
        connection.forget()
