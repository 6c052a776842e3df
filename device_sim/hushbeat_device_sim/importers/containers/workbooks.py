"""Rows of text cells, from each sheet of an xlsx workbook."""

import warnings
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import IO

from hushbeat_device_sim.importers.containers.typed_rows import cell_text
from hushbeat_device_sim.importers.limits import (
    HEAD_ROWS,
    MIB,
    TABLE_COLUMNS,
    WORKBOOK_PART_BYTES,
)
from hushbeat_device_sim.importers.markup import refuse_entities, root_name
from hushbeat_device_sim.importers.problems import DamagedError, FileError, LimitError
from hushbeat_device_sim.importers.source import Source
from hushbeat_device_sim.importers.tables.sheets import Row, Sheet

_EXCEL_ROWS = 1_048_576


def worksheets(source: Source, content: IO[bytes]) -> Iterator[Sheet]:
    import openpyxl  # slow to import, and few files need it

    with _workbook_errors():
        _check_parts(zipfile.ZipFile(content))
        book = openpyxl.load_workbook(content, read_only=True, data_only=True, keep_links=False)
    for worksheet in book.worksheets:
        # Some writers state a wrong size, which would hide rows.
        worksheet.reset_dimensions()
        rows = _rows(worksheet.iter_rows(values_only=True))
        first = list(islice(rows, HEAD_ROWS))
        name = f"{source.name} [{worksheet.title}]" if len(book.worksheets) > 1 else source.name
        if first:
            yield Sheet(name, source, [row for _, row in first], chain(first, rows))


def _check_parts(archive: zipfile.ZipFile) -> None:
    for member in archive.infolist():
        if member.file_size > WORKBOOK_PART_BYTES and "worksheets/" not in member.filename:
            raise LimitError(
                f"holds more than {WORKBOOK_PART_BYTES // MIB} MiB of texts or styles",
                "Save it as CSV.",
            )
        with archive.open(member) as content:
            part = Source(member.filename, content.read, chosen=False)
        refuse_entities(part.head_text)
        if member.filename.endswith((".xml", ".rels")) and part.head and not root_name(part):
            raise DamagedError("a part of the workbook is not XML")


def _rows(values: Iterable[tuple[object, ...]]) -> Iterator[tuple[int, Row]]:
    numbered = enumerate(values, 1)
    while True:
        with _workbook_errors():
            block = list(islice(numbered, 100))
        if not block:
            return
        if block[-1][0] > _EXCEL_ROWS:
            raise LimitError(f"has more than {_EXCEL_ROWS:,} rows", "Save it as CSV.")
        for line, cells in block:
            row = [cell_text(value) for value in cells[:TABLE_COLUMNS]]
            if any(row):
                yield line, row


@contextmanager
def _workbook_errors() -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and features that we never read
            yield
    except FileError:
        raise
    except Exception:  # openpyxl lets any error of its parsers through
        raise DamagedError("the workbook cannot be read") from None
