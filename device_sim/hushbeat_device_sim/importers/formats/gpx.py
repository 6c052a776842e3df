"""GPX tracks, with the heart rate in any vendor's extension."""

from hushbeat_device_sim.importers import markup
from hushbeat_device_sim.importers.batch import Batch
from hushbeat_device_sim.importers.source import Source


def recognises(source: Source) -> bool:
    return markup.root_name(source).lower() == "gpx"


def read(source: Source, batch: Batch) -> None:
    batch.format, batch.utc = "gpx", True  # the standard says that every time is UTC
    markup.read_points(source, batch, "trkpt", {"hr", "heartrate", "heart_rate", "heartratebpm"})
