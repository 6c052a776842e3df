"""Finds the header, the dates and the persons of a table of signals."""

import re
from dataclasses import dataclass

from hushbeat_device_sim.importers.options import ReadOptions
from hushbeat_device_sim.importers.problems import NotReadingsError, printable
from hushbeat_device_sim.importers.tables import headers
from hushbeat_device_sim.importers.tables.layout import asked_column
from hushbeat_device_sim.importers.tables.partitions import add_partition_columns
from hushbeat_device_sim.importers.tables.person_column import find_person_column
from hushbeat_device_sim.importers.tables.sheets import Row, Sheet, cell, filled
from hushbeat_device_sim.importers.tables.signal_columns import column_key, signal_named
from hushbeat_device_sim.importers.tables.time_columns import TimeColumns, find_time_columns
from hushbeat_device_sim.importers.timestamps import is_midnight, kind_of_cell

_TIMES_OF_DAY = {"time", "timestamp", "datetime", "date time", "hour", "minute"}
_DATE = re.compile(r"\d[-/. ]\w+[-/. ]\d")  # a large number could pass for a date too


@dataclass(frozen=True)
class SignalLayout:
    header_row: int
    header: Row
    time: TimeColumns
    daily: bool
    """Whether the first rows each stand for a day."""
    person: int | None
    signals: dict[int, str]
    """The columns of built-in signals."""
    others: list[int]
    remarks: list[str]


def find_signal_layout(
    sheet: Sheet, options: ReadOptions, bpm: int | None = None
) -> SignalLayout | None:
    """None if the table has no header with a time. `bpm` is a column read as heart rate."""
    rows = enumerate(sheet.head[:1] if sheet.typed else sheet.head[:-1])
    weights = {index: weight for index, row in rows if any(weight := _weight(row))}
    if not weights or len(sheet.head) < 2:
        return None
    index = max(weights, key=weights.__getitem__)
    add_partition_columns(sheet, index)
    header, data = sheet.head[index], sheet.head[index + 1 :]
    remarks: list[str] = []
    signals = _signal_columns(header, data, remarks)
    free = [i for i in range(len(header)) if i not in signals and i != bpm]
    if asked := options.person_column:
        person = None if asked.lower() == "none" else asked_column(header, asked, "--person-column")
    else:
        dated = [i for i in free if headers.time_rank(header[i]) == headers.USUAL_TIME]
        times = [" ".join(cell(row, i) for i in dated) for row in data]
        person = find_person_column(header, data, free, times, remarks)
    persons = ["" if person is None else cell(row, person) for row in data]
    time = _time_columns(header, data, free, persons, options.time_column, remarks)
    if time is None or time.undated:
        if signals and sheet.source.chosen and person is not None:
            raise NotReadingsError(
                f"has {next(iter(signals.values()))}, but no column of dates that can be read. "
                "Write dates like 2026-03-01, and name their column with --time-column."
            )
        return None
    daily = not time.spans and _one_a_day([time.text(row) for row in data], persons)
    others = [i for i in free if i != person and i not in time.columns and header[i]]
    return SignalLayout(index, header, time, daily, person, signals, others, remarks)


def _weight(row: Row) -> tuple[bool, bool]:
    """How much a row looks like the header."""
    names = [name for name in row if name and not kind_of_cell(name)]
    if len(names) < 2:
        return False, False
    timed = headers.USUAL_TIME in map(headers.time_rank, names)
    return any(map(signal_named, names)), timed and any(map(headers.person_rank, names))


def _signal_columns(header: Row, data: list[Row], remarks: list[str]) -> dict[int, str]:
    """One column for each signal: that of its own name, or else the first."""
    found: dict[str, int] = {}
    for column, name in enumerate(header):
        if not (signal := signal_named(name)) or _holds_dates(data, column):
            continue
        if signal not in found or column_key(name) == signal:
            found[signal] = column
    if renamed := [
        f"{printable(header[column], 40)!r} for {signal}"
        for signal, column in found.items()
        if column_key(header[column]) != signal
    ]:
        remarks.append(f"Took {', '.join(renamed)}.")
    return {column: signal for signal, column in found.items()}


def _holds_dates(data: list[Row], column: int) -> bool:
    """Whether a column named like a signal gives its days, as Fitabase's `SleepDay` does."""
    texts = [text for row in data if (text := cell(row, column))]
    dates = sum(
        kind_of_cell(text) in ("date", "instant") and bool(_DATE.search(text)) for text in texts
    )
    return 2 * dates > len(texts)


def _time_columns(
    header: Row,
    data: list[Row],
    free: list[int],
    persons: list[str],
    asked: str | None,
    remarks: list[str],
) -> TimeColumns | None:
    """A date that tells each person's rows apart wins over a bedtime or the like beside it."""
    if not asked and _TIMES_OF_DAY.isdisjoint(map(headers.words, header)):
        for column in sorted(free, key=lambda i: headers.words(header[i]) not in ("date", "day")):
            texts = [cell(row, column) for row in data]
            named = headers.time_rank(header[column]) == headers.USUAL_TIME
            if named and _one_a_day(texts, persons) and ":" not in texts[0]:
                return TimeColumns(None, (column,))
    visible = [[cell(row, i) if i in free else "" for i in range(len(header))] for row in data]
    chosen = asked_column(header, asked, "--time-column") if asked else None
    notes: list[str] = []
    time = find_time_columns(header, visible, -1, chosen, persons, notes)
    if time and not time.dates_only and filled(data, time.columns[0]):
        remarks += notes
    return time


def _one_a_day(texts: list[str], persons: list[str]) -> bool:
    """Whether the texts are dates, but for a few, and seldom repeat for a person."""
    dates = sum(kind_of_cell(text) == "date" or is_midnight(text) for text in texts)
    return dates >= 0.9 * len(texts) and 2 * len(set(zip(persons, texts, strict=True))) > len(texts)
