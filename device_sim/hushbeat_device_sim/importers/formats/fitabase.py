"""Fitabase's `heartrate_seconds` table: many people, local times, month first."""

from dataclasses import replace

from hushbeat_device_sim.importers import headers
from hushbeat_device_sim.importers.batch import Batch
from hushbeat_device_sim.importers.formats import table
from hushbeat_device_sim.importers.layout import find_layout
from hushbeat_device_sim.importers.sheets import Sheet, lowered


def recognises(sheet: Sheet) -> bool:
    return any(
        {"id", "time", "value"} <= set(lowered(row))
        and not any(headers.is_kind(name) or headers.bpm_rank(name) > 1 for name in row)
        for row in sheet.head
    )


def read(sheet: Sheet, batch: Batch) -> None:
    batch.format = "fitabase"
    # Without AM and PM, a spreadsheet has rewritten the dates in its own country's order.
    if any(text.endswith((" am", " pm")) for row in sheet.head for text in lowered(row)):
        batch.usual_date_order = "mdy"
    options = replace(
        batch.options,
        time_column="time",
        bpm_column="value",
        person_column=batch.options.person_column or "id",
    )
    table.read_rows(sheet, find_layout(sheet, options), batch)
