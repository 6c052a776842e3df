"""A device's durable record of what it has spent and what it still has to send.

It holds schedules and perturbed reports, never a reading. Every change is one SQLite transaction,
so two processes on one ledger cannot both spend a period.
"""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from hushbeat_privacy.errors import UserError
from hushbeat_privacy.lock import Lock

LEDGER_FORMAT = 1
_TABLES = (
    "CREATE TABLE account (spent_until INTEGER, epsilon TEXT NOT NULL, withdrawn INTEGER NOT NULL)",
    "INSERT INTO account VALUES (NULL, '0', 0)",
    "CREATE TABLE plans (fingerprint TEXT PRIMARY KEY, lock_file TEXT NOT NULL)",
    "CREATE TABLE slots (id INTEGER PRIMARY KEY, fingerprint TEXT NOT NULL, "
    "cohort INTEGER NOT NULL, question INTEGER NOT NULL, "
    "span_start INTEGER NOT NULL, span_end INTEGER NOT NULL)",
    "CREATE TABLE outbox (id INTEGER PRIMARY KEY, report BLOB NOT NULL)",
    f"PRAGMA user_version = {LEDGER_FORMAT}",
)


@dataclass(frozen=True)
class Account:
    spent_until: int | None  # the end of the last period paid for; it only advances
    epsilon: Fraction
    withdrawn: bool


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
        spent_until, epsilon, withdrawn = self._run("SELECT * FROM account").fetchone()
        return Account(spent_until, Fraction(epsilon), bool(withdrawn))

    def advance(self, until: int) -> None:
        self._run("UPDATE account SET spent_until = max(coalesce(spent_until, 0), ?)", [until])

    def pay(self, lock: Lock, period_end: int, slots: Iterable[Slot]) -> None:
        spent = self.account.epsilon + Fraction(lock.plan.device.epsilon_per_period)
        self._run("UPDATE account SET epsilon = ?", [str(spent)])
        self.advance(period_end)
        self._run("INSERT OR IGNORE INTO plans VALUES (?, ?)", [lock.fingerprint, lock.text])
        for slot in slots:
            self._run("INSERT INTO slots VALUES (NULL, ?, ?, ?, ?, ?)", [*vars(slot).values()])

    def slots(self) -> dict[int, Slot]:
        rows = self._run("SELECT * FROM slots ORDER BY span_end, id")
        return {number: Slot(*fields) for number, *fields in rows}

    def lock(self, fingerprint: str) -> Lock:
        row = self._run("SELECT lock_file FROM plans WHERE fingerprint = ?", [fingerprint])
        return Lock(row.fetchone()[0], "The lock in the ledger")

    def fill(self, slot: int, report: bytes) -> None:
        self._run("DELETE FROM slots WHERE id = ?", [slot])
        self._run("INSERT INTO outbox VALUES (NULL, ?)", [report])

    def outbox(self) -> list[bytes]:
        return [report for (report,) in self._run("SELECT report FROM outbox ORDER BY id")]

    def remove(self, report: bytes) -> None:
        self._run("DELETE FROM outbox WHERE report = ?", [report])

    def set_withdrawn(self, withdrawn: bool) -> None:
        self._run("UPDATE account SET withdrawn = ?", [withdrawn])
        if withdrawn:
            self._run("DELETE FROM slots")
            self._run("DELETE FROM outbox")


@contextmanager
def open_ledger(path: str | os.PathLike[str]) -> Iterator[Ledger]:
    """Leaving the block makes its changes durable; an exception undoes them all."""
    try:
        # An absolute path is never one of SQLite's names for a database that is not kept.
        database = sqlite3.connect(Path(path).absolute(), timeout=30, isolation_level=None)
        with closing(database):
            database.execute("PRAGMA synchronous = EXTRA")
            database.execute("PRAGMA secure_delete = ON")
            database.execute("BEGIN IMMEDIATE")
            if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
                for statement in _TABLES:
                    database.execute(statement)
            if database.execute("PRAGMA user_version").fetchone()[0] != LEDGER_FORMAT:
                raise UserError(
                    f"{path} is not a ledger of this version. Check the path, or upgrade Hushbeat."
                )
            yield Ledger(database)
            database.execute("COMMIT")
    except sqlite3.Error as error:
        raise UserError(
            f"Cannot use the ledger {path}: {error}. Nothing is sent without it. Check the disk; "
            "if it is lost, start a new one with `since` at the next period."
        ) from None
