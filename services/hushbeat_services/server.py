"""The listening socket, and a web server on it in a thread of its own."""

import errno
import os
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Thread

import uvicorn
from starlette.types import ASGIApp

from hushbeat_core.errors import UserError

File = str | os.PathLike[str]


@dataclass(frozen=True)
class Tls:
    """The PEM files of a server's certificate chain and its key."""

    cert: str
    key: str

    @classmethod
    def of(cls, cert: File | None, key: File | None) -> "Tls | None":
        if cert is None and key is None:
            return None
        if cert is None or key is None:
            raise UserError("TLS needs both --tls-cert and --tls-key. Give both.")
        try:
            ssl.create_default_context(ssl.Purpose.CLIENT_AUTH).load_cert_chain(cert, key, "")
        except OSError as error:
            raise UserError(
                f"Cannot serve TLS with {cert} and {key}: {error.strerror}. Give a PEM "
                "certificate, and its key with no password."
            ) from None
        return cls(os.fspath(cert), os.fspath(key))


def listen(host: str, port: int, backlog: int = 512) -> socket.socket:
    """Port 0 takes a free one."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=backlog)
    except OverflowError:
        raise UserError(f"There is no port {port}. Give --port one up to 65535.") from None
    except (OSError, TypeError, UnicodeError) as error:
        code = getattr(error, "errno", None)
        if code in (errno.EADDRINUSE, errno.EACCES):
            why = "in use" if code == errno.EADDRINUSE else "reserved"
            raise UserError(f"Port {port} is {why}. Choose another with --port.") from None
        raise UserError(
            f"Cannot listen on {host!r}. Give --host an address of this machine, such as 127.0.0.1."
        ) from None
    # Connections inherit this. Without it a body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket, tls: Tls | None) -> str:
    (host, port), scheme = listener.getsockname()[:2], "https" if tls else "http"
    return f"{scheme}://[{host}]:{port}/" if ":" in host else f"{scheme}://{host}:{port}/"


@contextmanager
def serving(app: ASGIApp, listener: socket.socket, tls: Tls | None = None) -> Iterator[str]:
    """Serve until the block ends. Yields the server's URL."""
    config = uvicorn.Config(
        app,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=2,
        ssl_certfile=tls.cert if tls else None,
        ssl_keyfile=tls.key if tls else None,
    )
    config.load()
    server = uvicorn.Server(config)
    url = url_of(listener, tls)
    thread = Thread(target=server.run, args=([listener],), name="server", daemon=True)
    thread.start()
    try:
        yield url
    finally:
        server.should_exit = True
        thread.join()
