"""Heart-rate readings from the files that wearables, apps and spreadsheets write."""

from hushbeat_device_sim.readers.load import read_readings
from hushbeat_device_sim.readers.options import ReadOptions
from hushbeat_device_sim.readers.readings import Readings

__all__ = ["ReadOptions", "Readings", "read_readings"]
