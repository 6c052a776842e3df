"""A SQLite store's file and its side files, and who may open them how.

SQLite keeps a write-ahead log (`-wal`) and its index (`-shm`) beside a database that is open. They
belong to whoever opened it first, and a job that cannot write them cannot write the store. So a
guest, meaning a reader who does not own the store or may not write it, never makes them. It uses
the job's if they are there, and otherwise reads the bare file and checks that it did not change.

The last connection to close deletes the side files. Were that to happen between a guest's seeing
them and opening them, SQLite would make the log anew. So the two steps take turns, by a lock on the
folder: one on the file itself would upset SQLite's own locks.
"""

import os
import sqlite3
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from hushbeat_core.errors import UserError

_TURN_SECONDS = 2


class _FoldingConnection(sqlite3.Connection):
    """A connection that may fold the log into the store, and delete it, when it closes."""

    path: Path

    def close(self) -> None:
        with _turn(self.path):
            super().close()


class SqliteFile:
    def __init__(self, path: Path) -> None:
        self.path = path

    def connect(self, *, writable: bool) -> sqlite3.Connection:
        """Never creates the file."""
        if writable:
            self._check_writable()
        elif self.is_guest():
            return self._join_log()
        connection = _FoldingConnection(
            self._uri("mode=rw"),
            timeout=10,
            isolation_level=None,
            check_same_thread=False,
            uri=True,
        )
        connection.path = self.path
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute(f"PRAGMA query_only = {not writable}")
        return connection

    def connect_bare(self) -> sqlite3.Connection:
        """Takes no lock and sees no later change. Good only while `at_rest` stays the same."""
        return self._open_read_only("immutable=1")

    def identity(self) -> tuple[int, int] | None:
        """Differs once the file is deleted or replaced, which an open connection never notices."""
        with suppress(OSError):
            facts = self.path.stat()
            return facts.st_dev, facts.st_ino
        return None

    def at_rest(self) -> tuple[int, int, int] | None:
        """A stamp that any write changes. None if side files may hold a part of the store."""
        log, index, journal = self._side_files()
        with suppress(OSError):
            if index.exists() and log.exists():
                return None
            if not (journal.exists() or (log.exists() and log.stat().st_size)):
                facts = self.path.stat()
                return facts.st_ino, facts.st_size, facts.st_mtime_ns
        return None

    def is_writable(self) -> bool:
        return os.access(self.path, os.W_OK) and os.access(self.path.resolve().parent, os.W_OK)

    def is_guest(self) -> bool:
        with suppress(OSError):
            # As root, SQLite hands the side files to the store's owner.
            owns = sys.platform == "win32" or os.geteuid() in (0, self.path.stat().st_uid)
            return not (owns and self.is_writable())
        return False

    def remove_orphaned_index(self) -> None:
        """A reader of a deleted store keeps its index alive, and a new store would take it over."""
        self._side_files()[1].unlink(missing_ok=True)

    def _side_files(self) -> list[Path]:
        real = self.path.resolve()
        return [Path(f"{real}-{suffix}") for suffix in ("wal", "shm", "journal")]

    def _check_writable(self) -> None:
        if self.path.exists() and not self.is_writable():
            raise UserError(
                f"The store {self.path} or its folder is read-only for this user. "
                "Run as the store's owner."
            )
        for file in self._side_files():
            # It is looked for twice, since another connection may make or delete it meanwhile.
            if file.exists() and not os.access(file, os.W_OK) and file.exists():
                raise UserError(
                    f"This user may not write {file}, which SQLite keeps beside the store. Give "
                    "it the store's owner and mode. Do not delete it: it may hold releases."
                )

    def _join_log(self) -> sqlite3.Connection:
        with _turn(self.path), ExitStack() as on_failure:
            if self.at_rest():
                raise sqlite3.OperationalError("its write-ahead log has just been closed")
            connection = self._open_read_only("readonly_shm=1")
            on_failure.callback(connection.close)
            # From its first read on, a connection keeps the side files in place.
            connection.execute("PRAGMA schema_version").fetchall()
            on_failure.pop_all()
            return connection

    def _open_read_only(self, parameter: str) -> sqlite3.Connection:
        uri = self._uri(f"mode=ro&{parameter}")
        return sqlite3.connect(
            uri, timeout=0, isolation_level=None, check_same_thread=False, uri=True
        )

    def _uri(self, parameters: str) -> str:
        return f"{self.path.as_uri()}?{parameters}"


@contextmanager
def _turn(path: Path) -> Iterator[None]:
    """Lock the file's folder. The wait is short, so that a frozen reader cannot hang the job."""
    with ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):  # the folder is gone, or cannot be listed
                folder = os.open(path.resolve().parent, os.O_RDONLY)
                stack.callback(os.close, folder)
                deadline = time.monotonic() + _TURN_SECONDS
                while time.monotonic() < deadline:
                    with suppress(BlockingIOError):
                        fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
                        break
                    time.sleep(0.002)
        yield
