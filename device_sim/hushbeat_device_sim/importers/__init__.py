"""Heart-rate readings from the files that wearables, apps and spreadsheets write."""

from hushbeat_device_sim.importers.load import read_readings
from hushbeat_device_sim.importers.options import ReadOptions
from hushbeat_device_sim.importers.readings import Readings

__all__ = ["ReadOptions", "Readings", "read_readings"]
