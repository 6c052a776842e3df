"""Samsung Health's tables: a line that names the table, then the header. Times are UTC."""

import re

from hushbeat_device_sim.importers.batch import Batch
from hushbeat_device_sim.importers.problems import OtherDataError
from hushbeat_device_sim.importers.tables.sheets import Sheet, cell, lowered

_NAME = re.compile(r"com\.samsung\.[\w.]+")


def recognises(sheet: Sheet) -> bool:
    return bool(_table_name(sheet))


def read(sheet: Sheet, batch: Batch) -> None:
    batch.format, batch.utc = "samsung", True
    # Stress and oxygen tables have a heart-rate column too, but are not read for it.
    if "heart_rate" in _table_name(sheet):
        for index, row in enumerate(sheet.head):
            names = [name.rpartition(".")[2] for name in lowered(row)]
            if "start_time" in names and "heart_rate" in names:
                time, bpm = names.index("start_time"), names.index("heart_rate")
                for batch.line, cells in sheet.below(index):
                    batch.add_text(cell(cells, time), cell(cells, bpm))
                return
    raise OtherDataError(
        "is a Samsung Health table without readings. Give the one named tracker.heart_rate."
    )


def _table_name(sheet: Sheet) -> str:
    """From the line above the header or, where someone has deleted that, from the header."""
    for row in map(lowered, sheet.head):
        texts = [text for text in row if text and not text.isdecimal()]
        for text in texts:
            if _NAME.fullmatch(text) and (len(texts) == 1 or text.endswith(".start_time")):
                return text
    return ""
