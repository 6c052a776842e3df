"""Fitbit's `heart_rate-DATE.json` from Google Takeout: month first, in UTC whatever the name."""

import re
from dataclasses import replace

from hushbeat_device_sim.importers.batch import Batch
from hushbeat_device_sim.importers.json_records import has_keys, records, text_at
from hushbeat_device_sim.importers.source import Source

_VALUE = re.compile(r'"value"\s*:\s*\{[^{}]{0,200}"bpm"')


def recognises(source: Source) -> bool:
    return has_keys(source, "dateTime") and bool(_VALUE.search(source.head_text))


def read(source: Source, batch: Batch) -> None:
    batch.format, batch.utc, batch.usual_date_order = "fitbit_takeout", True, "mdy"
    batch.options = replace(batch.options, date_order=None)  # meant for tables read alongside
    for point in records(source, lambda record: "dateTime" in record):
        batch.add_text(text_at(point, "dateTime"), text_at(point, "value", "bpm"))
