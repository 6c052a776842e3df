"""Turns rows of typed cells into a sheet of the texts that the same table has as CSV."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, time, timedelta
from itertools import chain, islice
from typing import Any

from hushbeat_device_sim.importers import limits
from hushbeat_device_sim.importers.problems import LimitError
from hushbeat_device_sim.importers.source import Source
from hushbeat_device_sim.importers.tables import headers
from hushbeat_device_sim.importers.tables.sheets import Row, Sheet


def typed_sheet(
    source: Source,
    header: Sequence[str],
    rows: Iterable[Row],
    title: str = "",
    lists: Mapping[str, str] | None = None,
) -> Sheet:
    """`title` names the table, in a file that holds several.

    `lists` has the columns that were left out as lists, each with the names of its fields.
    """
    if len(header) > limits.TABLE_COLUMNS:
        raise LimitError(
            f"has more than {limits.TABLE_COLUMNS:,} columns", "Save only those that are needed."
        )
    names = [name.strip() for name in header]
    numbered = chain([(0, names)], (pair for pair in enumerate(rows, 1) if any(pair[1])))
    first = list(islice(numbered, limits.HEAD_ROWS))
    head = [[text.strip() for text in row] for _, row in first]
    name = f"{source.name} [{title}]" if title else source.name
    sheet = Sheet(name, source, head, chain(first, numbered), typed=True, title=title)
    for column, fields in (lists or {}).items():
        if any(headers.bpm_rank(text) > headers.VALUE for text in (column, *fields.split())):
            sheet.heart_rate_list = column
    return sheet


def cell_text(value: object) -> str:
    if isinstance(value, str):
        return value.strip()
    if value is None:
        return ""
    if isinstance(value, float):
        # A column of whole numbers turns into floats as soon as it has a gap.
        return "" if math.isnan(value) else repr(value).removesuffix(".0")
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        minutes, seconds = divmod(value.total_seconds(), 60)
        return f"{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    if isinstance(value, bytes):
        return value[:200].decode(errors="backslashreplace")
    return str(value)


def flat_fields(record: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, object]]:
    """The record's values other than lists, with nested keys joined as in `key.userId`."""
    for name, value in record.items():
        if isinstance(value, dict):
            yield from flat_fields(value, f"{prefix}{name}.")
        elif not isinstance(value, list):
            yield prefix + name, value


def check_expansion(unpacked_bytes: int, rows: int, file_bytes: int) -> None:
    """Refuses a compressed table that unpacks to more than an archive of its size may."""
    most = limits.FREE_EXPANSION_BYTES + limits.EXPANSION_RATIO * file_bytes
    if max(unpacked_bytes, rows * limits.ROW_BYTES) > most:
        raise LimitError(
            f"expands to more than {limits.EXPANSION_RATIO} times its size",
            "If you trust it, save it as CSV.",
        )


def oversized_block() -> LimitError:
    return LimitError(
        f"has a block of rows of more than {limits.BLOCK_BYTES // limits.MIB} MiB",
        "Save it again without its largest columns, or in smaller blocks.",
    )
