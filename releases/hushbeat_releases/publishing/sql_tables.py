"""The published tables of PostgreSQL and SQLite, and writing rows to them."""

import json
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    Connection,
    DateTime,
    Double,
    Index,
    Integer,
    MetaData,
    PrimaryKeyConstraint,
    Table,
    Text,
    select,
)
from sqlalchemy.dialects.postgresql import JSONB

from hushbeat_privacy.cohorts import Cells
from hushbeat_releases.rows import SCHEMA

METADATA = MetaData()
_TIME = DateTime(timezone=True).with_variant(Text(), "sqlite")  # there as `export` spells it
_SYSTEM_COLUMNS = ("tableoid", "xmin", "cmin", "xmax", "cmax", "ctid", "oid", "rowid")
_ROWS_A_STATEMENT = 10_000


def _required(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, nullable=False)


def _span() -> list[Column[Any]]:
    return [_required("window_start", _TIME), _required("window_end", _TIME)]


def _rows_table(name: str, *more_key: str) -> Table:
    return Table(
        name,
        METADATA,
        _required("cohort", Text),
        *_span(),
        _required("statistic", Text),
        *(Column(number, Double) for number in ("value", "low", "high")),
        _required("revision", Integer),
        _required("final", Boolean),
        PrimaryKeyConstraint("statistic", "cohort", "window_start", *more_key),
    )


RELEASES = _rows_table("releases")
Index("releases_by_time", RELEASES.c.window_start)
HISTORY = _rows_table("release_history", "revision")
FLAGS = Table(
    "flags",
    METADATA,
    _required("cohort", Text),
    *_span(),
    _required("statistic", Text),
    _required("change", Double),
    PrimaryKeyConstraint("statistic", "cohort", "window_start"),
)
Index("flags_by_time", FLAGS.c.window_end)
PLANS = Table(
    "plans",
    METADATA,
    Column("fingerprint", Text, primary_key=True),
    _required("name", Text),
    Column("since", _TIME),
    Column("until", _TIME),
    _required("clock", Text),
    _required("guarantee", Text),
    _required("guarantee_json", JSON().with_variant(JSONB(), "postgresql")),
    Column("notes", Text),
)
COHORTS = Table(
    "cohorts",
    METADATA,
    Column("fingerprint", Text, primary_key=True),
    Column("cohort", Text, primary_key=True),
)
DIMENSIONS = Table(
    "dimensions",
    METADATA,
    Column("dimension", Text, primary_key=True),
    _required("column_name", Text),
)
STATISTICS = Table(
    "statistics",
    METADATA,
    Column("fingerprint", Text, primary_key=True),
    Column("statistic", Text, primary_key=True),
    _required("measure", Text),
    _required("unit", Text),
)
GAPS = Table(
    "release_gaps",
    METADATA,
    _required("statistic", Text),
    *_span(),
    _required("revision", Integer),
    PrimaryKeyConstraint("statistic", "window_start", "revision"),
)
PLACE = Table(
    "publisher_place",
    METADATA,
    Column("id", Integer, primary_key=True, autoincrement=False),
    _required("place", Text),
)
WITH_DIMENSIONS = (RELEASES, HISTORY)


def dimension_columns(connection: Connection) -> dict[str, str]:
    """The column of each dimension that any published plan has."""
    return {row.dimension: row.column_name for row in connection.execute(select(DIMENSIONS))}


def add_dimensions(connection: Connection, cells: Cells) -> None:
    """A column for each new one: in lower case, with `_` for `-`, and `_` after a name in use."""
    columns = dimension_columns(connection)
    for dimension in (one.name for one in cells.dimensions if one.name not in columns):
        name = dimension.lower().replace("-", "_")
        while name in (*SCHEMA.names, *_SYSTEM_COLUMNS, *columns.values()):
            name += "_"
        columns[dimension] = name
        for table in WITH_DIMENSIONS:
            connection.exec_driver_sql(f"ALTER TABLE {table.name} ADD {quoted(name)} TEXT")
        upsert(connection, DIMENSIONS, DIMENSIONS.c.keys(), [(dimension, name)])


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def upsert(
    connection: Connection, table: Table, columns: Sequence[str], rows: Iterable[Sequence[Any]]
) -> None:
    """Insert rows, or replace these columns of those with the same key. Times are ISO 8601."""
    key = [column.name for column in table.primary_key]
    names = ", ".join(map(quoted, columns))
    changes = ", ".join(f"{quoted(x)} = excluded.{quoted(x)}" for x in columns if x not in key)
    head = f"INSERT INTO {table.name} ({names})"
    tail = f"ON CONFLICT ({', '.join(key)}) DO {f'UPDATE SET {changes}' if changes else 'NOTHING'}"
    remaining = iter(rows)
    while some := list(islice(remaining, _ROWS_A_STATEMENT)):
        if connection.dialect.name == "sqlite":
            values = [
                tuple(json.dumps(x) if isinstance(x, dict) else x for x in row) for row in some
            ]
            marks = ", ".join("?" * len(columns))
            connection.exec_driver_sql(f"{head} VALUES ({marks}) {tail}", values)
        else:
            # One statement for all: unprepared, as PgBouncer needs, each would be planned anew.
            document = json.dumps([dict(zip(columns, row, strict=True)) for row in some])
            source = f"SELECT {names} FROM json_populate_recordset(NULL::{table.name}, %s)"
            connection.exec_driver_sql(f"{head} {source} {tail}", (document,))
