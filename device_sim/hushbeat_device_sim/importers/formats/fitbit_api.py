"""The Fitbit Web API's intraday response: one date, then local times of day."""

from hushbeat_core.times import DAY
from hushbeat_device_sim.importers.batch import Batch, parse_bpm
from hushbeat_device_sim.importers.json_records import has_keys, list_at, records, text_at
from hushbeat_device_sim.importers.problems import NotReadingsError
from hushbeat_device_sim.importers.source import Source
from hushbeat_device_sim.importers.timestamps import parse_clock, parse_stamp

_SERIES = "activities-heart-intraday"


def recognises(source: Source) -> bool:
    return has_keys(source, "activities-heart") or has_keys(source, _SERIES)


def read(source: Source, batch: Batch) -> None:
    batch.format = "fitbit_api"
    for response in records(source, lambda record: _SERIES in record):
        date = text_at(response, "activities-heart", 0, "dateTime")
        midnight = parse_stamp(date) or parse_stamp(batch.options.recorded or "")
        if midnight is None:  # the API echoes a request for "today"
            raise NotReadingsError("does not say its date. Give it, as in --recorded 2026-03-01.")
        days, previous = 0, 0.0
        for point in list_at(response, _SERIES, "dataset"):
            clock = parse_clock(text_at(point, "time"))
            if clock is None:
                batch.add_text(text_at(point, "time"), text_at(point, "value"))
                continue
            days += clock < previous - DAY / 2  # a request may span midnight
            previous = clock
            batch.add(midnight, parse_bpm(text_at(point, "value")), later=days * DAY + clock)
