"""Polar's account export: all-day samples in `247ohr` files, and `training-session` files."""

from datetime import timedelta, timezone
from typing import Any

from hushbeat_device_sim.importers.batch import Batch, parse_bpm
from hushbeat_device_sim.importers.json_records import (
    Record,
    dig,
    has_keys,
    list_at,
    records,
    text_at,
)
from hushbeat_device_sim.importers.source import Source
from hushbeat_device_sim.importers.timestamps import parse_stamp

_OFFSET_KEYS = ("timezoneOffset", "timeZoneOffset", "timezoneOffsetMinutes")


def recognises(source: Source) -> bool:
    is_session = has_keys(source, "exercises", "startTime") and (
        has_keys(source, "stopTime") or has_keys(source, "samples", "dateTime")
    )
    return is_session or has_keys(source, "deviceDays") or has_keys(source, "secondsFromDayStart")


def read(source: Source, batch: Batch) -> None:
    batch.format, batch.one_account = "polar_export", True
    for record in records(source, lambda r: "exercises" in r or {"date", "samples"} <= r.keys()):
        if "exercises" not in record:
            _read_day(record, batch)
        for exercise in list_at(record, "exercises"):
            _read_exercise(exercise, record, batch)


def _read_day(day: Record, batch: Batch) -> None:
    batch.row_zone = None
    midnight, person = parse_stamp(text_at(day, "date")), text_at(day, "userId")
    for sample in list_at(day, "samples"):
        seconds = dig(sample, "secondsFromDayStart")
        bpm = parse_bpm(text_at(sample, "heartRate"))
        if isinstance(seconds, int | float):
            batch.add(midnight, bpm, person, later=seconds)
        else:
            batch.add(None, bpm)


def _read_exercise(exercise: Any, session: Record, batch: Batch) -> None:
    """Times are local. Older exports date each sample; newer ones list values at an interval."""
    offsets = (dig(part, key) for part in (exercise, session) for key in _OFFSET_KEYS)
    minutes = next((m for m in offsets if isinstance(m, int) and abs(m) < 24 * 60), None)
    batch.row_zone = None if minutes is None else timezone(timedelta(minutes=minutes))
    for sample in list_at(exercise, "samples", "heartRate"):
        batch.add_text(text_at(sample, "dateTime"), text_at(sample, "value"))
    start = parse_stamp(text_at(exercise, "startTime") or text_at(session, "startTime"))
    for series in list_at(exercise, "samples", "samples"):
        if dig(series, "type") == "HEART_RATE":
            step = parse_bpm(text_at(series, "intervalMillis")) / 1000
            for number, value in enumerate(list_at(series, "values")):
                batch.add(start if step > 0 else None, parse_bpm(str(value)), later=number * step)
