"""Rows of text cells, from delimited text in any dialect."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from hushbeat_device_sim.importers.limits import HEAD_BYTES, HEAD_ROWS
from hushbeat_device_sim.importers.problems import DamagedError
from hushbeat_device_sim.importers.source import Source, whole_pieces

Row = list[str]
_SEPARATORS = "\t;|,"  # commas last: they may be decimal ones


@dataclass
class Sheet:
    """A table, without its empty rows."""

    name: str
    source: Source
    head: list[Row]
    """The first rows, with their cells trimmed, from which the layout is found."""
    rows: Iterator[tuple[int, Row]]
    """All rows from the first, each with its line number, to read once."""
    damage: DamagedError | None = None
    """The error that stopped the head from being read to its end, if any."""
    ends_mid_line: bool = False
    """Whether the text lacks its last line end. Known once `rows` has been read."""
    typed: bool = False
    """Whether it comes from a file with a schema, so that the first row is surely the header."""
    title: str = ""
    """The table's own name, in a file that may hold several."""
    heart_rate_list: str = ""
    """A column that seems to hold heart rates, and was left out because its cells are lists."""

    def row_with(self, names: Iterable[str]) -> int | None:
        """The index of the first row in the head that has all these lower-case names."""
        wanted = set(names)
        return next((i for i, row in enumerate(self.head) if wanted <= set(lowered(row))), None)

    def below(self, index: int) -> Iterator[tuple[int, Row]]:
        """The rows after `head[index]`."""
        return islice(self.rows, index + 1, None)


def cell(row: Row, column: int) -> str:
    return row[column].strip() if column < len(row) else ""


def filled(rows: Iterable[Row], column: int) -> list[str]:
    """The column's cells that are not empty."""
    return [text for row in rows if (text := cell(row, column))]


def lowered(row: Row) -> Row:
    return [text.lower() for text in row]


def text_sheets(source: Source) -> list[Sheet]:
    """The file as split by each separator that it might use, the likeliest first."""
    sheets = []
    spaced = source.chosen and not any(mark in source.head_text for mark in _SEPARATORS)
    for separator in _SEPARATORS + " " * spaced:
        head: list[Row] = []
        damage = None
        try:
            for _, row in islice(_rows(_lines(source.head_text), separator), HEAD_ROWS):
                head.append([text.strip() for text in row])
        except DamagedError as error:
            damage = error  # raised only later, since this may be the wrong separator, or no table
        if len(source.head) == HEAD_BYTES and 1 < len(head) < HEAD_ROWS:
            head.pop()  # the head may end within it
        sheet = Sheet(source.name, source, head, iter(()), damage)
        sheet.rows = _all_rows(sheet, separator)
        sheets.append(sheet)
    return sorted(sheets, key=_evenly_split_rows, reverse=True)


def _evenly_split_rows(sheet: Sheet) -> int:
    return max(Counter(len(row) for row in sheet.head if len(row) > 1).values(), default=0)


def _all_rows(sheet: Sheet, separator: str) -> Iterator[tuple[int, Row]]:
    def lines() -> Iterator[str]:
        for piece in whole_pieces(sheet.source.text(), _end_of_last_line):
            if piece:
                sheet.ends_mid_line = not piece.endswith(("\n", "\r"))
                yield from _lines(piece)

    previous: Row = []
    last: Row = []
    line = 0
    for line, row in _rows(lines(), separator):
        previous, last = last, row
        yield line, row
    if sheet.ends_mid_line and previous and _is_cut(last, previous):
        raise DamagedError(f"it ends in the middle of line {line}")


def _rows(lines: Iterable[str], separator: str) -> Iterator[tuple[int, Row]]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 0
    try:
        for row in reader:
            text = "".join(row)
            if reader.line_num > line + 1 and _swallowed_rows(text, separator):
                raise csv.Error
            line = reader.line_num
            if text.strip():
                yield line, row
    except csv.Error:
        raise DamagedError(f"line {line + 1} has an unclosed quote or an endless cell") from None


def _swallowed_rows(text: str, separator: str) -> bool:
    """Tells a stray quote, which takes in the rows below it, from a note with a line break."""
    lines = text.split("\n")[1:]
    return any(separator in line and re.search(r"\d:\d\d|\d{9}", line) for line in lines)


def _lines(text: str) -> Iterable[str]:
    return io.StringIO(text.replace("\0", "").replace("\ufeff", ""), newline=None)


def _end_of_last_line(text: str) -> int:
    # A final carriage return may be the first half of a line end.
    return max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1


def _is_cut(last: Row, previous: Row) -> bool:
    """Whether the last row looks cut off: shaped like the row above it, but shorter."""
    cut, whole = ([re.sub(r"\d+", "0", text) for text in row] for row in (last, previous))
    if len(last) < len(previous):  # unless it is a footer
        return any(a and b.startswith(a) for a, b in zip(cut, whole, strict=False))
    end, whole_end = (re.sub(r"\d", "0", row[-1]).partition(".000")[0] for row in (last, previous))
    return ":" in whole_end and whole_end.startswith(end) and 0 < len(end) < len(whole_end)
