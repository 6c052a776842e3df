"""Empatica E4's `HR.csv`: the start, the sample rate, then one value a line."""

import re

from hushbeat_device_sim.readers.batch import Batch, parse_bpm
from hushbeat_device_sim.readers.problems import NotReadingsError
from hushbeat_device_sim.readers.sheets import Sheet, cell
from hushbeat_device_sim.readers.stamps import parse_stamp

# Skin conductance, temperature and blood volume have the same layout, at 4 Hz and more.
_OTHER_SENSORS_HZ = 4


def recognises(sheet: Sheet) -> bool:
    if len(sheet.head) < 2 or any("".join(row[1:]) for row in sheet.head):
        return False
    return parse_stamp(sheet.head[0][0]) is not None and 0 < parse_bpm(sheet.head[1][0]) <= 1000


def read(sheet: Sheet, batch: Batch) -> None:
    batch.format, batch.utc = "empatica_e4", True
    start, hertz = parse_stamp(sheet.head[0][0]), parse_bpm(sheet.head[1][0])
    if hertz >= _OTHER_SENSORS_HZ and not re.search(r"hr|heart", sheet.source.stem):
        raise NotReadingsError("is from another of an Empatica E4's sensors. Give HR.csv.")
    for sample, (batch.line, row) in enumerate(sheet.below(1)):
        batch.add(start, parse_bpm(cell(row, 0)), later=sample / hertz)
