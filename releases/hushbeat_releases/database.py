"""Connections to SQLite and PostgreSQL, with failures explained and passwords kept out of them."""

import os
import sqlite3
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, QueuePool, create_engine, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError, InterfaceError, OperationalError

from hushbeat_privacy.errors import UnavailableError, UserError

_SECRET_PARAMETERS = ("password", "sslpassword")
_UNMENDABLE_SQLITE = ("SQLITE_ERROR", "SQLITE_READONLY")


class Database:
    def __init__(self, address: str | os.PathLike[str], *, writable: bool) -> None:
        address = os.fspath(address)
        self.path: Path | None = None
        if "://" in address:
            url = _postgres_url(address)
            public = url._replace(password=None).difference_update_query(_SECRET_PARAMETERS)
            self.address = public.render_as_string()
            self.engine = _postgres_engine(url, writable)
        else:
            self.path = Path(address).absolute()
            self.address = str(self.path)
            self.engine = create_engine(
                "sqlite://",
                creator=partial(_sqlite, self.path, writable),
                poolclass=QueuePool,
                max_overflow=-1,
            )
        # Closing the last connection folds SQLite's write-ahead log into the file.
        weakref.finalize(self, self.engine.dispose)

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[Connection]:
        """A writer's lock, or a reader's snapshot. Leaving the block commits."""
        try:
            with self.engine.connect() as connection:
                if self.path is not None:
                    connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
                elif not write:
                    connection.execution_options(isolation_level="REPEATABLE READ")
                yield connection
                connection.commit()
        except DBAPIError as error:
            # SQLAlchemy's own message quotes the parameters: noisy sums that were never stored.
            raise self._explain(error) from None

    def _explain(self, error: DBAPIError) -> UserError:
        cause = " ".join(str(error.orig).splitlines()[0].split()).rstrip(".")
        lasting = getattr(error.orig, "sqlite_errorname", "").startswith(_UNMENDABLE_SQLITE)
        if isinstance(error, OperationalError | InterfaceError) and not lasting:
            check = "its disk and permissions" if self.path else "the server, address and password"
            return UnavailableError(f"Cannot use the store {self.address}: {cause}. Check {check}.")
        return UserError(
            f"Cannot use the store {self.address}: {cause}. "
            "Check that `hushbeat init` made it, and that this user may use it."
        )


def _sqlite(path: Path, writable: bool) -> sqlite3.Connection:
    """Never creates the file. In a read-only folder there is no room for a write-ahead log."""
    mode = "rw"
    if not (writable or os.access(path.parent, os.W_OK)):
        mode = "ro" if Path(f"{path}-wal").exists() else "ro&immutable=1"
    connection = sqlite3.connect(
        f"{path.as_uri()}?mode={mode}",
        uri=True,
        timeout=10,
        isolation_level=None,
        check_same_thread=False,
    )
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute(f"PRAGMA query_only = {not writable}")
    return connection


def _postgres_url(address: str) -> URL:
    try:
        url = make_url(address)
    except (ArgumentError, ValueError):
        url = None
    # An unescaped @ in a password would end up in the host, and from there in messages.
    if url is None or url.drivername not in ("postgresql", "postgres") or "@" in (url.host or ""):
        raise UserError(
            "The store's address is not understood. Give a SQLite file, or "
            "postgresql://user@host:port/database with special characters percent-encoded."
        )
    return url.set(drivername="postgresql")


def _postgres_engine(url: URL, writable: bool) -> Engine:
    # A node that was shown and then lost with the server's memory would be drawn again.
    options = "-c synchronous_commit=on" if writable else "-c default_transaction_read_only=on"
    defaults = {"connect_timeout": "5", "keepalives_idle": "10", "tcp_user_timeout": "30000"}
    query = {**defaults, **url.query, "options": f"{url.query.get('options', '')} {options}"}
    return create_engine(url.set(drivername="postgresql+psycopg", query=query), pool_pre_ping=True)
