"""A table with a date and a column for each signal, such as steps or the resting rate."""

import math
import re
from array import array
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Generic, TypeVar

import numpy as np

from hushbeat_core.arrays import Floats, Ints
from hushbeat_device_sim.importers.batch import BAD_TIME, Batch, person_name
from hushbeat_device_sim.importers.date_order import ORDERS, settle_order
from hushbeat_device_sim.importers.problems import (
    FileError,
    NotReadingsError,
    OtherDataError,
    printable,
)
from hushbeat_device_sim.importers.readings import SignalValues
from hushbeat_device_sim.importers.tables import headers
from hushbeat_device_sim.importers.tables.sheets import Row, Sheet, cell
from hushbeat_device_sim.importers.tables.signal_columns import column_key, column_values
from hushbeat_device_sim.importers.tables.signal_layout import SignalLayout, find_signal_layout
from hushbeat_device_sim.importers.timestamps import EARLIEST, LATEST, Stamp, parse_stamp
from hushbeat_privacy.signals import BUILT_IN

# A wearer's day is that of their own clock, so an offset is not taken off.
_OFFSET = re.compile(r"(?<=:\d\d)(\.\d+)?(Z| ?[+-]\d\d:?\d\d)$")
_parse_stamp = lru_cache(maxsize=8192)(lambda text: parse_stamp(_OFFSET.sub("", text)))
_NAMED_COLUMNS = 12
_Cell = TypeVar("_Cell")


def read(splits: Sequence[Sheet], batch: Batch) -> bool:
    """Read a table that has no heart rates, if it is one of signals."""
    for sheet in splits:
        layout = find_signal_layout(sheet, batch.options)
        if layout and _is_wanted(sheet, layout, batch):
            table = SignalTable(layout, batch)
            try:
                for line, row in sheet.below(layout.header_row):
                    table.add(line, row)
                table.finish()
            except FileError as error:
                if sheet.source.chosen:
                    raise
                raise NotReadingsError(str(error)) from None  # it must not stop an export's rest
            if layout.signals and not batch.signals:
                raise OtherDataError("has no values under its signals. Export it again with them.")
            return bool(batch.signals)
    return False


def _is_wanted(sheet: Sheet, layout: SignalLayout, batch: Batch) -> bool:
    """An export holds the same steps many times over, so only what is plain is taken from one."""
    alone, named = sheet.source.chosen and not sheet.title, layout.person is not None
    if layout.signals:
        return (layout.daily and (named or sheet.source.chosen)) or (alone and named)
    if layout.person is None or batch.options.bpm_column:
        return False
    sure = headers.person_rank(layout.header[layout.person]) >= headers.SURE_PERSON
    return alone and layout.daily and (sure or bool(batch.options.person_column))


def read_beside_heart_rates(sheet: Sheet, bpm: int, batch: Batch) -> None:
    """In a table of daily heart rates, pick up the other signals as its rows go by."""
    try:
        layout = find_signal_layout(sheet, batch.options, bpm)
    except NotReadingsError:
        return
    if layout is None:
        return
    once_a_day = [name for name in layout.signals.values() if BUILT_IN[name].daily]
    if once_a_day and not layout.daily and sheet.source.chosen:
        batch.remarks.append(
            f"Left out {', '.join(once_a_day)}, since the rows are not days. For daily signals, "
            "give it one row a day, and a column `date` with no time of day."
        )
    if not (layout.signals and layout.daily and _is_wanted(sheet, layout, batch)):
        return

    def passing(rows: Iterator[tuple[int, Row]]) -> Iterator[tuple[int, Row]]:
        own = Batch(batch.options, None)  # the heart rates count the rows that are skipped
        table = SignalTable(layout, own)
        for index, (line, row) in enumerate(rows):
            if index > layout.header_row:
                table.add(line, row)
            yield line, row
        try:
            table.finish()
        except FileError as error:
            own.remarks = [f"Its other signals are not read, as it {error}"]
        batch.signals = own.signals
        batch.remarks += [remark for remark in own.remarks if remark not in batch.remarks]

    sheet.rows = passing(sheet.rows)


class _Column(Generic[_Cell]):
    """A column's cells as numbers into its distinct values, so that each is parsed once."""

    def __init__(self) -> None:
        self.distinct: dict[_Cell, int] = {}
        self._codes = array("i")

    def append(self, value: _Cell) -> None:
        self._codes.append(self.distinct.setdefault(value, len(self.distinct)))

    @property
    def codes(self) -> Ints:
        return np.array(self._codes, np.int64)


class SignalTable:
    """Collects a table's rows, and hands its signals and labels to the batch."""

    def __init__(self, layout: SignalLayout, batch: Batch) -> None:
        self._layout, self._batch = layout, batch
        self._persons, self._stamps = _Column[str](), _Column[Stamp]()
        self._cells = {column: _Column[str]() for column in (*layout.signals, *layout.others)}
        self._labels = [(column_key(layout.header[i]), i) for i in layout.others]
        time = layout.time
        self._stamp_of = (
            time.parser(layout.header, batch)
            if time.spans
            else lambda row: _parse_stamp(time.text(row))
        )

    def add(self, line: int, row: Row) -> None:
        layout, batch = self._layout, self._batch
        batch.line = line
        person = "" if layout.person is None else person_name(cell(row, layout.person))
        if "".join(row[len(layout.header) :]).strip():
            batch.skip("more cells than the header has")
        elif layout.person is not None and not person:
            batch.skip("no person")
        elif (stamp := self._stamp_of(row)) is None:
            batch.skip(BAD_TIME)
        else:
            self._persons.append(person)
            self._stamps.append(stamp)
            for column, cells in self._cells.items():
                cells.append(cell(row, column))
            batch.labels.offer(person, ((key, cell(row, i)) for key, i in self._labels))

    def finish(self) -> None:
        layout, batch = self._layout, self._batch
        batch.line = 0
        batch.remarks += layout.remarks
        persons, person = tuple(self._persons.distinct), self._persons.codes
        time = self._times()
        dated = (time >= EARLIEST) & (time < LATEST)
        batch.skip(BAD_TIME, int((~dated).sum()))
        for column in self._cells:
            values = self._values(column)
            if (kept := dated & np.isfinite(values)).any():
                key = column_key(layout.header[column])
                found = SignalValues(key, persons, person[kept], time[kept], values[kept])
                name = layout.signals.get(column, key)
                if column in layout.signals or (name and name not in BUILT_IN):
                    batch.signals[name] = found
        batch.format = "daily" if layout.daily else "signals"
        if others := [repr(printable(layout.header[i], 40)) for i in layout.others]:
            listed = ", ".join(others[:_NAMED_COLUMNS]) + ", ..." * (len(others) > _NAMED_COLUMNS)
            hint = "" if layout.signals else " If one holds heart rates, give --bpm-column."
            batch.remarks.append(
                "These columns are no built-in signal, and are used only where a plan has a "
                f"signal or a dimension of that name, or for the cohort: {listed}.{hint}"
            )

    def _times(self) -> Floats:
        asked, stamps = self._batch.options.date_order, self._stamps.distinct
        order = "ymd"
        if unsettled := list(dict.fromkeys(day for _, _, day in stamps if day)):
            order = settle_order(unsettled, asked, None)
            if order != asked:
                self._batch.remarks.append(f"Dates were read {ORDERS[order]}.")
        times = [
            time + ((day.midnight(order) or math.nan) if day else 0) for time, _, day in stamps
        ]
        return np.array(times, np.float64)[self._stamps.codes]

    def _values(self, column: int) -> Floats:
        """NaN for no reading. A column that is mostly text has none."""
        header, cells = self._layout.header[column], self._cells[column]
        signal, remarks = self._layout.signals.get(column), list[str]()
        values = column_values(header, signal, list(cells.distinct), remarks)[cells.codes]
        texts = int(np.isinf(values).sum())
        if signal is None and texts > np.isfinite(values).sum():
            return np.full(len(values), np.nan)
        left_out = {"that are not numbers": texts}
        if signal:
            counted, (low, high) = BUILT_IN[signal].is_reading(values), BUILT_IN[signal].limits
            beyond = np.isfinite(values) & ((values < low) | (values > high))
            left_out[f"that are outside {low:g} to {high:g}"] = int(beyond.sum())
            left_out["that are 0, which means no reading"] = int((~counted & (values == 0)).sum())
            values[~counted] = np.nan
        self._batch.remarks += remarks + [
            f"Left out the values of {printable(header, 40)!r} {why}: {count:,}."
            for why, count in left_out.items()
            if count
        ]
        return values
