"""Connections to SQLite and PostgreSQL, with failures explained and passwords kept out of them."""

import os
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TypeVar

from sqlalchemy import URL, Connection, Engine, NullPool, QueuePool, create_engine, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError, InterfaceError, OperationalError

from hushbeat_core.errors import UnavailableError, UserError
from hushbeat_releases.sqlite_file import SqliteFile

_Result = TypeVar("_Result")
_SECRET_PARAMETERS = ("password", "sslpassword")
_UNMENDABLE_SQLITE = ("SQLITE_ERROR", "SQLITE_READONLY")
_GUEST_WAIT_SECONDS = 3
# A node that was shown and then lost with the server's memory would be drawn again. The setting
# lasts for one transaction, since a pooler may give the next one another session.
_COMMIT_SYNCHRONOUSLY = (
    "SELECT set_config('synchronous_commit', 'on', true) "
    "WHERE current_setting('synchronous_commit') <> 'remote_apply'"
)


class Database:
    def __init__(self, address: str | os.PathLike[str], *, writable: bool) -> None:
        address = os.fspath(address)
        self.writable = writable
        self.file: SqliteFile | None = None
        if "://" in address:
            url = _postgres_url(address)
            public = url._replace(password=None).difference_update_query(_SECRET_PARAMETERS)
            self.address = public.render_as_string()
            self.engine = _postgres_engine(url)
        else:
            self.file = SqliteFile(Path(address).absolute())
            self.address = str(self.file.path)
            self.engine = create_engine(
                "sqlite://",
                creator=partial(self.file.connect, writable=writable),
                poolclass=QueuePool,
                max_overflow=-1,
            )
            self._bare = create_engine(
                "sqlite://", creator=self.file.connect_bare, poolclass=NullPool
            )
            self._identity = self.file.identity()
        # Closing the last connection folds SQLite's write-ahead log into the file.
        weakref.finalize(self, self.engine.dispose)

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[Connection]:
        """A writer's lock, or a snapshot. Leaving the block commits. Readers call `read`."""
        with self._explained(), self._begin(self.engine, write) as connection:
            yield connection

    @contextmanager
    def creation(self) -> Iterator[Connection]:
        """The transaction that makes a store, and for SQLite its file and write-ahead log."""
        if self.file is None:
            with self.transaction(write=True) as connection:
                yield connection
            return
        try:
            self.file.path.parent.mkdir(parents=True, exist_ok=True)
            if not self.file.path.exists():
                self.file.path.touch()
            with self.transaction(write=True) as connection:
                if connection.exec_driver_sql("PRAGMA journal_mode").scalar() != "wal":
                    self.file.remove_orphaned_index()
                    # Keeps the lock past the commit, for the change of mode that follows it.
                    connection.exec_driver_sql("PRAGMA locking_mode = EXCLUSIVE").close()
                yield connection
                connection.commit()
                # With a write-ahead log, readers never hold up the job.
                connection.exec_driver_sql("PRAGMA journal_mode = WAL").close()
        except OSError as error:
            raise UserError(
                f"Cannot create {self.address}: {error.strerror}. Choose another place."
            ) from None
        finally:
            self.engine.dispose()

    def read(self, query: Callable[[Connection], _Result]) -> _Result:
        """Run `query` on one snapshot. It may be run again, if a job starts or stops meanwhile."""
        with self._explained():
            if self.file is not None and not self.writable and self.file.is_guest():
                return self._read_as_guest(self.file, query)
            with self._begin(self.engine) as connection:
                return query(connection)

    def _read_as_guest(self, file: SqliteFile, query: Callable[[Connection], _Result]) -> _Result:
        deadline = time.monotonic() + _GUEST_WAIT_SECONDS
        while True:
            stamp, last_try = file.at_rest(), time.monotonic() > deadline
            try:
                with self._begin(self._bare if stamp else self.engine) as connection:
                    result = query(connection)
                if stamp is None or stamp == file.at_rest():
                    return result
            except DBAPIError:
                if last_try or (stamp and stamp == file.at_rest()):
                    raise
            if last_try:
                raise UnavailableError(f"The store {self.address} keeps changing. Try again.")
            time.sleep(0.02)

    @contextmanager
    def _begin(self, engine: Engine, write: bool = False) -> Iterator[Connection]:
        if self.file is not None and (identity := self.file.identity()) != self._identity:
            self.engine.dispose()
            self._identity = identity
        with engine.connect() as connection:
            if self.file is not None:
                connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
            elif write and self.writable:
                connection.execution_options(isolation_level="READ COMMITTED")
                connection.exec_driver_sql(_COMMIT_SYNCHRONOUSLY)
            else:
                connection.execution_options(
                    isolation_level="REPEATABLE READ", postgresql_readonly=True
                )
            yield connection
            connection.commit()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except DBAPIError as error:
            # SQLAlchemy's own message quotes the parameters: noisy sums that were never stored.
            raise self._explain(error) from None

    def _explain(self, error: DBAPIError) -> UserError:
        cause = " ".join(str(error.orig).splitlines()[0].split()).rstrip(".")
        lasting = getattr(error.orig, "sqlite_errorname", "").startswith(_UNMENDABLE_SQLITE)
        if isinstance(error, OperationalError | InterfaceError) and not lasting:
            check = "its disk and permissions" if self.file else "the server, address and password"
            return UnavailableError(f"Cannot use the store {self.address}: {cause}. Check {check}.")
        return UserError(
            f"Cannot use the store {self.address}: {cause}. "
            "Check that `hushbeat init` made it, and that this user may use it."
        )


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


def _postgres_engine(url: URL) -> Engine:
    """Sends no startup options and prepares no statements, so that it works through PgBouncer."""
    defaults = {"connect_timeout": "5", "keepalives_idle": "10", "tcp_user_timeout": "30000"}
    return create_engine(
        url.set(drivername="postgresql+psycopg", query={**defaults, **url.query}),
        connect_args={"prepare_threshold": None},
        pool_pre_ping=True,
    )
