"""A SQLite store's file and its side files, and who may open them how.

SQLite keeps a write-ahead log (`-wal`) and its index (`-shm`) beside a database that is open. They
belong to whoever opened it first, and a job that cannot write them cannot write the store. So a
guest, meaning a reader who does not own the store or may not write it, never makes them. It uses
the job's if they are there, and otherwise reads the bare file and checks that it did not change.
"""

import os
import sqlite3
import sys
from contextlib import suppress
from pathlib import Path

from hushbeat_privacy.errors import UserError


class SqliteFile:
    def __init__(self, path: Path) -> None:
        self.path = path

    def connect(self, *, writable: bool) -> sqlite3.Connection:
        """Never creates the file."""
        if writable:
            self._check_writable()
        elif self.is_guest():
            # A guest that waited for a closing job's lock would then make the log anew.
            return self._open("mode=ro&readonly_shm=1", wait_seconds=0)
        connection = self._open("mode=rw", wait_seconds=10)
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute(f"PRAGMA query_only = {not writable}")
        return connection

    def connect_bare(self) -> sqlite3.Connection:
        """Takes no lock and sees no later change. Good only while `at_rest` stays the same."""
        return self._open("mode=ro&immutable=1", wait_seconds=0)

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
            if file.exists() and not os.access(file, os.W_OK) and file.exists():
                raise UserError(
                    f"This user may not write {file}, which SQLite keeps beside the store. Give "
                    "it the store's owner and mode. Do not delete it: it may hold releases."
                )

    def _open(self, parameters: str, wait_seconds: int) -> sqlite3.Connection:
        return sqlite3.connect(
            f"{self.path.as_uri()}?{parameters}",
            uri=True,
            timeout=wait_seconds,
            isolation_level=None,
            check_same_thread=False,
        )
