"""What a sender keeps across restarts, in a SQLite file beside the ledger.

It holds tokens, timers and what the gateway has announced, never a report or a reading. Losing it
costs the tokens in it, and no privacy.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import astuple, dataclass
from pathlib import Path

from hushbeat_core.errors import UserError
from hushbeat_device.sending.timers import Timer

STATE_FORMAT = 1
_TABLES = (
    "timers (kind TEXT, name TEXT, at REAL, drawn REAL, put_off INTEGER, PRIMARY KEY (kind, name))",
    "announced (issued_at INTEGER, needs_tokens INTEGER, plans TEXT)",
    "periods (name TEXT PRIMARY KEY, fingerprint TEXT, start INTEGER, length INTEGER, "
    "first_window INTEGER, last_window INTEGER, opens INTEGER, closes INTEGER, quota INTEGER, "
    "issuer TEXT, digest BLOB, key BLOB, sightings INTEGER, disputed INTEGER, fetched INTEGER)",
    "tokens (id INTEGER PRIMARY KEY, period TEXT, blinding BLOB, header TEXT, usable_at REAL, "
    "report TEXT UNIQUE)",
    "hand_overs (old BLOB PRIMARY KEY, at INTEGER, lock_file TEXT)",
    "proposals (old BLOB PRIMARY KEY, at INTEGER, digests TEXT)",
)


@dataclass(frozen=True)
class Announced:
    """Of the newest announcement that was accepted."""

    issued_at: int
    needs_tokens: bool
    plans: str  # their fingerprints, with spaces between


@dataclass(frozen=True)
class Period:
    """A period of a plan, and its token key."""

    name: str
    fingerprint: str
    start: int  # on the plan's clock
    length: int
    first_window: int  # as reports number them
    last_window: int
    opens: int  # Unix time, like `closes`
    closes: int
    quota: int
    issuer: str
    digest: bytes  # the lock's
    key: bytes
    sightings: int = 1  # announcements that agreed on it
    disputed: bool = False  # one did not, so nobody can tell which key is everyone's
    fetched: int = 0


class State:
    """The open file, inside one transaction. A report is known by its SHA-256 digest."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._run = connection.execute

    def timers(self, kind: str) -> dict[str, Timer]:
        query = "SELECT name, at, drawn, put_off FROM timers WHERE kind = ? ORDER BY at"
        return {name: Timer(*fields) for name, *fields in self._run(query, [kind])}

    def set_timer(self, kind: str, name: str, timer: Timer) -> None:
        self._run("REPLACE INTO timers VALUES (?, ?, ?, ?, ?)", [kind, name, *astuple(timer)])

    def drop_timer(self, kind: str, name: str) -> None:
        self._run("DELETE FROM timers WHERE kind = ? AND name = ?", [kind, name])

    @property
    def announced(self) -> Announced | None:
        row = self._run("SELECT * FROM announced").fetchone()
        return Announced(*row) if row else None

    def set_announced(self, announced: Announced) -> None:
        self._run("DELETE FROM announced")
        self._run("INSERT INTO announced VALUES (?, ?, ?)", astuple(announced))

    def periods(self) -> dict[str, Period]:
        return {row[0]: Period(*row) for row in self._run("SELECT * FROM periods ORDER BY opens")}

    def set_period(self, period: Period) -> None:
        row = astuple(period)
        self._run(f"REPLACE INTO periods VALUES ({', '.join('?' * len(row))})", row)
        if period.disputed:
            self._run("DELETE FROM tokens WHERE period = ?", [period.name])

    def drop_periods_closed_by(self, time: int) -> None:
        self._run("DELETE FROM periods WHERE closes <= ?", [time])
        self._run("DELETE FROM tokens WHERE period NOT IN (SELECT name FROM periods)")

    def blindings(self, period: str) -> list[bytes]:
        """Those of the requests that have had no answer yet."""
        query = "SELECT blinding FROM tokens WHERE period = ? AND header IS NULL ORDER BY id"
        return [blinding for (blinding,) in self._run(query, [period])]

    def add_blinding(self, period: str, blinding: bytes) -> None:
        self._run("INSERT INTO tokens (period, blinding) VALUES (?, ?)", [period, blinding])

    def finish_token(self, period: str, blinding: bytes, header: str, usable_at: float) -> None:
        """The blinding goes, since it ties the token to the account."""
        query = "UPDATE tokens SET blinding = NULL, header = ?, usable_at = ? WHERE blinding = ?"
        if self._run(query, [header, usable_at, blinding]).rowcount:
            self._run("UPDATE periods SET fetched = fetched + 1 WHERE name = ?", [period])

    def token_for(self, report: str, fingerprint: str, window: int, now: float) -> str | None:
        """The header of the report's token. A free one, if it takes any, is its own for good."""
        bound = "SELECT header FROM tokens WHERE report = ?"
        if not self._run(bound, [report]).fetchone():
            self._run(
                "UPDATE tokens SET report = ? WHERE id = (SELECT id FROM tokens JOIN periods "
                "ON period = name WHERE fingerprint = ? AND ? BETWEEN first_window AND last_window "
                "AND report IS NULL AND usable_at <= ? ORDER BY usable_at LIMIT 1)",
                [report, fingerprint, window, now],
            )
        row = self._run(bound, [report]).fetchone()
        return row[0] if row else None

    def drop_token_of(self, report: str) -> None:
        self._run("DELETE FROM tokens WHERE report = ?", [report])

    def hand_overs(self) -> dict[bytes, tuple[int, str | None]]:
        """By the digest of the lock that ends: when, and its successor's text if it has one."""
        return {old: (at, text) for old, at, text in self._run("SELECT * FROM hand_overs")}

    def set_hand_over(self, old: bytes, at: int, lock_file: str | None) -> None:
        self._run("REPLACE INTO hand_overs VALUES (?, ?, ?)", [old, at, lock_file])

    def proposal(self, old: bytes) -> tuple[int | None, str] | None:
        """What the last announcement said of this plan's end: when, and what may follow."""
        row = self._run("SELECT at, digests FROM proposals WHERE old = ?", [old]).fetchone()
        return (row[0], row[1]) if row else None

    def set_proposal(self, old: bytes, at: int | None, digests: str) -> None:
        self._run("REPLACE INTO proposals VALUES (?, ?, ?)", [old, at, digests])

    def drop_proposal(self, old: bytes) -> None:
        self._run("DELETE FROM proposals WHERE old = ?", [old])

    def erase(self) -> None:
        """All but what the gateway tells everyone of its plans."""
        for table in ("tokens", "periods", "timers"):
            self._run(f"DELETE FROM {table} WHERE true")


class StateFile:
    def __init__(self, path: Path) -> None:
        self._path = path

    @contextmanager
    def open(self) -> Iterator[State]:
        """Leaving the block makes its changes durable; an exception undoes them all."""
        try:
            if not self._path.exists():
                self._path.touch(0o600)
            with closing(sqlite3.connect(self._path, timeout=30, isolation_level=None)) as database:
                database.execute("PRAGMA synchronous = EXTRA")
                database.execute("PRAGMA secure_delete = ON")
                database.execute("BEGIN IMMEDIATE")
                self._prepare(database)
                yield State(database)
                database.execute("COMMIT")
        except (sqlite3.Error, OSError) as error:
            raise UserError(
                f"Cannot use the sender's file {self._path}: {error}. Check its folder and the "
                "disk. If it is damaged, remove it, which loses only its tokens."
            ) from None

    def _prepare(self, database: sqlite3.Connection) -> None:
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version > STATE_FORMAT:
            raise UserError(f"The sender's file {self._path} has a newer format. Upgrade Hushbeat.")
        if version == 0:
            for table in _TABLES:
                database.execute(f"CREATE TABLE {table}")
            database.execute(f"PRAGMA user_version = {STATE_FORMAT}")
