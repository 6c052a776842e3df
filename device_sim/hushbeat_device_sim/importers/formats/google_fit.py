"""Google Fit's data points, from Takeout's "All Data" folder or from the REST API."""

from hushbeat_device_sim.importers.batch import Batch
from hushbeat_device_sim.importers.json_records import has_keys, records, text_at
from hushbeat_device_sim.importers.source import Source

_TYPE = "com.google.heart_rate.bpm"


def recognises(source: Source) -> bool:
    return has_keys(source, "startTimeNanos", _TYPE)


def read(source: Source, batch: Batch) -> None:
    batch.format = "google_fit"
    for point in records(source, lambda record: "startTimeNanos" in record):
        if point.get("dataTypeName", _TYPE) == _TYPE:
            bpm = (
                text_at(point, "fitValue", 0, "value", "fpVal")
                or text_at(point, "fitValue", 0, "value", "intVal")
                or text_at(point, "value", 0, "fpVal")
            )
            batch.add_text(text_at(point, "startTimeNanos"), bpm)
