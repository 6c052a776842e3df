"""Heart rates and daily signals from the files that wearables, apps and spreadsheets write."""

from hushbeat_device_sim.importers.load import Input, read_readings
from hushbeat_device_sim.importers.options import ReadOptions
from hushbeat_device_sim.importers.readings import Readings

__all__ = ["Input", "ReadOptions", "Readings", "read_readings"]
