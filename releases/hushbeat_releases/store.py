"""The write-once store of noisy nodes."""

import os
import secrets
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import numpy as np
from sqlalchemy import Connection, Table, func, insert, inspect, select, update

from hushbeat_core.arrays import Ints
from hushbeat_core.errors import UserError
from hushbeat_core.times import format_time
from hushbeat_privacy.deadlines import SeriesKey, first_period, release_series
from hushbeat_privacy.spend import Spend
from hushbeat_releases.database import Database
from hushbeat_releases.progress import Gap, Progress
from hushbeat_releases.tables import FORMAT_1, LAYOUTS
from hushbeat_schemas.locks import Lock

Address = str | os.PathLike[str]
_BYTES_A_FETCH = 2_000_000
_NODES_A_FETCH = 5_000
_WRITERS: "weakref.WeakValueDictionary[str, Store]" = weakref.WeakValueDictionary()


@dataclass(frozen=True)
class Level:
    """Noisy nodes of one level, a row each."""

    level: int
    span_starts: Ints
    sums: Ints = field(repr=False)


class StoreChangedError(UserError):
    """What lies at a store's address is no longer the store, or the format, that was opened."""


class LostNodesError(UserError):
    """A store lacks nodes that it once held."""

    def __init__(self, address: str, since: int) -> None:
        super().__init__(
            f"The store {address} has lost nodes from {format_time(since)} on. If it was restored "
            "from a backup, see the runbook before you run again."
        )


class Store:
    """One deployment's releases. Opening never creates a store: `Store.create` does.

    A reader takes the store in the format that it has. A writer migrates it first.
    """

    def __init__(self, address: Address, *, writable: bool = False) -> None:
        self._database = Database(address, writable=writable)
        self.address = self._database.address
        if writable:
            _migrate(self._database)
        self._load()
        if writable:
            _WRITERS[self.address] = self

    def _load(self) -> None:
        self._format = _format_of(self._database)
        self._tables = LAYOUTS[self._format]
        row = self._database.read(lambda sql: sql.execute(select(self._tables.deployment)).one())
        self.store_id: str = row.store_id
        self.lock = Lock(row.lock_file, f"The lock in the store {self.address}")

    def reopened(self) -> Self:
        """Whatever store lies at this address now. It is closed together with this one."""
        fresh = object.__new__(type(self))
        fresh._database, fresh.address = self._database, self.address
        fresh._load()
        return fresh

    @staticmethod
    def exists(address: Address) -> bool:
        return _holds_store(Database(address, writable=False))

    @staticmethod
    def migrate(address: Address) -> None:
        """Bring a store up to date. A user who may only read it passes, if nothing is waiting."""
        file = Database(address, writable=False).file
        _migrate(Database(address, writable=file is None or file.is_writable()))

    @classmethod
    def create(cls, address: Address, lock: Lock, inherited: Spend | None = None) -> Self:
        from hushbeat_releases.migrating import create_tables

        inherited = inherited or Spend()
        first_row = {
            "store_id": secrets.token_hex(16),
            "lock_file": lock.text,
            "inherited_local_epsilon": inherited.local_epsilon,
            "inherited_rho": inherited.rho,
        }
        create_tables(Database(address, writable=True), first_row)
        return cls(address, writable=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._database.engine.dispose()

    def __reduce__(self) -> tuple[Any, ...]:
        """Only the address travels to Beam's workers. They find a password in PGPASSWORD."""
        return _writer_at, (self.address,)

    def require(self, lock: Lock) -> None:
        if lock.plan == self.lock.plan and lock.holds_shares != self.lock.holds_shares:
            kinds = ("releases", "an aggregator's shares")
            flag = "with" if lock.holds_shares else "without"
            raise UserError(
                f"The store {self.address} is for {kinds[self.lock.holds_shares]}, not for "
                f"{kinds[lock.holds_shares]}. Give another, made by `hushbeat init` {flag} "
                "--shares."
            )
        if lock.fingerprint != self.lock.fingerprint:
            raise UserError(
                f"The store {self.address} was made for another plan ({self.lock.plan.name}, "
                f"fingerprint {self.lock.fingerprint}; this one is {lock.fingerprint}). Give that "
                "plan, or create a store for this one with `hushbeat init`."
            )

    def progress(self) -> Progress:
        return self._database.read(self._progress)

    def _check_unchanged(self, connection: Connection, *, exclusive: bool = False) -> None:
        query = select(FORMAT_1.deployment.c.format, FORMAT_1.deployment.c.store_id)
        row = connection.execute(query.with_for_update() if exclusive else query).one()
        if (row.format, row.store_id) != (self._format, self.store_id):
            what = "migrated" if row.store_id == self.store_id else "replaced"
            raise StoreChangedError(
                f"The store {self.address} was {what} while in use. Start again."
            )

    def _progress(self, connection: Connection, *, exclusive: bool = False) -> Progress:
        self._check_unchanged(connection, exclusive=exclusive)
        deployment, progress, gaps = (
            self._tables.deployment,
            self._tables.progress,
            self._tables.gaps,
        )
        columns = (column for column in deployment.c if column.name != "lock_file")
        row = connection.execute(select(*columns)).one()
        return Progress(
            lock=self.lock,
            since=row.since,
            retired_at=row.stop,
            successor_id=row.successor_id,
            log_id=row.log_id,
            inherited=Spend.of_totals(row.inherited_local_epsilon, row.inherited_rho),
            next_span={
                (q, revision): span for q, revision, span in connection.execute(select(progress))
            },
            gaps=tuple(
                Gap((gap.question, gap.revision), gap.start, gap.stop, gap.reason)
                for gap in connection.execute(select(gaps).order_by(gaps.c.start))
            ),
        )

    def begin(self, since: int) -> None:
        """Set the first period to release, unless it is already set. None is before the origin."""
        since = first_period(self.lock.plan.time, since)
        with self._database.transaction(write=True) as connection:
            if self._progress(connection, exclusive=True).since is None:
                connection.execute(update(self._tables.deployment).values(since=since))
                rows = [
                    {"question": q, "revision": revision}
                    for q, revision in release_series(self.lock)
                ]
                connection.execute(insert(self._tables.progress).values(next_span=since), rows)

    def bind_log(self, log_id: str) -> None:
        """Tie the store to a log. A period's nodes must all come from the same reports."""
        with self._database.transaction(write=True) as connection:
            now = self._progress(connection, exclusive=True)
            if now.log_id not in (None, log_id) and set(now.next_span.values()) - {now.resume_from}:
                raise UserError(
                    f"The store {self.address} has half released the period from "
                    f"{format_time(now.resume_from)} out of another log. Finish it with that log, "
                    "or give it up with `--accept-gap`."
                )
            connection.execute(update(self._tables.deployment).values(log_id=log_id))

    def write(self, series: SeriesKey, start: int, stop: int, levels: Sequence[Level]) -> int:
        """Durably store all the nodes due with the spans [start, stop), or none of them.

        Nodes that are already there win, and those offered for them are dropped unseen. So are
        nodes past the store's end. Returns the series' position afterwards.
        """
        question, revision = series
        with self._database.transaction(write=True) as connection:
            now = self._progress(connection, exclusive=True)
            first, end = now.next_span[series], now.stop
            stop = stop if end is None else min(stop, end)
            if stop <= first:
                return first
            if first < start:
                raise LostNodesError(self.address, first)
            rows = [
                {"level": level.level, "span_start": span, "sums": sums.astype("<i8").tobytes()}
                for level in levels
                for span, sums in zip(level.span_starts.tolist(), level.sums, strict=True)
                if first <= span < stop
            ]
            connection.execute(
                insert(self._tables.nodes).values(question=question, revision=revision), rows
            )
            _advance(connection, self._tables.progress, series, stop)
        return stop

    def skip(self, until: int, reason: str, only: SeriesKey | None = None) -> None:
        """Give up every unwritten node before the period boundary at or after `until`.

        With `only`, the other series go on.
        """
        until = self.lock.plan.time.ceil(until, self.lock.plan.time.period)
        with self._database.transaction(write=True) as connection:
            now = self._progress(connection, exclusive=True)
            until = min(until, now.stop or until)
            for (question, revision), start in now.next_span.items():
                if start < until and only in (None, (question, revision)):
                    gap = {
                        "question": question,
                        "revision": revision,
                        "start": start,
                        "stop": until,
                    }
                    connection.execute(insert(self._tables.gaps).values(**gap, reason=reason))
                    _advance(connection, self._tables.progress, (question, revision), until)

    def retire(self, at: int, successor_id: str) -> None:
        """End the releases at a period boundary, in favour of exactly one successor."""
        with self._database.transaction(write=True) as connection:
            now = self._progress(connection, exclusive=True)
            if connection.scalar(select(self._tables.deployment.c.successor_id)) != successor_id:
                now.check_can_retire(at)
                connection.execute(
                    update(self._tables.deployment).values(stop=at, successor_id=successor_id)
                )

    def nodes(self, series: SeriesKey, level: int, start: int, stop: int) -> Level:
        """The stored nodes that were due with the spans [start, stop)."""
        cohorts = len(self.lock.plan.cohorts)
        width = cohorts * self.lock.questions[series[0]].aggregator.width
        parts = list(self.scan(series, level, start, stop, [range(cohorts)]))
        return Level(
            level,
            np.concatenate([np.zeros(0, np.int64), *(part.span_starts for part in parts)]),
            np.concatenate([np.zeros((0, width), np.int64), *(part.sums for part in parts)]),
        )

    def scan(
        self, series: SeriesKey, level: int, start: int, stop: int, cohorts: Sequence[range]
    ) -> Iterator[Level]:
        """The nodes due with the spans [start, stop), in batches, for these runs of cohorts."""
        nodes, size = self._tables.nodes, 8 * self.lock.questions[series[0]].aggregator.width
        slices = [func.substr(nodes.c.sums, r.start * size + 1, len(r) * size) for r in cohorts]
        row_bytes = size * sum(map(len, cohorts))
        limit = min(max(1, _BYTES_A_FETCH // row_bytes), _NODES_A_FETCH)
        query = (
            select(nodes.c.span_start, *slices)
            .where(nodes.c.question == series[0], nodes.c.revision == series[1])
            .where(nodes.c.level == level, nodes.c.span_start < stop)
            .order_by(nodes.c.span_start)
            .limit(limit)
        )

        def fetch(first: int, connection: Connection) -> Sequence[Sequence[Any]]:
            self._check_unchanged(connection)
            return connection.execute(query.where(nodes.c.span_start >= first)).all()

        while True:
            rows = self._database.read(partial(fetch, start))
            if rows:
                sums = np.frombuffer(b"".join(part for row in rows for part in row[1:]), "<i8")
                spans = np.array([row[0] for row in rows], np.int64)
                yield Level(level, spans, sums.reshape(len(rows), row_bytes // 8))
            if len(rows) < limit:
                return
            start = rows[-1][0] + 1


def _advance(connection: Connection, progress: Table, series: SeriesKey, until: int) -> None:
    mine = (progress.c.question == series[0]) & (progress.c.revision == series[1])
    connection.execute(update(progress).where(mine).values(next_span=until))


def _holds_store(database: Database) -> bool:
    if database.file is not None and not database.file.path.is_file():
        return False
    return database.read(lambda sql: inspect(sql).has_table(FORMAT_1.deployment.name))


def _format_of(database: Database) -> int:
    if not _holds_store(database):
        raise UserError(
            f"There is no store at {database.address}. "
            "Check the address, or create one with `hushbeat init PLAN --store STORE`."
        )
    found = database.read(lambda sql: sql.scalar(select(FORMAT_1.deployment.c.format)))
    if found is None or found not in LAYOUTS:
        raise UserError(f"The store {database.address} has a newer format. Upgrade Hushbeat.")
    return int(found)


def _migrate(database: Database) -> None:
    from hushbeat_releases.migrating import migrate  # readers are spared Alembic's start-up

    _format_of(database)
    migrate(database)


def _writer_at(address: str) -> Store:
    return _WRITERS.get(address) or Store(address, writable=True)
