"""Mi Fitness's `hlth_center_fitness_data.csv`: every measure in one table, each value as JSON."""

import json

from hushbeat_device_sim.importers.batch import Batch, person_name
from hushbeat_device_sim.importers.json_records import text_at
from hushbeat_device_sim.importers.problems import OtherDataError
from hushbeat_device_sim.importers.tables.sheets import Sheet, cell, lowered

_COLUMNS = ("key", "time", "value")
_HEART_RATE_KEYS = ("heart_rate", "single_heart_rate")


def recognises(sheet: Sheet) -> bool:
    index = sheet.row_with(_COLUMNS)
    if index is None:
        return False
    value = lowered(sheet.head[index]).index("value")
    return any(cell(row, value).startswith("{") for row in sheet.head[index + 1 :])


def read(sheet: Sheet, batch: Batch) -> None:
    batch.format, batch.one_account = "mi_fitness", True
    index = sheet.row_with(_COLUMNS) or 0
    names = lowered(sheet.head[index])
    if "tag" in names:
        raise OtherDataError(
            "is Mi Fitness's table of daily summaries. Give hlth_center_fitness_data.csv."
        )
    key, time, value = map(names.index, _COLUMNS)
    for batch.line, row in sheet.below(index):
        if cell(row, key).lower() not in _HEART_RATE_KEYS:
            continue
        try:
            reading = json.loads(cell(row, value))
        except (ValueError, RecursionError):
            batch.skip("the value is not valid JSON")
        else:
            person = person_name(cell(row, names.index("uid"))) if "uid" in names else ""
            when = text_at(reading, "time") or cell(row, time)
            batch.add_text(when, text_at(reading, "bpm"), person)
