"""The issuer's store: each period's private key, and what each account has asked for in it.

An account is a keyed hash, under a secret that belongs to one period and is erased with its key.
Its row holds a sorted set of requests' hashes, and so no time or order.
"""

import hmac
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from sqlalchemy import (
    BigInteger,
    Column,
    Connection,
    LargeBinary,
    MetaData,
    Table,
    Text,
    bindparam,
    delete,
    select,
    update,
)

from hushbeat_core.errors import UserError
from hushbeat_releases.store import Address
from hushbeat_services.edge.stores import (
    expiry_prefix,
    insert_new,
    open_store,
    owner_table,
    prune,
)
from hushbeat_services.issuer.signing import generate_key

_HASH_BYTES = 16

_metadata = MetaData()
_owner = owner_table("issuer", _metadata, Column("name", Text, nullable=False))
_keys = Table(
    "signing_keys",
    _metadata,
    Column("plan", LargeBinary, primary_key=True),  # the lock's whole digest
    Column("period", BigInteger, primary_key=True, autoincrement=False),
    Column("expires", BigInteger, nullable=False),
    Column("private_key", LargeBinary, nullable=False),
    Column("secret", LargeBinary, nullable=False),
)
_quotas = Table(
    "quotas",
    _metadata,
    Column("account", LargeBinary, primary_key=True),
    Column("requests", LargeBinary, nullable=False),
    sqlite_with_rowid=False,
)


class Claim(NamedTuple):
    """One request's call on its account's quota."""

    account: bytes
    request: bytes
    quota: int


class PrivateKeyRow(NamedTuple):
    plan: bytes
    period: int
    expires: int
    private_key: bytes
    secret: bytes

    def claim(self, account: str, blinded: bytes, quota: int) -> Claim:
        name = hmac.digest(self.secret, account.encode(errors="surrogatepass"), "sha256")
        request = hmac.digest(name, blinded, "sha256")[:_HASH_BYTES]
        return Claim(expiry_prefix(self.expires) + name[:_HASH_BYTES], request, quota)

    def __repr__(self) -> str:
        return f"PrivateKeyRow(period={self.period})"


class IssuerStore:
    def __init__(self, address: Address, name: str) -> None:
        self._database = database = open_store(address, _owner, name=name)
        if (first := database.read(lambda sql: sql.scalar(select(_owner.c.name)))) != name:
            raise UserError(
                f"The tokens of {database.address} are bound to the name {first}. Give that --name."
            )

    def close(self) -> None:
        self._database.engine.dispose()

    def key(self, plan: bytes, period: int, expires: int) -> PrivateKeyRow:
        """It is made if there is none. Of replicas that make one at once, the first wins."""
        query = select(_keys).where(_keys.c.plan == plan, _keys.c.period == period)
        if (row := self._database.read(lambda sql: sql.execute(query).first())) is None:
            made = PrivateKeyRow(plan, period, expires, generate_key(), os.urandom(32))
            with self._changing_keys() as connection:
                connection.execute(insert_new(self._database, _keys), made._asdict())
                row = connection.execute(query).one()
        return PrivateKeyRow(*row)

    def grant(self, claims: Sequence[Claim]) -> list[str]:
        """Durably charge each claim: "issued", "repeated" at no charge, or "over-quota"."""
        accounts = sorted({claim.account for claim in claims})  # one order, so no deadlock
        query = select(_quotas).where(_quotas.c.account.in_(accounts)).order_by(_quotas.c.account)
        outcomes, changed = [], set()
        with self._database.transaction(write=True) as connection:
            empty = [{"account": account, "requests": b""} for account in accounts]
            connection.execute(insert_new(self._database, _quotas), empty)
            asked = {
                account: {
                    joined[at : at + _HASH_BYTES] for at in range(0, len(joined), _HASH_BYTES)
                }
                for account, joined in connection.execute(query.with_for_update())
            }
            for account, request, quota in claims:
                if request in asked[account]:
                    outcomes.append("repeated")
                elif len(asked[account]) >= quota:
                    outcomes.append("over-quota")
                else:
                    outcomes.append("issued")
                    asked[account].add(request)
                    changed.add(account)
            if changed:
                connection.execute(
                    update(_quotas).where(_quotas.c.account == bindparam("which")),
                    [
                        {"which": one, "requests": b"".join(sorted(asked[one]))}
                        for one in sorted(changed)
                    ],
                )
        return outcomes

    def forget(self, before: int) -> None:
        """Erase the keys, and then the quotas, of the periods that expired before this time."""
        with self._changing_keys() as connection:
            erased = connection.execute(delete(_keys).where(_keys.c.expires < before)).rowcount
        if erased and self._database.file:  # its write-ahead log can still hold them
            with self._database.engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").close()
        prune(self._database, _quotas.c.account, before)

    @contextmanager
    def _changing_keys(self) -> Iterator[Connection]:
        """SQLite then overwrites the space that a key leaves, whether it is deleted or moved."""
        with self._database.transaction(write=True) as connection:
            if self._database.file:
                connection.exec_driver_sql("PRAGMA secure_delete = ON").close()
            yield connection
