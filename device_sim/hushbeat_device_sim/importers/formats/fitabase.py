"""Fitabase's `heartrate_seconds` table: many people, local times, month first."""

from dataclasses import replace

from hushbeat_device_sim.importers.batch import Batch
from hushbeat_device_sim.importers.formats import table
from hushbeat_device_sim.importers.tables import headers
from hushbeat_device_sim.importers.tables.layout import find_layout
from hushbeat_device_sim.importers.tables.sheets import Sheet, lowered


def recognises(sheet: Sheet) -> bool:
    if sheet.typed and not _has_am_or_pm(sheet):  # any table of a database may have these columns
        return False
    return any(
        {"id", "time", "value"} <= set(lowered(row))
        and not any(headers.is_kind(name) or headers.bpm_rank(name) > headers.VALUE for name in row)
        for row in sheet.head
    )


def read(sheet: Sheet, batch: Batch) -> None:
    batch.format = "fitabase"
    # Without AM and PM, a spreadsheet has rewritten the dates in its own country's order.
    if _has_am_or_pm(sheet):
        batch.usual_date_order = "mdy"
    options = replace(
        batch.options,
        time_column="time",
        bpm_column="value",
        person_column=batch.options.person_column or "id",
    )
    table.read_rows(sheet, find_layout(sheet, options), batch)


def _has_am_or_pm(sheet: Sheet) -> bool:
    return any(text.endswith((" am", " pm")) for row in sheet.head for text in lowered(row))
