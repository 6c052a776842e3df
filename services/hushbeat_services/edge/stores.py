"""A service's own SQLite file or PostgreSQL database, which its replicas share."""

import time

from sqlalchemy import (
    Column,
    Connection,
    Integer,
    MetaData,
    Table,
    delete,
    insert,
    inspect,
    select,
)
from sqlalchemy.dialects import postgresql, sqlite

from hushbeat_core.errors import UserError
from hushbeat_releases.database import Database
from hushbeat_releases.store import Address

_FORMAT = 1
_OWNERS = {"deployment": "a plan's releases", "gateway": "a gateway", "issuer": "an issuer"}
_EXPIRY_BYTES = 5
_ROWS_A_DELETE = 20_000


def owner_table(service: str, metadata: MetaData, *columns: Column) -> Table:  # type: ignore[type-arg]
    """Its name says whose store this is, and its one row holds the format."""
    version = Column("format", Integer, primary_key=True, autoincrement=False)
    return Table(service, metadata, version, *columns)


def open_store(address: Address, owner: Table, **first_row: object) -> Database:
    """Makes the tables of `owner`'s metadata, unless a replica or an earlier run has."""
    database = Database(address, writable=True)
    if database.file is not None and not database.file.path.exists():
        try:
            database.file.path.parent.mkdir(parents=True, exist_ok=True)
            database.file.path.touch(0o600)
        except OSError as error:
            raise UserError(
                f"Cannot create {database.address}: {error.strerror}. Choose another place."
            ) from None

    def is_made(connection: Connection) -> bool:
        found = set(inspect(connection).get_table_names()) & set(_OWNERS)
        if others := sorted(found - {owner.name}):
            raise UserError(
                f"{database.address} is the store of {_OWNERS[others[0]]}. "
                f"Give the {owner.name} a file or database of its own."
            )
        return bool(found)

    if not database.read(is_made):
        with database.creation() as connection:
            if database.file is None:
                connection.exec_driver_sql(
                    "SELECT pg_advisory_xact_lock(hashtext('hushbeat edge'))"
                )
            if not is_made(connection):
                owner.metadata.create_all(connection)
                connection.execute(insert(owner).values(format=_FORMAT, **first_row))
    if database.read(lambda sql: sql.scalar(select(owner.c.format))) != _FORMAT:
        raise UserError(f"The store {database.address} has a newer format. Upgrade Hushbeat.")
    return database


def insert_new(database: Database, table: Table) -> postgresql.Insert | sqlite.Insert:
    """An insert that leaves a row as it is if its key is taken, so that the first writer wins."""
    if database.file is None:
        return postgresql.insert(table).on_conflict_do_nothing()
    return sqlite.insert(table).on_conflict_do_nothing()


def expiry_prefix(unix: int) -> bytes:
    """The start of a row's key, so that one range of keys expires at a time."""
    return unix.to_bytes(_EXPIRY_BYTES)


def prune(database: Database, key: Column[bytes], before: int) -> None:
    """Delete the rows that expired before this time, in steps that hold up no writer for long."""
    expired = select(key).where(key < expiry_prefix(before)).order_by(key).limit(_ROWS_A_DELETE)
    statement = delete(key.table).where(key.in_(expired))
    while True:
        with database.transaction(write=True) as connection:
            if connection.execute(statement).rowcount < _ROWS_A_DELETE:
                return
        time.sleep(0.1)  # SQLite's waiting writers poll for their turn
