"""Huawei Health's export: sample points in "health detail data", tracks in "motion path"."""

import re

from hushbeat_device_sim.importers.batch import Batch
from hushbeat_device_sim.importers.json_records import has_keys, records, text_at
from hushbeat_device_sim.importers.problems import DamagedError
from hushbeat_device_sim.importers.source import Source, whole_pieces

_HEART_RATE_KEYS = ("DATA_POINT_DYNAMIC_HEARTRATE", "DYNAMIC_HEART_RATE")
_BPM_IN_VALUE = re.compile(r"""["']bpm["']\s*:\s*"?([\d.]+)""")
_TRACK_POINT = re.compile(r"tp=h-r;k=([^;]*);v=([\d.]*)")


def recognises(source: Source) -> bool:
    return has_keys(source, "samplePoints") or _has_tracks(source)


def read(source: Source, batch: Batch) -> None:
    batch.format = "huawei_health"
    if not has_keys(source, "samplePoints"):
        _read_tracks(source, batch)
        return
    for point in records(source, lambda record: "key" in record and "value" in record):
        if point["key"] in _HEART_RATE_KEYS:
            value = text_at(point, "value")  # a number, or in newer exports JSON within a text
            inner = _BPM_IN_VALUE.search(value)
            batch.add_text(text_at(point, "startTime"), inner[1] if inner else value)


def _has_tracks(source: Source) -> bool:
    return has_keys(source, "attribute") and "HW_EXT_TRACK_DETAIL" in source.head_text


def _read_tracks(source: Source, batch: Batch) -> None:
    """Scans for the points, since these files have unquoted keys, which a JSON parser refuses."""
    end = ""
    for piece in whole_pieces(source.text(), lambda text: max(text.rfind("tp="), text.rfind(","))):
        for time, bpm in _TRACK_POINT.findall(piece):
            batch.add_text(time, bpm)
        end = piece.rstrip()[-1:] or end
    if end not in ("]", "}"):
        raise DamagedError("its JSON is unfinished")
