"""A device's durable record of what it has spent and what it still has to send.

It holds schedules and perturbed or sealed reports, never a reading. Every change is one SQLite
transaction, so two processes on one ledger cannot both spend a period.
"""

import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from fractions import Fraction

from hushbeat_core.errors import UserError
from hushbeat_core.times import DAY
from hushbeat_device.caps import Cost
from hushbeat_device.zones import Stretch
from hushbeat_schemas.locks import Lock

_UTC_PERIODS = -1  # periods in UTC never overlap, so they claim readings as one
_WITHDRAWN_PERIODS = -2  # stands for all the local periods before a withdrawal


@dataclass(frozen=True)
class Account:
    spent_until: int | None  # the last paid period's end, on its plan's clock; it only advances
    epsilon: Fraction  # local
    rho: Fraction  # what the releases of its reports have cost, under either trust model
    withdrawn: bool
    identity: str  # random; it tells this ledger from another, and never leaves the device
    changes: int  # transactions that wrote; it tells this ledger from an older copy
    clock_reached: int  # the start of the latest period that the clock has been in, in Unix time
    withdrawals: int

    @property
    def consent(self) -> str:
        """Changes with each withdrawal, so that nothing measured before one is used after it."""
        return f"{self.identity}-{self.withdrawals}"


@dataclass(frozen=True)
class Slot:
    """A report that is paid for and not yet made. Its span is on its plan's clock."""

    fingerprint: str
    cohort: int
    question: int
    span_start: int
    span_end: int


class Ledger:
    """The open ledger, inside one transaction."""

    def __init__(self, connection: sqlite3.Connection, locks: dict[str, Lock]) -> None:
        self._run = connection.execute
        self._locks = locks  # those already parsed, by fingerprint

    @property
    def account(self) -> Account:
        row = self._run("SELECT * FROM account").fetchone()
        if row is None:
            raise sqlite3.DatabaseError("its account is missing")
        spent_until, epsilon, withdrawn, *rest, rho = row
        return Account(spent_until, Fraction(epsilon), Fraction(rho), bool(withdrawn), *rest)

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

    def pay(
        self, lock: Lock, cost: Cost, period_start: int, date: int, slots: Iterable[Slot]
    ) -> None:
        time, account = lock.plan.time, self.account
        totals = account.epsilon + Fraction(cost.epsilon), account.rho + Fraction(cost.rho)
        self._run("UPDATE account SET epsilon = ?, rho = ?", [*map(str, totals)])
        self.advance(period_start + time.period)
        self._run("DELETE FROM payments WHERE date <= ?", [date - DAY])
        payment = [date, cost.epsilon, time.clock == "local", cost.rho]
        self._run("INSERT INTO payments VALUES (?, ?, ?, ?)", payment)
        self._run("INSERT OR IGNORE INTO plans VALUES (?, ?)", [lock.fingerprint, lock.text])
        for slot in slots:
            deadline = slot.span_end + time.delays[-1]
            self._run(
                "INSERT INTO slots VALUES (NULL, ?, ?, ?, ?, ?, ?)", [*astuple(slot), deadline]
            )

    def paid_by_local_clock(self) -> bool:
        """Whether the last day's payments include one for a local period."""
        return self._run("SELECT 1 FROM payments WHERE local").fetchone() is not None

    def next_date(self, room: Cost) -> int:
        """The earliest date for a payment, such that the 24 hours before it cost at most `room`."""
        rows = self._run(
            "SELECT coalesce(max(date + :day * (epsilon > :epsilon OR rho > :rho)), 0) FROM "
            "(SELECT date, sum(epsilon) OVER since_then AS epsilon, sum(rho) OVER since_then AS rho"
            " FROM payments WINDOW since_then AS (ORDER BY date DESC))",
            {"day": DAY, "epsilon": room.epsilon, "rho": room.rho},
        )
        return int(rows.fetchone()[0])

    def due(self, fingerprint: str, shown: int, offset: int, wait: int) -> dict[int, Slot]:
        """A plan's slots to fill, by number, when its clock is `offset` ahead and shows `shown`.

        A slot skips the wait if that would miss its deadline.
        """
        rows = self._run(
            "SELECT id, fingerprint, cohort, question, span_start, span_end FROM slots "
            "WHERE fingerprint = :plan AND span_end <= :shown "
            "AND (span_end + :wait <= :shown OR span_end + :wait - :offset >= deadline) "
            "ORDER BY span_end, id",
            {"plan": fingerprint, "shown": shown, "offset": offset, "wait": wait},
        )
        return {number: Slot(*fields) for number, *fields in rows}

    def unfinished(self) -> dict[str, int]:
        """By fingerprint, the start of the first span that each plan has still to report."""
        query = "SELECT fingerprint, min(span_start) FROM slots GROUP BY fingerprint ORDER BY 2"
        return dict(self._run(query))

    def claim(self, lock: Lock, slot: Slot, stretches: Sequence[Stretch]) -> list[Stretch]:
        """Claim these stretches' readings for the slot's period, and return those that it gets.

        No other period has read them, or will, whatever the device is later told about its zones.
        """
        time = lock.plan.time
        period = time.period_start(slot.span_start) if time.clock == "local" else _UTC_PERIODS
        free = list(stretches)
        for since, until in self._run(
            "SELECT since, until FROM claims WHERE period != ?", [period]
        ):
            parts = [Stretch(start, min(end, since), offset) for start, end, offset in free]
            parts += [Stretch(max(start, until), end, offset) for start, end, offset in free]
            free = [part for part in parts if part.start < part.end]
        for start, end, offset in free:
            self._run(
                "INSERT INTO claims VALUES (?, ?, ?, ?) ON CONFLICT (period, utc_offset) DO UPDATE "
                "SET since = min(since, excluded.since), until = max(until, excluded.until)",
                [period, offset, start, end],
            )
        return free

    def drop_old_claims(self) -> None:
        """Drop those that no period still to come can reach, in any zone."""
        first = min([self.account.spent_until or 0, *self.unfinished().values()])
        self._run("DELETE FROM claims WHERE until < ?", [first - DAY])

    def offsets(self) -> list[Stretch]:
        return [Stretch(*row) for row in self._run("SELECT * FROM offsets ORDER BY since")]

    def set_offsets(self, stretches: Sequence[Stretch]) -> None:
        if stretches != self.offsets():
            self._run("DELETE FROM offsets")
            for stretch in stretches:
                self._run("INSERT INTO offsets VALUES (?, ?, ?)", stretch)

    def lock(self, fingerprint: str) -> Lock:
        if fingerprint not in self._locks:
            row = self._run("SELECT lock_file FROM plans WHERE fingerprint = ?", [fingerprint])
            self._locks[fingerprint] = Lock(row.fetchone()[0], "The lock in the ledger")
        return self._locks[fingerprint]

    def refuse_twin(self, lock: Lock) -> None:
        """Two locks could be made with one fingerprint, to report at the cheaper one's cost."""
        query = "SELECT lock_file FROM plans WHERE fingerprint = ? AND lock_file != ?"
        for (text,) in self._run(query, [lock.fingerprint, lock.text]):
            if Lock(text, "The lock in the ledger").digest != lock.digest:
                raise UserError(
                    "The ledger has paid under another lock with this one's fingerprint, which "
                    "does not happen by chance. Refuse the plan."
                )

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
            self._run("UPDATE account SET withdrawals = withdrawals + 1")
            self._run("DELETE FROM offsets")
            self._run("DELETE FROM slots")
            self._run("DELETE FROM outbox")
            self._merge_local_claims()

    def _merge_local_claims(self) -> None:
        """Erase their zones and journeys. What they claimed stays claimed, in case of a rejoin."""
        local = "FROM claims WHERE period != ?"
        (until,) = self._run(f"SELECT max(until) {local}", [_UTC_PERIODS]).fetchone()
        self._run(f"DELETE {local}", [_UTC_PERIODS])
        if until is not None:
            self._run("INSERT INTO claims VALUES (?, 0, 0, ?)", [_WITHDRAWN_PERIODS, until])
