"""Finds an ordinary table's header and columns, from their names and from the cells below."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

from hushbeat_device_sim.importers.batch import parse_bpm
from hushbeat_device_sim.importers.limits import HEAD_BYTES
from hushbeat_device_sim.importers.options import ReadOptions
from hushbeat_device_sim.importers.problems import (
    FileError,
    LimitError,
    NoHeartRateColumnError,
    NotReadingsError,
    OtherDataError,
    UnknownLayoutError,
    printable,
)
from hushbeat_device_sim.importers.tables import headers
from hushbeat_device_sim.importers.tables.partitions import add_partition_columns
from hushbeat_device_sim.importers.tables.person_column import find_person_column
from hushbeat_device_sim.importers.tables.sheets import Row, Sheet, cell, filled
from hushbeat_device_sim.importers.tables.time_columns import TimeColumns, find_time_columns
from hushbeat_device_sim.importers.tables.zone_column import ZoneColumn, find_zone_column
from hushbeat_device_sim.importers.timestamps import is_midnight, kind_of_cell, parse_stamp

_USUAL_BPM = (30, 220)
_SHORTEST_WORKOUT = 600
_ADD_A_HEADER = (
    "Add one, or give the columns' numbers with --time-column, --bpm-column and --person-column."
)
_WORKOUT_FACT = re.compile(r"\b(sport|distance|calories)\b")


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
    any_measure: bool
    """Whether the column of values holds whichever measure each row's kind names."""
    zone: ZoneColumn | None
    averaged: bool
    """Whether the rows may each stand for a whole workout or day."""
    unused: list[int]
    remarks: list[str]


def find_layout(sheet: Sheet, options: ReadOptions) -> Layout:
    index = 0 if sheet.typed else _header_row(sheet, options)
    if index >= 0:
        add_partition_columns(sheet, index)
    data = sheet.head[index + 1 :]
    header = sheet.head[index] if index >= 0 else [""] * max(map(len, data))
    names_bpm = max(map(headers.bpm_rank, header), default=0) > headers.VALUE
    if sheet.heart_rate_list and not (names_bpm or options.bpm_column):
        raise NotReadingsError(f"has {_unread_list(sheet)}")
    if not data and names_bpm and sheet.damage:
        raise sheet.damage
    if not data and names_bpm and not sheet.typed and _has_an_endless_row(sheet):
        raise LimitError(f"has no whole row in its first {HEAD_BYTES // 1024} KiB")
    if not data:
        raise OtherDataError("has a header and no rows. Export it again with its readings.")
    try:
        return _layout_below(sheet, index, header, data, options)
    except FileError as error:
        if sheet.typed or not _may_be_data(header, data):
            raise
        # The message would quote the row, and with it someone's name or reading.
        refusal = UnknownLayoutError if isinstance(error, NotReadingsError) else FileError
        raise refusal(f"has no header that can be told from its rows. {_ADD_A_HEADER}") from None


def _unread_list(sheet: Sheet) -> str:
    return (
        f"heart rates in lists, in the column {printable(sheet.heart_rate_list, 40)!r}. Lists are "
        "not read: save the table with one row for each sample, or as JSON."
    )


def _has_an_endless_row(sheet: Sheet) -> bool:
    last_line = sheet.source.head_text.splitlines()[-1]
    return len(sheet.source.head) == HEAD_BYTES and bool(last_line.strip(" \t\0,;|"))


def _may_be_data(header: Row, data: list[Row]) -> bool:
    """Whether the row taken for the header has a time or a number, or a text that recurs below."""
    others = [row for row in data if row != header]
    return any(
        name and (kind_of_cell(name) or any(cell(row, i) == name for row in others))
        for i, name in enumerate(header[:100])
    )


def _layout_below(
    sheet: Sheet, index: int, header: Row, data: list[Row], options: ReadOptions
) -> Layout:
    remarks = [f"It also has {_unread_list(sheet)}"] if sheet.heart_rate_list else []
    if options.bpm_column:
        bpm = asked_column(header, options.bpm_column, "--bpm-column")
    elif index < 0:
        bpm = _unnamed_bpm_column(sheet, remarks)
    else:
        bpm = _best_bpm_column(header, data)
    any_measure = _holds_any_measure(header, data, bpm)
    kind = _kind_column(header, data, bpm, any_measure)
    if headers.bpm_rank(header[bpm]) == headers.VALUE and kind is None and not options.bpm_column:
        _check_value_column(sheet, header, data, bpm, remarks)

    asked = options.time_column
    asked_time = asked_column(header, asked, "--time-column") if asked else None
    persons = _likely_persons(header, data, bpm, options.person_column)
    time = find_time_columns(header, data, bpm, asked_time, persons, remarks)
    if time is None:
        raise NotReadingsError(
            f"has no column of times that can be read; {_columns(header)}. Write times like "
            "2026-03-01 08:00:00, and name their column with --time-column."
        )
    unused = [i for i in range(len(header)) if i not in (bpm, kind, *time.columns)]
    times = [" ".join(cell(row, i) for i in time.columns) for row in data]

    zone = None
    stamps = list(filter(None, (parse_stamp(time.text(row)) for row in data)))
    if not (time.says_utc(header) or (stamps and all(zoned for _, zoned, _ in stamps))):
        zone = find_zone_column(header, data, unused, bool(options.timezone), remarks)
    unused = [i for i in unused if not (zone and i == zone.column)]

    if asked := options.person_column:
        person = None if asked.lower() == "none" else asked_column(header, asked, "--person-column")
    else:
        person = find_person_column(header, data, unused, times, remarks)
        if unused and not any(header):
            remarks.append("All rows count as one person's, unless you give --person-column.")
    unused = [i for i in unused if i != person]
    averaged = _are_averages(sheet, header, data, bpm, time)
    return Layout(
        index, header, time, bpm, person, kind, any_measure, zone, averaged, unused, remarks
    )


def _likely_persons(header: Row, data: list[Row], bpm: int, asked: str | None) -> list[str]:
    """Each row's person, as far as it can be told before the times are known."""
    if asked and asked.lower() != "none":
        column: int | None = asked_column(header, asked, "--person-column")
    else:
        column = find_person_column(
            header, data, [i for i in range(len(header)) if i != bpm], [], []
        )
    return ["" if column is None else cell(row, column) for row in data]


def _header_row(sheet: Sheet, options: ReadOptions) -> int:
    """The row that best names the columns; of equals, the first."""
    asked = headers.words(options.bpm_column or "")
    weights = {
        index: _weight(names, "" if asked.isdecimal() else asked)
        for index, row in enumerate(sheet.head)
        if len(names := [name for name in row if name]) > 1
        and not _is_data(row)
        and not _is_timed_like_a_neighbour(sheet.head, index)
    }
    if any(any(weight[:-1]) for weight in weights.values()):
        return max(weights, key=weights.__getitem__)
    first_data = next((i for i, row in enumerate(sheet.head) if _is_data(row)), None)
    if first_data is None:
        raise UnknownLayoutError(
            "is in no format that Hushbeat knows, and is not a table with a time and a "
            "heart-rate column. Give a wearable's export, or a table."
        )
    while first_data and _is_timed_like_a_neighbour(sheet.head, first_data - 1):
        first_data -= 1
    return first_data - 1


def _is_timed_like_a_neighbour(head: list[Row], index: int) -> bool:
    """Whether the row is one of data that lacks its value: it has a time where the next one has."""
    around = [row for row in head[max(0, index - 1) : index + 2] if row is not head[index]]
    return any(
        kind_of_cell(text) == "instant"
        and any(kind_of_cell(cell(row, i)) == "instant" for row in around)
        for i, text in enumerate(head[index][:100])
    )


def _weight(names: Row, asked: str) -> tuple[int, ...]:
    """How much a row looks like the header. Naming both time and heart rate counts most."""
    bpm, time = (
        max(map(headers.bpm_rank, names)),
        headers.USUAL_TIME in map(headers.time_rank, names),
    )
    has_asked = bool(asked) and asked in map(headers.words, names)
    has_person = bool(bpm) and any(map(headers.person_rank, names))
    return (
        has_asked,
        bool(bpm) and time,
        min(bpm, headers.LONGER_NAME),
        has_person,
        time,
        len(names),
    )


def _is_data(row: Row) -> bool:
    """Whether the row has a number and, in another cell, a time."""
    kinds = [kind for kind in map(kind_of_cell, row[:100]) if kind]
    return len(kinds) >= 2 and "number" in kinds


def _best_bpm_column(header: Row, data: list[Row]) -> int:
    columns = _highest(header, headers.bpm_rank)
    if not columns:
        raise _no_bpm_column(header)
    usable = [i for i in columns if any(parse_bpm(cell(row, i)) > 0 for row in data)] or columns
    usable = [i for i in usable if _like_heart_rates(data, i)] or usable  # `hr` may be the hour
    if len(usable) > 1:
        names = ", ".join(repr(printable(header[i], 40)) for i in usable[:8])
        # An export's tables of workouts must not stop the reading of its samples.
        averages = headers.bpm_rank(header[usable[0]]) == headers.AVERAGE
        error = NotReadingsError if averages else FileError
        raise error(f"has several heart-rate columns: {names}. Choose with --bpm-column.")
    return usable[0]


def _unnamed_bpm_column(sheet: Sheet, remarks: list[str]) -> int:
    columns = [i for i in range(len(sheet.head[0])) if _like_heart_rates(sheet.head, i)]
    if len(columns) != 1 or len(sheet.head[0]) > 3 or not sheet.source.chosen:
        raise UnknownLayoutError(f"has no header. {_ADD_A_HEADER}")
    remarks.append(f"There is no header. Took column {columns[0] + 1} for heart rates.")
    return columns[0]


def _holds_any_measure(header: Row, data: list[Row], bpm: int) -> bool:
    """Whether the column is called `value`, or another column names heart rate as a measure."""
    if headers.bpm_rank(header[bpm]) == headers.VALUE:
        return True
    return not headers.mentions_heart_rate(header[bpm]) and any(
        all(cell(row, i) for row in data)
        and headers.PLAIN_NAME in map(headers.bpm_rank, set(filled(data, i)))
        for i in range(len(header))
    )


def _kind_column(header: Row, data: list[Row], bpm: int, any_measure: bool) -> int | None:
    """The column that names each row's measure: by its cells if it can be, else by its header."""
    others = [i for i in range(len(header)) if i != bpm]
    named = [i for i in others if headers.is_kind(header[i])]
    if not any_measure:
        # Beside these, `day` and `average` are grades, and no spans of time.
        grades = {"night", "low", "high"}
        return next((i for i in named if grades.isdisjoint(map(str.lower, filled(data, i)))), None)
    # A column of units is the last resort, since resting rates are in bpm too.
    ranked = sorted(others, key=lambda i: (i not in named, "unit" in headers.words(header[i])))
    naming = [i for i in ranked if any(map(headers.mentions_heart_rate, set(filled(data, i))))]
    return next(iter(naming + named), None)


def _check_value_column(
    sheet: Sheet, header: Row, data: list[Row], bpm: int, remarks: list[str]
) -> None:
    """A mere `value` is a heart rate if the table's name says so, or the user chose the file."""
    if headers.bpm_rank(sheet.title or sheet.source.stem) >= headers.LONGER_NAME:
        return
    if sheet.title or not (sheet.source.chosen and _like_heart_rates(data, bpm)):
        raise _no_bpm_column(header)
    remarks.append(f"Took the column {header[bpm]!r} for heart rates.")


def _are_averages(sheet: Sheet, header: Row, data: list[Row], bpm: int, time: TimeColumns) -> bool:
    """Whether the names or the times suggest one row for each day or workout."""
    names = [headers.words(name) for name in header]
    if headers.bpm_rank(header[bpm]) == headers.AVERAGE or time.dates_only:
        return True
    if headers.is_summary(sheet.title or sheet.source.stem):
        return True
    if not time.spans and len(data) > 1 and all(is_midnight(time.text(row)) for row in data):
        return True
    if any("start" in names[i] for i in time.columns) and any(map(_WORKOUT_FACT.search, names)):
        return True
    ends = [i for i, name in enumerate(names) if headers.is_end(name) and i not in time.columns]
    pairs = [(parse_stamp(time.text(r)), parse_stamp(cell(r, i))) for i in ends for r in data]
    lengths = [end[0] - start[0] for start, end in pairs if start and end]
    return min(lengths, default=0) >= _SHORTEST_WORKOUT or any("duration" in n for n in names)


def _like_heart_rates(data: list[Row], column: int) -> bool:
    values = [value for row in data if (value := parse_bpm(cell(row, column))) > 0]
    return bool(values) and _USUAL_BPM[0] <= median(values) <= _USUAL_BPM[1]


def _highest(header: Row, rank: Callable[[str], int]) -> list[int]:
    ranks = [rank(name) for name in header]
    top = max(ranks)
    return [column for column, value in enumerate(ranks) if value == top > 0]


def asked_column(header: Row, asked: str, option: str) -> int:
    names = [headers.words(name) for name in header]
    if asked in header:
        return header.index(asked)
    if headers.words(asked) in filter(None, names):
        return names.index(headers.words(asked))
    if re.fullmatch(r"\d{1,5}", asked) and 1 <= int(asked) <= len(header):
        return int(asked) - 1
    error = NoHeartRateColumnError if option == "--bpm-column" else NotReadingsError
    raise error(
        f"has no column {asked!r}; {_columns(header)}. Give {option} a name or a number from 1."
    )


def _no_bpm_column(header: Row) -> NotReadingsError:
    return NoHeartRateColumnError(
        f"has no heart-rate column; {_columns(header)}. If one is, name it with --bpm-column."
    )


def _columns(header: Row) -> str:
    if not any(header):
        return f"it has {len(header)} unnamed columns"
    return f"its columns are {printable(', '.join(filter(None, header)))}"
