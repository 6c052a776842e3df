"""Open mHealth heart-rate data points, with or without their headers."""

from hushbeat_device_sim.importers.batch import Batch
from hushbeat_device_sim.importers.json_records import Record, dig, has_keys, records, text_at
from hushbeat_device_sim.importers.source import Source

_FRAME = "effective_time_frame"
_TIMES = (
    ("date_time",),
    ("time_interval", "start_date_time"),
    ("time_interval", "end_date_time"),
    ("time_interval", "date"),
)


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
            bpm = text_at(body, "heart_rate", "value")
            batch.add_text(_time(body), bpm, text_at(point, "header", "user_id"))


def _time(body: Record) -> str:
    return next(filter(None, (text_at(body, _FRAME, *path) for path in _TIMES)), "")
