"""Garmin's Training Center XML. Only track points hold readings; laps hold averages."""

from hushbeat_device_sim.importers import markup
from hushbeat_device_sim.importers.batch import Batch
from hushbeat_device_sim.importers.source import Source


def recognises(source: Source) -> bool:
    return markup.root_name(source) == "TrainingCenterDatabase"


def read(source: Source, batch: Batch) -> None:
    batch.format = "tcx"
    markup.read_points(source, batch, "trackpoint", {"heartratebpm"})
