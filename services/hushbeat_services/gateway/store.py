"""The gateway's store: the tokens that were spent, and the keys that it learned from the issuer.

A spent token is two hashes under its period's expiry. Without the token, which is kept nowhere,
they match no report in the log. Rows are written in the order of their keys, not of their arrival.
"""

import hashlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import (
    BigInteger,
    Column,
    Connection,
    LargeBinary,
    MetaData,
    Table,
    Text,
    delete,
    select,
    update,
)

from hushbeat_releases.store import Address
from hushbeat_services.edge.stores import (
    expiry_prefix,
    insert_new,
    open_store,
    owner_table,
    prune,
)

_HASH_BYTES = 16
_TOKENS_A_STATEMENT = 5000

_metadata = MetaData()
_owner = owner_table("gateway", _metadata, Column("issuer", Text))
_spent = Table(
    "spent_tokens",
    _metadata,
    Column("token", LargeBinary, primary_key=True),
    Column("use", LargeBinary, nullable=False),
    sqlite_with_rowid=False,
)
_keys = Table(
    "token_keys",
    _metadata,
    Column("plan", LargeBinary, primary_key=True),  # the lock's whole digest
    Column("period", BigInteger, primary_key=True, autoincrement=False),
    Column("expires", BigInteger, nullable=False),
    Column("public_key", LargeBinary, nullable=False),
)


class Spend(NamedTuple):
    """A token, and the report that it is spent on, as the store knows them."""

    token: bytes
    use: bytes

    @classmethod
    def of(cls, signed: bytes, report: bytes, expires: int) -> "Spend":
        """`signed` is the token without its signature, and so the same in every valid copy."""
        token = hashlib.sha256(signed).digest()[:_HASH_BYTES]
        use = hashlib.sha256(signed + report).digest()[:_HASH_BYTES]
        return cls(expiry_prefix(expires) + token, use)


class PublicKeyRow(NamedTuple):
    plan: bytes
    period: int
    expires: int
    public_key: bytes


class GatewayStore:
    def __init__(self, address: Address) -> None:
        self._database = open_store(address, _owner)

    def close(self) -> None:
        self._database.engine.dispose()

    def spend(self, uses: Mapping[bytes, bytes]) -> dict[bytes, bytes]:
        """Durably record each token's first use, and return those that differ from `uses`."""
        tokens = sorted(uses)  # replicas then lock rows in one order, and never deadlock
        others = {}
        with self._database.transaction(write=True) as connection:
            for start in range(0, len(tokens), _TOKENS_A_STATEMENT):
                part = tokens[start : start + _TOKENS_A_STATEMENT]
                if self._insert(connection, part, [uses[token] for token in part]) < len(part):
                    recorded = connection.execute(select(_spent).where(_spent.c.token.in_(part)))
                    others.update({token: use for token, use in recorded if use != uses[token]})
        return others

    def learn(self, issuer: str, keys: Sequence[PublicKeyRow]) -> None:
        """The first name, and each period's first key, stand for good."""
        with self._database.transaction(write=True) as connection:
            connection.execute(
                update(_owner).where(_owner.c.issuer.is_(None)).values(issuer=issuer)
            )
            if keys and connection.scalar(select(_owner.c.issuer)) == issuer:
                rows = [key._asdict() for key in sorted(keys)]
                connection.execute(insert_new(self._database, _keys), rows)

    def learned(self) -> tuple[str | None, list[PublicKeyRow]]:
        """The issuer's name, and its keys."""
        with self._database.transaction() as connection:
            keys = [PublicKeyRow(*row) for row in connection.execute(select(_keys))]
            return connection.scalar(select(_owner.c.issuer)), keys

    def forget(self, before: int) -> None:
        """Of the periods that expired before this time."""
        with self._database.transaction(write=True) as connection:
            connection.execute(delete(_keys).where(_keys.c.expires < before))
        prune(self._database, _spent.c.token, before)

    def _insert(self, connection: Connection, tokens: list[bytes], uses: list[bytes]) -> int:
        """One statement with few parameters, which costs a fifth of what SQLAlchemy's own do."""
        if self._database.file is None:
            source, values = "SELECT * FROM unnest(%b::bytea[], %b::bytea[])", (tokens, uses)
            statement = f"INSERT INTO spent_tokens {source} ON CONFLICT DO NOTHING"
            return connection.exec_driver_sql(statement, [values]).rowcount
        # SQLite gives up Python's lock for each statement, and waits long to have it back.
        rows = ",".join(["(?,?)"] * len(tokens))
        flat = tuple(value for row in zip(tokens, uses, strict=True) for value in row)
        statement = f"INSERT OR IGNORE INTO spent_tokens VALUES {rows}"
        return connection.exec_driver_sql(statement, flat).rowcount
