"""Fitabase's `heartrate_seconds` table: many people, local times, month first."""

from dataclasses import replace

from hushbeat_device_sim.readers.batch import Batch
from hushbeat_device_sim.readers.formats import table
from hushbeat_device_sim.readers.layout import find_layout
from hushbeat_device_sim.readers.sheets import Sheet, lowered


def recognises(sheet: Sheet) -> bool:
    return any(sorted(filter(None, lowered(row))) == ["id", "time", "value"] for row in sheet.head)


def read(sheet: Sheet, batch: Batch) -> None:
    batch.format, batch.usual_date_order = "fitabase", "mdy"
    options = replace(batch.options, time_column="time", bpm_column="value", person_column="id")
    table.read_rows(sheet, find_layout(sheet, options), batch)
