"""The people who wear simulated devices: a fitted model or real days, under a scenario."""

from hushbeat_device_sim.people.crowd import populate
from hushbeat_device_sim.people.persistence import persistent_normals
from hushbeat_device_sim.people.scenario import Scenario, load_scenario

__all__ = ["Scenario", "load_scenario", "persistent_normals", "populate"]
