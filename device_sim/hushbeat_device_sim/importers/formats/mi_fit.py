"""Mi Fit's `HEARTRATE` table: four names above rows that may hold only a Unix time and a rate.

Its `HEARTRATE_AUTO` table, and those of Zepp, are ordinary ones.
"""

from hushbeat_device_sim.importers.batch import Batch
from hushbeat_device_sim.importers.tables.sheets import Sheet, cell, lowered

_COLUMNS = ("date", "lastsynctime", "heartrate", "timestamp")


def recognises(sheet: Sheet) -> bool:
    return sheet.row_with(_COLUMNS) is not None


def read(sheet: Sheet, batch: Batch) -> None:
    batch.format = "mi_fit"
    index = sheet.row_with(_COLUMNS) or 0
    date, last_sync, bpm, time = map(lowered(sheet.head[index]).index, _COLUMNS)
    for batch.line, row in sheet.below(index):
        if cell(row, bpm) or cell(row, time):
            batch.add_text(cell(row, time) or cell(row, date), cell(row, bpm))
        else:
            batch.add_text(cell(row, date), cell(row, last_sync))
