"""The helper's memory of what it has verified, in two more tables of its share store.

It keeps a digest of what the leader asked of each report, until the report's last deadline.
Verification is deterministic, so that is enough to repeat a verdict and refuse other requests.
"""

import numpy as np
from sqlalchemy import (
    BigInteger,
    Column,
    Connection,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    delete,
    insert,
    inspect,
    select,
    update,
)

from hushbeat_core.arrays import Bytes, Ints
from hushbeat_core.errors import UserError
from hushbeat_privacy.secure.layout import each_row
from hushbeat_privacy.secure.verification import Verdict
from hushbeat_releases.database import Database
from hushbeat_releases.store import Address
from hushbeat_schemas.v2.helper import Mark

_FORMAT = 1
_metadata = MetaData()
_clock = Table(
    "verification",
    _metadata,
    Column("format", Integer, primary_key=True, autoincrement=False),
    Column("clock_ms", BigInteger, nullable=False),
    Column("sealed_until", BigInteger),
)
_verified = Table(
    "verified",
    _metadata,
    # The last deadline and then the identity, so that one range of keys expires at a time.
    Column("report", LargeBinary, primary_key=True),
    Column("request", LargeBinary, nullable=False),
    sqlite_with_rowid=False,
)


def create_tables(address: Address) -> None:
    """Calling it again changes nothing."""
    with Database(address, writable=True).transaction(write=True) as connection:
        if not inspect(connection).has_table(_clock.name):
            _metadata.create_all(connection)
            connection.execute(insert(_clock).values(format=_FORMAT, clock_ms=0))


class VerdictBook:
    def __init__(self, address: Address) -> None:
        self._database = database = Database(address, writable=True)
        if not database.read(lambda sql: inspect(sql).has_table(_clock.name)):
            raise UserError(
                f"{database.address} is unfinished. Run `hushbeat init --shares` again."
            )
        if database.read(lambda sql: sql.scalar(select(_clock.c.format))) != _FORMAT:
            raise UserError(f"The store {database.address} has a newer format. Upgrade Hushbeat.")

    def close(self) -> None:
        self._database.engine.dispose()

    def mark(self) -> Mark:
        return self._database.read(_mark)

    def admit(self, deadlines: Ints, identities: Bytes, requests: Bytes) -> Bytes:
        """Durably note the first request for each report, and say which requests are that one.

        A report is too late once the clock has passed its last deadline, since it is forgotten.
        """
        keys = each_row(np.hstack([_key_of(deadlines), identities]))
        asked = each_row(requests)
        with self._database.transaction(write=True) as connection:
            late = 1000 * deadlines <= _mark(connection, exclusive=True).clock_ms
            rows = np.flatnonzero(~late).tolist()
            query = select(_verified).where(_verified.c.report.in_([keys[row] for row in rows]))
            known: dict[bytes, bytes] = dict(connection.execute(query).tuples().all())
            new = {keys[row]: asked[row] for row in reversed(rows) if keys[row] not in known}
            if new:
                values = [{"report": key, "request": new[key]} for key in sorted(new)]
                connection.execute(insert(_verified), values)
        first = known | new
        same = [first.get(key) == request for key, request in zip(keys, asked, strict=True)]
        verdicts = np.where(same, Verdict.ACCEPTED, Verdict.CONFLICTING)
        return np.where(late, Verdict.TOO_LATE, verdicts).astype(np.uint8)

    def advance(self, mark: Mark) -> None:
        """Move the clock on, and forget the reports whose last deadlines it has passed."""
        with self._database.transaction(write=True) as connection:
            if mark.clock_ms > _mark(connection, exclusive=True).clock_ms:
                connection.execute(update(_clock).values(**mark.model_dump()))
                first_kept = _key_of(np.array([mark.clock_ms // 1000 + 1])).tobytes()
                connection.execute(delete(_verified).where(_verified.c.report < first_kept))


def _mark(connection: Connection, *, exclusive: bool = False) -> Mark:
    query = select(_clock.c.clock_ms, _clock.c.sealed_until)
    row = connection.execute(query.with_for_update() if exclusive else query).one()
    return Mark(clock_ms=row.clock_ms, sealed_until=row.sealed_until)


def _key_of(deadlines: Ints) -> Bytes:
    return deadlines.astype(">u8").view(np.uint8).reshape(-1, 8)[:, 3:]
