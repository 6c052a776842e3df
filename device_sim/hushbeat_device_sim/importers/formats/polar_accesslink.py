"""Polar AccessLink's continuous heart rate, for a day or a range of days, in local time."""

from hushbeat_device_sim.importers.batch import Batch
from hushbeat_device_sim.importers.json_records import has_keys, list_at, records, text_at
from hushbeat_device_sim.importers.source import Source

_SAMPLES = "heart_rate_samples"


def recognises(source: Source) -> bool:
    return has_keys(source, _SAMPLES, "sample_time")


def read(source: Source, batch: Batch) -> None:
    batch.format = "polar_accesslink"
    for day in records(source, lambda record: _SAMPLES in record):
        date, person = text_at(day, "date"), text_at(day, "polar_user").rpartition("/")[2]
        for sample in list_at(day, _SAMPLES):
            time = f"{date}T{text_at(sample, 'sample_time')}"
            batch.add_text(time, text_at(sample, "heart_rate"), person)
