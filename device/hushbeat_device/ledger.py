"""A device's durable record of what it has spent and what it still has to send.

It holds schedules and perturbed reports, never a reading. Every change is one SQLite transaction,
so two processes on one ledger cannot both spend a period.
"""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import astuple, dataclass
from fractions import Fraction
from pathlib import Path

from hushbeat_core.errors import UserError
from hushbeat_device.ledger_versions import LEDGER_FORMAT, migrate, stored_version
from hushbeat_schemas.locks import Lock

_IF_LOST = "if it is lost, start a new one with `since` at the next period."


@dataclass(frozen=True)
class Account:
    spent_until: int | None  # the end of the last period paid for; it only advances
    epsilon: Fraction
    withdrawn: bool
    identity: str  # random; it tells this ledger from another, and never leaves the device
    changes: int  # transactions that wrote; it tells this ledger from an older copy
    clock_reached: int  # the start of the latest period that the clock has been in


@dataclass(frozen=True)
class Slot:
    """A report that is paid for and not yet made."""

    fingerprint: str
    cohort: int
    question: int
    span_start: int
    span_end: int


class Ledger:
    """The open ledger, inside one transaction."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._run = connection.execute

    @property
    def account(self) -> Account:
        row = self._run("SELECT * FROM account").fetchone()
        if row is None:
            raise sqlite3.DatabaseError("its account is missing")
        spent_until, epsilon, withdrawn, *rest = row
        return Account(spent_until, Fraction(epsilon), bool(withdrawn), *rest)

    def advance(self, until: int) -> None:
        self._run(
            "UPDATE account SET spent_until = :until "
            "WHERE spent_until IS NULL OR spent_until < :until",
            {"until": until},
        )

    def note_clock(self, period_start: int) -> None:
        self._run(
            "UPDATE account SET clock_reached = :start WHERE clock_reached < :start",
            {"start": period_start},
        )

    def pay(self, lock: Lock, period_end: int, slots: Iterable[Slot]) -> None:
        spent = self.account.epsilon + Fraction(lock.plan.device.epsilon_per_period)
        self._run("UPDATE account SET epsilon = ?", [str(spent)])
        self.advance(period_end)
        self._run("INSERT OR IGNORE INTO plans VALUES (?, ?)", [lock.fingerprint, lock.text])
        for slot in slots:
            deadline = slot.span_end + lock.plan.time.delays[-1]
            self._run(
                "INSERT INTO slots VALUES (NULL, ?, ?, ?, ?, ?, ?)", [*astuple(slot), deadline]
            )

    def slots(self) -> list[Slot]:
        rows = self._run("SELECT fingerprint, cohort, question, span_start, span_end FROM slots")
        return [Slot(*row) for row in rows]

    def due(self, now: int, wait: int) -> dict[int, Slot]:
        """The slots to fill, by number. A slot skips the wait if that would miss its deadline."""
        rows = self._run(
            "SELECT id, fingerprint, cohort, question, span_start, span_end FROM slots "
            "WHERE span_end <= :now AND (span_end + :wait <= :now OR span_end + :wait >= deadline) "
            "ORDER BY span_end, id",
            {"now": now, "wait": wait},
        )
        return {number: Slot(*fields) for number, *fields in rows}

    def lock(self, fingerprint: str) -> Lock:
        row = self._run("SELECT lock_file FROM plans WHERE fingerprint = ?", [fingerprint])
        return Lock(row.fetchone()[0], "The lock in the ledger")

    def fill(self, slot: int, report: bytes) -> None:
        self._run(
            "INSERT INTO outbox SELECT NULL, ?, deadline FROM slots WHERE id = ?", [report, slot]
        )
        self._run("DELETE FROM slots WHERE id = ?", [slot])

    def drop_expired(self, now: int) -> None:
        """Drop the slots and reports that the job would no longer count."""
        self._run("DELETE FROM slots WHERE deadline <= ?", [now])
        self._run("DELETE FROM outbox WHERE deadline <= ?", [now])

    def outbox(self) -> list[bytes]:
        return [report for (report,) in self._run("SELECT report FROM outbox ORDER BY id")]

    def remove(self, report: bytes) -> None:
        self._run("DELETE FROM outbox WHERE report = ?", [report])

    def set_withdrawn(self, withdrawn: bool) -> None:
        self._run("UPDATE account SET withdrawn = ?", [withdrawn])
        if withdrawn:
            self._run("DELETE FROM slots")
            self._run("DELETE FROM outbox")


class LedgerFile:
    """A ledger file. The first use creates or migrates it; later ones refuse any other ledger."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = Path(path).absolute()
        self._withdrawal_marker = Path(f"{self._path}-withdrawn")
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
                f"Cannot use the ledger {self._path}: {error}. Nothing is sent without it. "
                f"Check its folder and the disk; {_IF_LOST}"
            ) from None

    @contextmanager
    def _transaction(self) -> Iterator[Ledger]:
        address = f"{self._path.as_uri()}?mode={'rw' if self._last_seen else 'rwc'}"
        database = sqlite3.connect(address, timeout=30, isolation_level=None, uri=True)
        with closing(database):
            database.execute("PRAGMA synchronous = EXTRA")
            database.execute("PRAGMA secure_delete = ON")
            database.execute("BEGIN IMMEDIATE")
            ledger = Ledger(database)
            if self._last_seen is None or stored_version(database) > LEDGER_FORMAT:
                migrate(database, str(self._path))
            elif (
                stored_version(database) < LEDGER_FORMAT
                or ledger.account.identity != self._last_seen.identity
                or ledger.account.changes < self._last_seen.changes
            ):
                raise UserError(
                    f"The ledger {self._path} was emptied or replaced while in use, so a period "
                    f"could be reported twice. Nothing is sent. Put it back; {_IF_LOST}"
                )
            yield ledger
            if database.total_changes:
                database.execute("UPDATE account SET changes = changes + 1")
            account = ledger.account
            database.execute("COMMIT")
            self._last_seen = account
