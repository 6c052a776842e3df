"""Withings' `raw_hr_hr.csv`: each row lists values, and for how long each one held."""

import re

from hushbeat_device_sim.importers.batch import Batch, parse_bpm
from hushbeat_device_sim.importers.problems import OtherDataError
from hushbeat_device_sim.importers.tables.sheets import Sheet, cell, lowered
from hushbeat_device_sim.importers.timestamps import parse_stamp

_COLUMNS = ("start", "duration", "value")


def recognises(sheet: Sheet) -> bool:
    return sheet.row_with(_COLUMNS) is not None and any("[" in "".join(row) for row in sheet.head)


def read(sheet: Sheet, batch: Batch) -> None:
    batch.format = "withings"
    # Steps, altitude and the rest have the same columns, so only the name tells them apart.
    stem = sheet.source.stem
    if stem.startswith("raw_") and not re.search(r"_hr( ?\(?\d+\)?| copy)?$", stem):
        raise OtherDataError("is a Withings table of another measure. Give raw_hr_hr.csv.")
    index = sheet.row_with(_COLUMNS) or 0
    start, duration, value = map(lowered(sheet.head[index]).index, _COLUMNS)
    for batch.line, row in sheet.below(index):
        durations, values = (cell(row, i).strip("[]").split(",") for i in (duration, value))
        if len(durations) != len(values) or not all(_is_seconds(text) for text in durations):
            batch.skip("the durations do not match the values")
            continue
        stamp, later = parse_stamp(cell(row, start)), 0.0
        for seconds, bpm in zip(durations, values, strict=True):
            batch.add(stamp, parse_bpm(bpm), later=later)
            later += float(seconds)


def _is_seconds(text: str) -> bool:
    return bool(re.fullmatch(r"\d{1,9}(\.\d+)?", text.strip()))
