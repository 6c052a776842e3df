"""FHIR observations in JSON: alone, in a bundle, or one a line."""

from typing import Any

from hushbeat_device_sim.importers.batch import LONGEST_READING, Batch, parse_bpm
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

_CODES = {"8867-4", "364075005"}  # LOINC, SNOMED CT
_TIMES = (("effectiveDateTime",), ("effectiveInstant",), ("effectivePeriod", "start"))


def recognises(source: Source) -> bool:
    return has_keys(source, "resourceType")


def read(source: Source, batch: Batch) -> None:
    batch.format = "fhir"
    for resource in records(source, lambda record: "resourceType" in record):
        if resource["resourceType"] == "Observation":
            for part in [resource, *list_at(resource, "component")]:
                if any(text_at(c, "code") in _CODES for c in list_at(part, "code", "coding")):
                    _add(resource, part, batch)


def _add(observation: Record, part: Any, batch: Batch) -> None:
    stamp = parse_stamp(next(filter(None, (text_at(observation, *path) for path in _TIMES)), ""))
    person = text_at(observation, "subject", "reference")
    end = parse_stamp(text_at(observation, "effectivePeriod", "end"))
    is_long = bool(stamp and end and end[0] - stamp[0] > LONGEST_READING)
    batch.averaged = is_long and not dig(part, "valueSampledData")
    if text_at(observation, "status") in ("entered-in-error", "cancelled"):
        batch.skip("the observation was withdrawn")
    elif series := dig(part, "valueSampledData"):
        origin = parse_bpm(text_at(series, "origin", "value"))
        factor = parse_bpm(text_at(series, "factor") or "1")
        step_ms = parse_bpm(text_at(series, "period"))
        for sample, point in enumerate(text_at(series, "data").split()):
            bpm = origin + factor * parse_bpm(point)
            batch.add(stamp if step_ms > 0 else None, bpm, person, later=sample * step_ms / 1000)
    else:
        per_minute = 60 if text_at(part, "valueQuantity", "code") in ("/s", "Hz") else 1
        batch.add(stamp, parse_bpm(text_at(part, "valueQuantity", "value")) * per_minute, person)
