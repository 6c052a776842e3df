"""Samsung Health's tables: a line that names the table, then the header. Times are UTC."""

from hushbeat_device_sim.readers.batch import Batch
from hushbeat_device_sim.readers.problems import NotReadingsError
from hushbeat_device_sim.readers.sheets import Sheet, cell, lowered


def recognises(sheet: Sheet) -> bool:
    return any(text.startswith("com.samsung.") for text in lowered(sheet.head[0]))


def read(sheet: Sheet, batch: Batch) -> None:
    batch.format, batch.utc = "samsung", True
    # Stress and oxygen tables have a heart-rate column too, but repeat the heart-rate table.
    if any("heart_rate" in text for text in lowered(sheet.head[0])):
        for index, row in enumerate(sheet.head):
            names = [name.rpartition(".")[2] for name in lowered(row)]
            if "start_time" in names and "heart_rate" in names:
                time, bpm = names.index("start_time"), names.index("heart_rate")
                for batch.line, cells in sheet.below(index):
                    batch.add_text(cell(cells, time), cell(cells, bpm))
                return
    raise NotReadingsError(
        "is a Samsung Health table without readings. Give the one named tracker.heart_rate."
    )
