"""Garmin Connect's JSON: a day's heart rate, an activity's details, or a Health API daily."""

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

_DAY, _ACTIVITY, _DAILY = "heartRateValues", "activityDetailMetrics", "timeOffsetHeartRateSamples"


def recognises(source: Source) -> bool:
    return any(has_keys(source, key) for key in (_DAY, _ACTIVITY, _DAILY))


def read(source: Source, batch: Batch) -> None:
    batch.format, batch.one_account = "garmin_connect", True
    for record in records(source, lambda r: _DAY in r or _ACTIVITY in r or _DAILY in r):
        person = text_at(record, "userProfilePK") or text_at(record, "userId")

        places = _places(record, "heartRateValueDescriptors", "index")
        time, bpm = places.get("timestamp", 0), places.get("heartrate", 1)
        for pair in list_at(record, _DAY):
            batch.add_text(text_at(pair, time), text_at(pair, bpm), person)

        places = _places(record, "metricDescriptors", "metricsIndex")
        if "directtimestamp" in places and "directheartrate" in places:
            time, bpm = places["directtimestamp"], places["directheartrate"]
            for row in list_at(record, _ACTIVITY):
                batch.add_text(text_at(row, "metrics", time), text_at(row, "metrics", bpm), person)

        if isinstance(samples := record.get(_DAILY), dict):
            start = parse_stamp(text_at(record, "startTimeInSeconds"))
            for seconds, value in samples.items():
                batch.add(start, parse_bpm(str(value)), person, later=parse_bpm(seconds))


def _places(record: Record, descriptors: str, index: str) -> dict[str, int]:
    """Where each measure stands in a row of values."""
    places: dict[str, Any] = {
        text_at(each, "key").lower(): dig(each, index) for each in list_at(record, descriptors)
    }
    return {key: place for key, place in places.items() if isinstance(place, int) and place >= 0}
