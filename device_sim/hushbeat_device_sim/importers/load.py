"""From paths and tables to readings: recognise each by its content and hand it to its format."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from datetime import tzinfo
from functools import partial
from pathlib import Path
from typing import IO

from hushbeat_core.errors import UserError
from hushbeat_device_sim.importers import archives, formats
from hushbeat_device_sim.importers.batch import OTHER_MEASURE, Batch
from hushbeat_device_sim.importers.containers import avro, json_tables, parquet, sqlite
from hushbeat_device_sim.importers.containers.arrow import Table, table_sheet
from hushbeat_device_sim.importers.containers.workbooks import worksheets
from hushbeat_device_sim.importers.date_order import ORDERS
from hushbeat_device_sim.importers.options import ReadOptions
from hushbeat_device_sim.importers.problems import (
    FileError,
    NoHeartRateColumnError,
    NotReadingsError,
    OtherDataError,
    UnknownLayoutError,
    printable,
)
from hushbeat_device_sim.importers.readings import Readings
from hushbeat_device_sim.importers.source import Source
from hushbeat_device_sim.importers.tables import headers
from hushbeat_device_sim.importers.tables.sheets import Sheet
from hushbeat_device_sim.importers.tables.signal_columns import signal_named
from hushbeat_device_sim.importers.tally import Tally
from hushbeat_device_sim.importers.zones import find_zone

Input = str | os.PathLike[str] | Table
"""A file, a folder, an archive, an Arrow table or a data frame."""

_TITLE_ROWS = 10
_NO_OPTIONS = ReadOptions()
_DELTA_TABLE = (
    "This is a Delta table, whose log is not read, so rows that it has deleted may count. "
    "Export its current version as Parquet."
)
_PASSED_OVER = {
    OtherDataError: "no heart-rate readings.",
    UnknownLayoutError: "the layout is unknown, so any readings in it are missing.",
    NoHeartRateColumnError: "no column is named as heart rate. --bpm-column names one.",
}


def read_readings(inputs: Input | Iterable[Input], options: ReadOptions = _NO_OPTIONS) -> Readings:
    """Every distinct reading in these files, folders, archives and tables.

    Readings that name no person belong to one person for each input. An input without any reading
    raises `UserError`, as does a damaged or ambiguous file anywhere under it.
    """
    named = _by_name(inputs)
    if not named:
        raise UserError("There is no file to read. Name an export, a table or a folder.")
    # From Python, a column's number, a date or a zone may come as an object.
    options = ReadOptions(*(None if v is None else str(v) for v in vars(options).values()))
    if options.date_order not in (None, *ORDERS):
        raise UserError(f"--date-order {options.date_order!r} is unknown. Give dmy, mdy or ymd.")
    zone = find_zone(options.timezone) if options.timezone else None
    tally = Tally()
    for name, given in named.items():
        loader = _Loader(name, tally, options, zone)
        if isinstance(given, Path):
            archives.visit(given, loader)
        else:
            loader.table(given)
        loader.require_readings()
    return tally.readings()


def _by_name(inputs: Input | Iterable[Input]) -> dict[str, Path | Table]:
    single = isinstance(inputs, str | bytes | os.PathLike | Table | dict)
    named: dict[str, Path | Table] = {}
    for number, given in enumerate(
        [inputs] if single or not isinstance(inputs, Iterable) else inputs, 1
    ):
        if isinstance(given, Table):
            named[f"Table {number}"] = given
        elif isinstance(given, str | os.PathLike):
            named[str(Path(given))] = Path(given)
        else:
            raise UserError(
                f"Readings cannot come from a value of type {type(given).__name__}. Give a path, "
                "an Arrow table or a data frame."
            )
    return named


class _Loader:
    """Reads all that one input holds. `owner` is its name, and that of its unnamed person."""

    def __init__(self, owner: str, tally: Tally, options: ReadOptions, zone: tzinfo | None) -> None:
        self._owner = owner
        self._tally = tally
        self._options = options
        self._zone = zone
        self._readings = 0
        # Why each file gave nothing, after whether it is plainly about something else.
        self._failures: list[tuple[bool, str]] = []

    def file(self, source: Source) -> None:
        if "_delta_log" in re.split(r"[/\\]", source.name):
            self._tally.remark(self._owner, _DELTA_TABLE)
        elif container := next((c for c in (parquet, avro, sqlite) if c.recognises(source)), None):
            self._read_sheets(source, container.sheets(source))
        elif known := formats.file_format(source):
            self._read(source, source.name, partial(known.read, source))
        elif json_tables.recognises(source):
            self._read_sheets(source, json_tables.sheets(source, self._options.bpm_column))
        else:
            self._read(source, source.name, partial(formats.read_text_table, source))

    def workbook(self, source: Source, content: IO[bytes]) -> None:
        self._read_sheets(source, worksheets(source, content))

    def table(self, table: Table) -> None:
        source = Source(self._owner, lambda size: b"", chosen=True)
        with archives.naming_errors(self._owner):
            sheet = table_sheet(source, table)
            self._read(source, sheet.name, partial(formats.read_sheet, [sheet]))

    def passed_over(self, name: str, why: str) -> None:
        self._failures.append((True, f"{printable(name)} {why}."))
        self._tally.remark(name, f"Passed over: {why}.")

    def require_readings(self) -> None:
        if self._readings:
            return
        owner = printable(self._owner)
        if not self._failures:
            raise UserError(f"{owner} is empty. Give a folder or archive that holds an export.")
        _, likeliest = min(self._failures, key=lambda failure: failure[0])
        if len(self._failures) == 1:
            raise UserError(likeliest)
        raise UserError(
            f"{owner} has no readings that Hushbeat can read in any of its "
            f"{len(self._failures):,} files or tables. For example, {likeliest}"
        )

    def _read_sheets(self, source: Source, sheets: Iterator[Sheet]) -> None:
        before, other_tables = self._readings, []
        try:
            for sheet in sheets:
                read = partial(formats.read_sheet, [sheet])
                if sheet.title and not (self._mentions_heart_rate(sheet) or _has_signals(sheet)):
                    other_tables.append(sheet)  # most tables of a database need no note
                else:
                    self._read(source, sheet.name, read)
            if self._readings == before and other_tables:
                raise _no_table_of_readings(other_tables)
        except NotReadingsError as error:
            self._fail(source.name, error)

    def _mentions_heart_rate(self, sheet: Sheet) -> bool:
        header = sheet.head[0]
        if asked := self._options.bpm_column:
            return asked.isdecimal() or headers.words(asked) in map(headers.words, header)
        if headers.VALUE in map(headers.bpm_rank, header) and len(sheet.head) > 1:
            if any(map(headers.is_kind, header)):
                return True
            header = [*header, *{text for row in sheet.head for text in row}]
        return len(sheet.head) > 1 and any(map(headers.mentions_heart_rate, [sheet.title, *header]))

    def _read(self, source: Source, name: str, read: Callable[[Batch], None]) -> None:
        batch = Batch(self._options, self._zone)
        try:
            read(batch)
            batch.remarks += source.remarks
            if not (count := self._add(batch, source, name)):
                raise OtherDataError(_why_empty(batch))
            self._readings += count
        except NotReadingsError as error:
            self._fail(name, error)

    def _add(self, batch: Batch, source: Source, name: str) -> int:
        try:
            return self._tally.add(batch, name, self._owner)
        except FileError as error:
            # Ambiguous dates in an export's list of workouts must not stop the reading of the rest.
            if batch.averaged and not source.chosen:
                raise NotReadingsError(str(error)) from None
            raise

    def _fail(self, name: str, error: NotReadingsError) -> None:
        elsewhere = isinstance(error, OtherDataError | NoHeartRateColumnError)
        self._failures.append((elsewhere, f"{printable(name)} {error}"))
        why = _PASSED_OVER.get(type(error), f"it {error}")
        self._tally.remark(name, f"Passed over: {why}")


def _has_signals(sheet: Sheet) -> bool:
    """Whether a titled table has dated signals. Its header may stand below a few titles."""
    return any(
        any(map(signal_named, row)) and headers.USUAL_TIME in map(headers.time_rank, row)
        for row in sheet.head[: min(len(sheet.head) - 1, 1 if sheet.typed else _TITLE_ROWS)]
    )


def _no_table_of_readings(tables: list[Sheet]) -> NotReadingsError:
    described = "; ".join(f"{sheet.title} ({', '.join(sheet.head[0])})" for sheet in tables)
    return NoHeartRateColumnError(
        f"has no heart-rate column with rows in these tables: {printable(described)}. "
        "If one is, name it with --bpm-column."
    )


def _why_empty(batch: Batch) -> str:
    start = f"holds no heart-rate readings (format: {batch.format})"
    if not batch.skipped:
        return f"{start}. Export it again with heart rate included."
    reason, count = batch.skipped.most_common(1)[0]
    line = batch.first_skipped_line[reason]
    where = f", from {batch.line_word} {line}" if line else ""
    remedy = "Mend those rows, or export it again with heart rate included."
    if reason == OTHER_MEASURE:
        remedy = "Export it again with heart rate included, or give each daily signal a column."
    return f"{start}. In {count:,} row{'s' * (count > 1)}{where}: {reason}. {remedy}"
