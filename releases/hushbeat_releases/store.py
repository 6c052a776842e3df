"""The write-once store of noisy nodes."""

import os
import secrets
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from sqlalchemy import Connection, func, insert, inspect, select, update

from hushbeat_privacy.arrays import Ints
from hushbeat_privacy.deadlines import StreamKey, streams
from hushbeat_privacy.errors import UserError
from hushbeat_privacy.guarantee import Spend
from hushbeat_privacy.lock import Lock
from hushbeat_privacy.times import format_time
from hushbeat_releases.database import Database
from hushbeat_releases.progress import Gap, Progress
from hushbeat_releases.tables import (
    STORE_FORMAT,
    WRITE_ONCE,
    deployment,
    gaps,
    metadata,
    nodes,
    progress,
)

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


class Store:
    """One deployment's releases. Opening never creates a store: `Store.create` does."""

    def __init__(self, address: Address, *, writable: bool = False) -> None:
        self._database = Database(address, writable=writable)
        self.address = self._database.address
        if not _holds_store(self._database):
            raise UserError(
                f"There is no store at {self.address}. "
                "Check the address, or create one with `hushbeat init PLAN --store STORE`."
            )
        with self._database.transaction() as connection:
            if connection.scalar(select(deployment.c.format)) != STORE_FORMAT:
                raise UserError(f"The store {self.address} has a newer format. Upgrade Hushbeat.")
            row = connection.execute(select(deployment)).one()
        self.store_id: str = row.store_id
        self.lock = Lock(row.lock_file, f"The lock in the store {self.address}")
        # How far this process has written, which shows up a failover to a server that is behind.
        self._written: dict[StreamKey, int] = {}
        if writable:
            _WRITERS[self.address] = self

    @staticmethod
    def exists(address: Address) -> bool:
        return _holds_store(Database(address, writable=False))

    @classmethod
    def create(cls, address: Address, lock: Lock, inherited: Spend | None = None) -> Self:
        database, inherited = Database(address, writable=True), inherited or Spend()
        if database.path is not None:
            try:
                database.path.parent.mkdir(parents=True, exist_ok=True)
                database.path.touch()
            except OSError as error:
                raise UserError(
                    f"Cannot create {database.path}: {error.strerror}. Choose another place."
                ) from None
        with database.transaction(write=True) as connection:
            if set(inspect(connection).get_table_names()) & set(metadata.tables):
                raise UserError(f"{database.address} is in use. Give a new file or database.")
            metadata.create_all(connection)
            for statement in WRITE_ONCE[connection.dialect.name]:
                connection.exec_driver_sql(statement)
            connection.execute(
                insert(deployment).values(
                    format=STORE_FORMAT,
                    store_id=secrets.token_hex(16),
                    lock_file=lock.text,
                    inherited_local_epsilon=inherited.local_epsilon,
                    inherited_rho=inherited.rho,
                )
            )
        if database.path is not None:
            with database.engine.connect() as connection:
                # With a write-ahead log, readers never hold up the job.
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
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
        if lock.fingerprint != self.lock.fingerprint:
            raise UserError(
                f"The store {self.address} was made for another plan ({self.lock.plan.name}, "
                f"fingerprint {self.lock.fingerprint}; this one is {lock.fingerprint}). Give that "
                "plan, or create a store for this one with `hushbeat init`."
            )

    def progress(self) -> Progress:
        with self._database.transaction() as connection:
            return self._progress(connection)

    def _progress(self, connection: Connection, *, exclusive: bool = False) -> Progress:
        query = select(*(column for column in deployment.c if column.name != "lock_file"))
        row = connection.execute(query.with_for_update() if exclusive else query).one()
        if row.store_id != self.store_id:
            raise UserError(f"The store {self.address} was replaced while in use. Start again.")
        return Progress(
            lock=self.lock,
            since=row.since,
            retired_at=row.stop,
            log_id=row.log_id,
            inherited=Spend(row.inherited_local_epsilon, row.inherited_rho),
            next_span={(q, tier): span for q, tier, span in connection.execute(select(progress))},
            gaps=tuple(
                Gap((gap.question, gap.tier), gap.start, gap.stop, gap.reason)
                for gap in connection.execute(select(gaps).order_by(gaps.c.start))
            ),
        )

    def begin(self, since: int) -> None:
        """Fix the first period to release. The first value wins."""
        since = self.lock.plan.time.period_start(since)
        with self._database.transaction(write=True) as connection:
            if self._progress(connection, exclusive=True).since is None:
                connection.execute(update(deployment).values(since=since))
                rows = [{"question": q, "tier": tier} for q, tier in streams(self.lock)]
                connection.execute(insert(progress).values(next_span=since), rows)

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
            connection.execute(update(deployment).values(log_id=log_id))

    def write(self, stream: StreamKey, start: int, stop: int, levels: Sequence[Level]) -> None:
        """Durably store all the nodes due with the spans [start, stop), or none of them.

        Nodes that are already there win, and those offered for them are dropped unseen. So are
        nodes past the store's end.
        """
        question, tier = stream
        with self._database.transaction(write=True) as connection:
            now = self._progress(connection, exclusive=True)
            first, end = now.next_span[stream], now.stop
            stop = stop if end is None else min(stop, end)
            if stop <= first:
                return
            if first < max(start, self._written.get(stream, start)):
                raise UserError(
                    f"The store {self.address} has lost nodes from {format_time(first)} on. If it "
                    "was restored from a backup, see the runbook before you run again."
                )
            rows = [
                {"level": level.level, "span_start": span, "sums": sums.astype("<i8").tobytes()}
                for level in levels
                for span, sums in zip(level.span_starts.tolist(), level.sums, strict=True)
                if first <= span < stop
            ]
            connection.execute(insert(nodes).values(question=question, tier=tier), rows)
            _advance(connection, stream, stop)
        self._written[stream] = stop

    def skip(self, until: int, reason: str) -> None:
        """Give up every unwritten node before the period boundary at or after `until`."""
        until += -until % self.lock.plan.time.period
        with self._database.transaction(write=True) as connection:
            now = self._progress(connection, exclusive=True)
            until = min(until, now.stop or until)
            for (question, tier), start in now.next_span.items():
                if start < until:
                    gap = {"question": question, "tier": tier, "start": start, "stop": until}
                    connection.execute(insert(gaps).values(**gap, reason=reason))
                    _advance(connection, (question, tier), until)

    def retire(self, at: int, successor_id: str) -> None:
        """End the releases at a period boundary, in favour of exactly one successor."""
        with self._database.transaction(write=True) as connection:
            now = self._progress(connection, exclusive=True)
            if connection.scalar(select(deployment.c.successor_id)) != successor_id:
                now.check_can_retire(at)
                connection.execute(update(deployment).values(stop=at, successor_id=successor_id))

    def nodes(self, stream: StreamKey, level: int, start: int, stop: int) -> Level:
        """The stored nodes that were due with the spans [start, stop)."""
        cohorts = len(self.lock.plan.cohorts)
        width = cohorts * self.lock.questions[stream[0]].width
        parts = list(self.scan(stream, level, start, stop, [range(cohorts)]))
        return Level(
            level,
            np.concatenate([np.zeros(0, np.int64), *(part.span_starts for part in parts)]),
            np.concatenate([np.zeros((0, width), np.int64), *(part.sums for part in parts)]),
        )

    def scan(
        self, stream: StreamKey, level: int, start: int, stop: int, cohorts: Sequence[range]
    ) -> Iterator[Level]:
        """Those nodes in order, a bounded number at once, cut down to some runs of cohorts."""
        size = 8 * self.lock.questions[stream[0]].width
        slices = [func.substr(nodes.c.sums, r.start * size + 1, len(r) * size) for r in cohorts]
        row_bytes = size * sum(map(len, cohorts))
        limit = min(max(1, _BYTES_A_FETCH // row_bytes), _NODES_A_FETCH)
        query = (
            select(nodes.c.span_start, *slices)
            .where(nodes.c.question == stream[0], nodes.c.tier == stream[1])
            .where(nodes.c.level == level, nodes.c.span_start < stop)
            .order_by(nodes.c.span_start)
            .limit(limit)
        )
        while True:
            with self._database.transaction() as connection:
                rows = connection.execute(query.where(nodes.c.span_start >= start)).all()
            if rows:
                sums = np.frombuffer(b"".join(part for row in rows for part in row[1:]), "<i8")
                spans = np.array([row[0] for row in rows], np.int64)
                yield Level(level, spans, sums.reshape(len(rows), row_bytes // 8))
            if len(rows) < limit:
                return
            start = rows[-1][0] + 1


def _advance(connection: Connection, stream: StreamKey, until: int) -> None:
    mine = (progress.c.question == stream[0]) & (progress.c.tier == stream[1])
    connection.execute(update(progress).where(mine).values(next_span=until))


def _holds_store(database: Database) -> bool:
    if database.path is not None and not database.path.is_file():
        return False
    with database.transaction() as connection:
        return inspect(connection).has_table(deployment.name)


def _writer_at(address: str) -> Store:
    return _WRITERS.get(address) or Store(address, writable=True)
