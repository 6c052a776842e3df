"""Empatica E4's `HR.csv`: the start, the sample rate, then one value a line."""

import re
from itertools import pairwise

from hushbeat_device_sim.importers.batch import Batch, parse_bpm
from hushbeat_device_sim.importers.problems import OtherDataError
from hushbeat_device_sim.importers.tables.sheets import Sheet, cell
from hushbeat_device_sim.importers.timestamps import parse_stamp

# Skin conductance, temperature and blood volume have the same layout, at 4 Hz and more.
_OTHER_SENSORS_HZ = 4


def recognises(sheet: Sheet) -> bool:
    return _start_row(sheet) is not None


def read(sheet: Sheet, batch: Batch) -> None:
    batch.format, batch.utc = "empatica_e4", True
    index = _start_row(sheet) or 0
    start, hertz = parse_stamp(sheet.head[index][0]), parse_bpm(sheet.head[index + 1][0])
    if hertz >= _OTHER_SENSORS_HZ and not re.search(r"hr|heart", sheet.source.stem):
        raise OtherDataError("is from another of an Empatica E4's sensors. Give HR.csv.")
    for sample, (batch.line, row) in enumerate(sheet.below(index + 1)):
        batch.add(start, parse_bpm(cell(row, 0)), later=sample / hertz)


def _start_row(sheet: Sheet) -> int | None:
    """The index of the row with the start time: one cell, above one cell with the sample rate."""
    for index, (start, rate) in enumerate(pairwise(sheet.head)):
        if start[0][:1].isdecimal():
            alone = not any("".join(row[1:]) for row in sheet.head[index:])
            return (
                index if alone and parse_stamp(start[0]) and 0 < parse_bpm(rate[0]) < 1e3 else None
            )
    return None
