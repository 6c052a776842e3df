"""Open mHealth heart-rate data points, with or without their headers."""

import math
from typing import Any

from hushbeat_core.times import DAY
from hushbeat_device_sim.importers.batch import LONGEST_READING, Batch, parse_bpm
from hushbeat_device_sim.importers.json_records import dig, has_keys, records, text_at
from hushbeat_device_sim.importers.source import Source
from hushbeat_device_sim.importers.timestamps import Stamp, parse_stamp

_FRAME = "effective_time_frame"
_UNIT_SECONDS = {"ms": 0.001, "sec": 1, "s": 1, "min": 60, "h": 3600, "d": DAY, "wk": 7 * DAY}
_UNIT_SECONDS |= {"Mo": 30 * DAY, "yr": 365 * DAY}


def recognises(source: Source) -> bool:
    return has_keys(source, _FRAME) or has_keys(source, "schema_id", "body")


def read(source: Source, batch: Batch) -> None:
    batch.format = "open_mhealth"
    wrapped = has_keys(source, "body")
    for point in records(source, lambda record: ("body" if wrapped else _FRAME) in record):
        body = point["body"] if wrapped else point
        if dig(body, "heart_rate") is None:
            continue
        if text_at(body, "descriptive_statistic") not in ("", "average", "median"):
            batch.skip("a statistic, such as a maximum, and no reading")
        else:
            start, seconds = _start_and_length(dig(body, _FRAME))
            batch.averaged = seconds > LONGEST_READING
            bpm = parse_bpm(text_at(body, "heart_rate", "value"))
            batch.add(start, bpm, text_at(point, "header", "user_id"))


def _start_and_length(frame: Any) -> tuple[Stamp | None, float]:
    """A time frame is an instant, a date, or any two of a start, an end and a duration."""
    if instant := text_at(frame, "date_time"):
        return parse_stamp(instant), 0
    interval = dig(frame, "time_interval")
    start, end = (parse_stamp(text_at(interval, f"{side}_date_time")) for side in ("start", "end"))
    unit = _UNIT_SECONDS.get(text_at(interval, "duration", "unit"), math.nan)
    length = text_at(interval, "duration", "value")
    seconds = parse_bpm(length) * unit if length else 0
    if start:
        return start, end[0] - start[0] if end else seconds
    if end:
        return (end[0] - seconds, end[1], end[2]), seconds
    return parse_stamp(text_at(interval, "date")), DAY
