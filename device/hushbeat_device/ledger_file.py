"""The ledger's file: its transactions, and the checks that it is still the same ledger."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from hushbeat_core.errors import UserError
from hushbeat_device.ledger import Account, Ledger
from hushbeat_device.ledger_versions import LEDGER_FORMAT, migrate, stored_version
from hushbeat_schemas.locks import Lock

_IF_LOST = "if it is lost, start a new one with `since` at the next period."


class LedgerFile:
    """A ledger file. The first use creates or migrates it; later ones refuse any other ledger."""

    def __init__(self, path: str | os.PathLike[str], *parsed: Lock) -> None:
        self._locks = {lock.fingerprint: lock for lock in parsed}
        self.path = Path(path).absolute()
        self._withdrawal_marker = Path(f"{self.path}-withdrawn")
        self.withdrawal_unsaved = False
        self._last_seen: Account | None = None

    def request_withdrawal(self) -> None:
        """Have every `open` first save a withdrawal, until one succeeds.

        An empty file carries the request across a restart: a full disk usually has room for that.
        """
        self.withdrawal_unsaved = True
        with suppress(OSError):
            self._withdrawal_marker.touch()

    @contextmanager
    def open(self) -> Iterator[Ledger]:
        """Leaving the block makes its changes durable; an exception undoes them all."""
        try:
            if self.withdrawal_unsaved or self._withdrawal_marker.exists():
                with self._transaction() as ledger:
                    ledger.set_withdrawn(True)
                self._withdrawal_marker.unlink(missing_ok=True)
                self.withdrawal_unsaved = False
            with self._transaction() as ledger:
                yield ledger
        except (sqlite3.Error, OSError) as error:
            raise UserError(
                f"Cannot use the ledger {self.path}: {error}. Nothing is sent without it. "
                f"Check its folder and the disk; {_IF_LOST}"
            ) from None

    @contextmanager
    def _transaction(self) -> Iterator[Ledger]:
        address = f"{self.path.as_uri()}?mode={'rw' if self._last_seen else 'rwc'}"
        database = sqlite3.connect(address, timeout=30, isolation_level=None, uri=True)
        with closing(database):
            database.execute("PRAGMA synchronous = EXTRA")
            database.execute("PRAGMA secure_delete = ON")
            database.execute("BEGIN IMMEDIATE")
            ledger = Ledger(database, self._locks)
            if self._last_seen is None or stored_version(database) > LEDGER_FORMAT:
                migrate(database, str(self.path))
            elif (
                stored_version(database) < LEDGER_FORMAT
                or ledger.account.identity != self._last_seen.identity
                or ledger.account.changes < self._last_seen.changes
            ):
                raise UserError(
                    f"The ledger {self.path} was emptied or replaced while in use, so a period "
                    f"could be reported twice. Nothing is sent. Put it back; {_IF_LOST}"
                )
            yield ledger
            if database.total_changes:
                database.execute("UPDATE account SET changes = changes + 1")
            account = ledger.account
            database.execute("COMMIT")
            self._last_seen = account
