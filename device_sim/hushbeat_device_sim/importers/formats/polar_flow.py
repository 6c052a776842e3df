"""Polar Flow's session CSV: a one-row summary with the local start, then elapsed times."""

from hushbeat_device_sim.importers.batch import Batch, parse_bpm
from hushbeat_device_sim.importers.problems import DamagedError
from hushbeat_device_sim.importers.tables.sheets import Sheet, cell, lowered
from hushbeat_device_sim.importers.timestamps import parse_elapsed, parse_stamp

_SUMMARY = {"date", "start time"}
_SAMPLES = {"time", "hr (bpm)"}


def recognises(sheet: Sheet) -> bool:
    summary, samples = sheet.row_with(_SUMMARY), sheet.row_with(_SAMPLES)
    return summary is not None and samples is not None and summary + 1 < samples


def read(sheet: Sheet, batch: Batch) -> None:
    batch.format, batch.usual_date_order = "polar_flow", "dmy"
    summary, samples = sheet.row_with(_SUMMARY), sheet.row_with(_SAMPLES)
    assert summary is not None and samples is not None
    facts = dict(zip(lowered(sheet.head[summary]), sheet.head[summary + 1], strict=False))
    start = batch.anchor(parse_stamp(f"{facts.get('date')} {facts.get('start time')}"))
    if start is None:
        raise DamagedError("the session's date or start time cannot be read")
    names = lowered(sheet.head[samples])
    time, bpm = names.index("time"), names.index("hr (bpm)")
    for batch.line, row in sheet.below(samples):
        elapsed = parse_elapsed(cell(row, time))
        batch.add(None if elapsed is None else start, parse_bpm(cell(row, bpm)), later=elapsed or 0)
