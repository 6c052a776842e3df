"""Each table of an SQLite database as a sheet. Nothing is written to it, or beside it."""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from hushbeat_device_sim.importers import limits
from hushbeat_device_sim.importers.containers.typed_rows import cell_text, typed_sheet
from hushbeat_device_sim.importers.problems import DamagedError, LimitError
from hushbeat_device_sim.importers.source import Source
from hushbeat_device_sim.importers.tables.sheets import Row, Sheet

# Views and virtual tables run code that the file chooses, so only stored tables are read.
_TABLES = (
    "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0 "
    "AND substr(name, 1, 7) != 'sqlite_' ORDER BY name"
)
_JOURNALS = ("-wal", "-journal")


def recognises(source: Source) -> bool:
    return source.head.startswith(b"SQLite format 3\0")


def sheets(source: Source) -> Iterator[Sheet]:
    with source.on_disk() as path, _opened(path.resolve()) as database:
        with _sqlite_errors():
            tables = [name for (name,) in database.execute(_TABLES)]
        for table in tables:
            with _sqlite_errors():
                described = database.execute("SELECT name FROM pragma_table_info(?)", [table])
                names = [name for (name,) in described]
            yield typed_sheet(source, names, _rows(database, table, names), table)


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    """Even `mode=ro` makes files beside a database; `immutable` does not, but ignores journals.

    So a database whose latest rows may be in a journal is copied with it, and the copy is opened.
    """
    journals = [Path(f"{path}{suffix}") for suffix in _JOURNALS]
    journals = [journal for journal in journals if journal.is_file() and journal.stat().st_size]
    with ExitStack() as stack:
        address = f"{path.as_uri()}?mode=ro&immutable=1"
        if journals:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            for file in (path, *journals):
                shutil.copyfile(file, folder / file.name)
            address = (folder / path.name).as_uri()
        with _sqlite_errors():
            database = stack.enter_context(closing(sqlite3.connect(address, uri=True)))
            database.text_factory = lambda data: data.decode(errors="backslashreplace")
            database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, limits.PIECE_CHARACTERS)
            database.execute("PRAGMA query_only = ON")
            database.execute("PRAGMA trusted_schema = OFF")
            database.execute("PRAGMA cell_size_check = ON")
            if path.stat().st_size % database.execute("PRAGMA page_size").fetchone()[0]:
                raise DamagedError("the database ends in the middle of a page")
        yield database


def _rows(database: sqlite3.Connection, table: str, names: list[str]) -> Iterator[Row]:
    # A short blob may be a person's UUID. A long one is never loaded.
    cells = ", ".join(
        f"CASE WHEN typeof({name}) != 'blob' THEN {name} WHEN length({name}) <= 64 "
        f"THEN hex({name}) END"
        for name in map(_quoted, names)
    )
    with _sqlite_errors():
        for values in database.execute(f"SELECT {cells} FROM {_quoted(table)}"):
            yield list(map(cell_text, values))


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


@contextmanager
def _sqlite_errors() -> Iterator[None]:
    try:
        yield
    except sqlite3.DataError:
        raise LimitError(
            f"has a value of more than {limits.PIECE_CHARACTERS // limits.MIB} MiB",
            "Save the table of readings as CSV.",
        ) from None
    except (sqlite3.Error, TypeError, UnicodeError):
        raise DamagedError("the database cannot be read") from None
