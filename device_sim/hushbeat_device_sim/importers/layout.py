"""Finds an ordinary table's header and columns, from their names and from the cells below."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

from hushbeat_device_sim.importers import headers
from hushbeat_device_sim.importers.batch import parse_bpm
from hushbeat_device_sim.importers.options import ReadOptions
from hushbeat_device_sim.importers.problems import FileError, NotReadingsError, printable
from hushbeat_device_sim.importers.sheets import Row, Sheet, cell
from hushbeat_device_sim.importers.time_columns import TimeColumns, find_time_columns, kind_of_cell

_USUAL_BPM = (30, 220)


@dataclass(frozen=True)
class Layout:
    header_row: int
    """An index into the sheet's head, or -1 if there is no header."""
    header: Row
    time: TimeColumns
    bpm: int
    person: int | None
    kind: int | None
    """The column that says what a row measures, where rows measure several things."""
    remarks: list[str]


def find_layout(sheet: Sheet, options: ReadOptions) -> Layout:
    index = _header_row(sheet, options)
    data = sheet.head[index + 1 :]
    header = sheet.head[index] if index >= 0 else [""] * max(map(len, data))
    if not data and sheet.damage and max(map(headers.bpm_rank, header)) > 1:
        raise sheet.damage
    if not data:
        raise NotReadingsError("has a header and no rows. Export it again with its readings.")
    remarks: list[str] = []

    kind = None
    if options.bpm_column:
        bpm = _column(header, options.bpm_column, "--bpm-column")
    elif index < 0:
        bpm = _unnamed_bpm_column(sheet, remarks)
    else:
        bpm = _best_bpm_column(header, data)
    if headers.bpm_rank(header[bpm]) == 1:
        kind = next((i for i, name in enumerate(header) if headers.is_kind(name)), None)
        if kind is None and not options.bpm_column:
            if not (sheet.source.chosen and _like_heart_rates(data, bpm)):
                raise _no_bpm_column(header)
            remarks.append(f"Took the column {header[bpm]!r} for heart rates.")

    asked = options.time_column
    only = _column(header, asked, "--time-column") if asked else None
    time = find_time_columns(header, data, bpm, only, remarks)
    if time is None:
        raise NotReadingsError(
            f"has no column of times that can be read; {_columns(header)}. Write times like "
            "2026-03-01 08:00:00, and name their column with --time-column."
        )
    person = _person_column(header, data, time, bpm, options, remarks)
    return Layout(index, header, time, bpm, person, kind, remarks)


def _header_row(sheet: Sheet, options: ReadOptions) -> int:
    """The row that best names the columns; of equals, the first."""
    asked = headers.words(options.bpm_column or "")
    weights = {
        index: _weight(names, "" if asked.isdecimal() else asked)
        for index, row in enumerate(sheet.head)
        if len(names := [name for name in row if name]) > 1 and not _is_data(row)
    }
    if any(any(weight[:-1]) for weight in weights.values()):
        return max(weights, key=weights.__getitem__)
    first_data = next((i for i, row in enumerate(sheet.head) if _is_data(row)), None)
    if first_data is None:
        raise NotReadingsError(
            "is in no format that Hushbeat knows, and is not a table with a time and a "
            "heart-rate column. Give a wearable's export, or a CSV, TSV or xlsx table."
        )
    return first_data - 1


def _weight(names: Row, asked: str) -> tuple[int, ...]:
    """A row that names several roles beats a title or a row of units that names one."""
    bpm, time = max(map(headers.bpm_rank, names)), 3 in map(headers.time_rank, names)
    has_asked = bool(asked) and asked in map(headers.words, names)
    has_person = bool(bpm) and any(map(headers.person_rank, names))
    return has_asked, bool(bpm) and time, min(bpm, 3), has_person, time, len(names)


def _is_data(row: Row) -> bool:
    """Whether the row has a number and, in another cell, a time."""
    kinds = [kind for kind in map(kind_of_cell, row[:100]) if kind]
    return len(kinds) >= 2 and "number" in kinds


def _best_bpm_column(header: Row, data: list[Row]) -> int:
    columns = _highest(header, headers.bpm_rank)
    if not columns:
        raise _no_bpm_column(header)
    filled = [i for i in columns if any(parse_bpm(cell(row, i)) > 0 for row in data)] or columns
    if len(filled) > 1:
        names = ", ".join(repr(printable(header[i], 40)) for i in filled[:8])
        raise FileError(f"has several heart-rate columns: {names}. Choose with --bpm-column.")
    return filled[0]


def _unnamed_bpm_column(sheet: Sheet, remarks: list[str]) -> int:
    columns = [i for i in range(len(sheet.head[0])) if _like_heart_rates(sheet.head, i)]
    if len(columns) != 1 or len(sheet.head[0]) > 3 or not sheet.source.chosen:
        raise NotReadingsError(
            "has no header. Add one, or give the columns' numbers with --time-column, "
            "--bpm-column and --person-column."
        )
    remarks.append(f"There is no header. Took column {columns[0] + 1} for heart rates.")
    return columns[0]


def _person_column(
    header: Row,
    data: list[Row],
    time: TimeColumns,
    bpm: int,
    options: ReadOptions,
    remarks: list[str],
) -> int | None:
    if asked := options.person_column:
        return None if asked.lower() == "none" else _column(header, asked, "--person-column")
    columns = _highest(header, headers.person_rank)
    columns = [i for i in columns if any(cell(row, i) for row in data)]
    if not columns:
        others = set(range(len(header))) - {bpm, time.column, time.date_column}
        if others and not any(header):
            remarks.append("All rows count as one person's, unless you give --person-column.")
        return None
    column = columns[0]
    names = [cell(row, column) for row in data]
    distinct = len(set(names)) == len({time.text(row) for row in data}) == len(data)
    if headers.person_rank(header[column]) == 1 and distinct and len(data) > 1:
        remarks.append(
            f"The column {header[column]!r} differs in every row, so it was not taken for "
            "persons. If it does name them, give --person-column."
        )
        return None
    return column


def _like_heart_rates(data: list[Row], column: int) -> bool:
    values = [value for row in data if (value := parse_bpm(cell(row, column))) > 0]
    return bool(values) and _USUAL_BPM[0] <= median(values) <= _USUAL_BPM[1]


def _highest(header: Row, rank: Callable[[str], int]) -> list[int]:
    ranks = [rank(name) for name in header]
    top = max(ranks)
    return [column for column, value in enumerate(ranks) if value == top > 0]


def _column(header: Row, asked: str, option: str) -> int:
    names = [headers.words(name) for name in header]
    if asked in header:
        return header.index(asked)
    if headers.words(asked) in filter(None, names):
        return names.index(headers.words(asked))
    if re.fullmatch(r"\d{1,5}", asked) and 1 <= int(asked) <= len(header):
        return int(asked) - 1
    raise NotReadingsError(
        f"has no column {asked!r}; {_columns(header)}. Give {option} a name or a number from 1."
    )


def _no_bpm_column(header: Row) -> NotReadingsError:
    return NotReadingsError(
        f"has no heart-rate column; {_columns(header)}. If one is, name it with --bpm-column."
    )


def _columns(header: Row) -> str:
    if not any(header):
        return f"it has {len(header)} unnamed columns"
    return f"its columns are {printable(', '.join(filter(None, header)))}"
