"""The JSON of the iOS app Health Auto Export: its `heart_rate` metric, and workouts' samples."""

from hushbeat_device_sim.importers.batch import Batch
from hushbeat_device_sim.importers.containers.json_lists import LIST_KEY, record_lists
from hushbeat_device_sim.importers.json_records import Record, has_keys, text_at
from hushbeat_device_sim.importers.source import Source
from hushbeat_device_sim.importers.timestamps import is_midnight

_WORKOUT_LISTS = ("heartRateData", "heartRateRecovery")


def recognises(source: Source) -> bool:
    # The app writes keys in any order, so a long metric's name may come far down.
    has_values = has_keys(source, "qty") or has_keys(source, "Avg")
    return (has_keys(source, "data", "metrics", "date") and has_values) or (
        has_keys(source, "data", "workouts")
        and (has_keys(source, "qty") or has_keys(source, "heartRateData"))
    )


def read(source: Source, batch: Batch) -> None:
    batch.format = "health_auto_export"
    with record_lists(source) as lists:
        for records in lists:
            points = (point for point in records.records() if _is_heart_rate(*point))
            # Grouped by day, every point stands at midnight.
            batch.averaged = all(is_midnight(text_at(point, "date")) for point, _ in points)
            for point, around in records.records():
                if _is_heart_rate(point, around):
                    bpm = text_at(point, "Avg") or text_at(point, "avg") or text_at(point, "qty")
                    batch.add_text(text_at(point, "date"), bpm)


def _is_heart_rate(point: Record, around: Record) -> bool:
    key = around[LIST_KEY].rpartition(".")[2]
    in_metric = key == "data" and around.get("name") == "heart_rate"
    return "date" in point and (in_metric or key in _WORKOUT_LISTS)
