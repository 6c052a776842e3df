"""Garmin's Training Center XML. Only track points hold readings; laps hold averages."""

from hushbeat_device_sim.readers import markup
from hushbeat_device_sim.readers.batch import Batch
from hushbeat_device_sim.readers.source import Source


def recognises(source: Source) -> bool:
    return markup.root_name(source) == "TrainingCenterDatabase"


def read(source: Source, batch: Batch) -> None:
    batch.format = "tcx"
    markup.read_points(source, batch, "trackpoint", {"heartratebpm"})
