"""Garmin data as Labfront exports it: a block about the participant, then the samples."""

from hushbeat_device_sim.importers.batch import Batch
from hushbeat_device_sim.importers.problems import OtherDataError
from hushbeat_device_sim.importers.tables.sheets import Sheet, cell, lowered


def recognises(sheet: Sheet) -> bool:
    return any("unixtimestampinms" in lowered(row) for row in sheet.head)


def read(sheet: Sheet, batch: Batch) -> None:
    batch.format = "garmin_labfront"
    person = ""
    for index, names in enumerate(map(lowered, sheet.head)):
        if "participantid" in names and index + 1 < len(sheet.head):
            person = cell(sheet.head[index + 1], names.index("participantid"))
        if "unixtimestampinms" in names and "beatsperminute" in names:
            time, bpm = names.index("unixtimestampinms"), names.index("beatsperminute")
            for batch.line, row in sheet.below(index):
                batch.add_text(cell(row, time), cell(row, bpm), person)
            return
    raise OtherDataError(
        "is a Labfront table without the column beatsPerMinute. Give a heart-rate table."
    )
