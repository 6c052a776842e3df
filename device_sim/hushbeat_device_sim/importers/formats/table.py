"""Any table with a time and a heart-rate column. With persons too, it is a `population`."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from hushbeat_device_sim.importers import headers
from hushbeat_device_sim.importers.batch import Batch, parse_bpm
from hushbeat_device_sim.importers.layout import Layout, find_layout
from hushbeat_device_sim.importers.problems import DamagedError, NotReadingsError
from hushbeat_device_sim.importers.sheets import Row, Sheet, cell

# Takeout writes its daily resting rates under the same header as its readings.
_OTHER_MEASURES = re.compile(r"resting|variability|zone")
_LOWEST_WHOLE_BPM = 25


def read(splits: Sequence[Sheet], batch: Batch) -> None:
    sheet, layout = _first_layout(splits, batch)
    if not sheet.source.chosen and _OTHER_MEASURES.search(sheet.source.stem):
        raise NotReadingsError("is named for another measure. Give it alone to read it.")
    batch.format = "table" if layout.person is None else "population"
    if layout.header_row > 0:
        batch.remarks.append(f"Rows taken for titles, above the header: {layout.header_row}.")
    read_rows(sheet, layout, batch)


def read_rows(sheet: Sheet, layout: Layout, batch: Batch) -> None:
    """The readings below the header. Formats that are plain tables underneath come here too."""
    batch.remarks += layout.remarks
    stamp_of = layout.time.parser(layout.header, batch)
    width, person = len(layout.header), ""
    row: Row = []
    for batch.line, row in sheet.below(layout.header_row):
        if len(row) > width and "".join(row[width:]).strip():
            # An unquoted separator, such as a decimal comma, has shifted the cells.
            batch.skip("more cells than the header has")
        elif layout.kind is not None and not _is_heart_rate(cell(row, layout.kind)):
            batch.skip("a measure other than heart rate")
        elif layout.person is not None and not (person := _name(cell(row, layout.person))):
            batch.skip("no person")
        else:
            batch.add(stamp_of(row), parse_bpm(cell(row, layout.bpm)), person)
    if (
        sheet.ends_mid_line
        and layout.bpm == len(row) - 1
        and 0 < parse_bpm(row[-1]) < _LOWEST_WHOLE_BPM
    ):
        raise DamagedError(f"it seems to end in the middle of a number, in line {batch.line}")


def _first_layout(splits: Sequence[Sheet], batch: Batch) -> tuple[Sheet, Layout]:
    errors = []
    for sheet in splits:
        try:
            return sheet, find_layout(sheet, batch.options)
        except NotReadingsError as error:
            errors.append(error)
    raise errors[0]


@lru_cache(maxsize=4096)
def _name(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).split())


@lru_cache(maxsize=4096)
def _is_heart_rate(kind: str) -> bool:
    return headers.bpm_rank(kind) >= 3
