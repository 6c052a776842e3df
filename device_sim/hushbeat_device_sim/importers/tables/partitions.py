"""Columns that a data lake keeps in its folder names, as in `person=ada/date=2026-03-01/`."""

import re
from urllib.parse import unquote

from hushbeat_device_sim.importers.tables.sheets import Row, Sheet

_FOLDER = re.compile(r"(?:^|(?<=[/\\]))([^/\\=]+)=([^/\\]*)(?=[/\\])")
_NULL = "__HIVE_DEFAULT_PARTITION__"


def add_partition_columns(sheet: Sheet, header_row: int) -> None:
    """Give the sheet a column for each `name=value` folder above its file, after its own."""
    header = sheet.head[header_row]
    partitions = {
        unquote(name): "" if value == _NULL else unquote(value)
        for name, value in _FOLDER.findall(sheet.source.name)
        if unquote(name) not in header
    }
    if not partitions:
        return
    width, values = len(header), list(partitions.values())

    def widened(row: Row) -> Row:
        return [*row[:width], *[""] * (width - len(row)), *values, *row[width:]]

    sheet.head[header_row:] = [[*header, *partitions], *map(widened, sheet.head[header_row + 1 :])]
    sheet.rows = ((line, widened(row)) for line, row in sheet.rows)
