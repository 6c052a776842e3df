"""How many devices and profiles each cohort and time zone gets."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from hushbeat_core.errors import UserError
from hushbeat_device_sim.people.scenario import Scenario

_PROFILES = 3000


@dataclass(frozen=True)
class Group:
    """The devices of one cohort in one zone. Groups lie back to back, as do their profiles."""

    cohort: int
    zone: str
    devices: int
    profiles: int


def lay_out(
    cohorts: Sequence[str], devices: int, scenario: Scenario, person_days: int = 1
) -> list[Group]:
    """Split devices and profiles into groups, each using all person-days evenly if it can."""
    weights = [scenario.cohort(name).weight for name in cohorts]
    if not any(weights):
        raise UserError("The scenario gives every cohort a weight of 0. Raise at least one.")
    sizes = []
    for cohort, size in enumerate(_apportion(devices, weights)):
        zones = scenario.cohort(cohorts[cohort]).time_zones or scenario.time_zones
        parts = _apportion(size, list(zones.values()))
        sizes += [(cohort, zone, part) for zone, part in zip(zones, parts, strict=True) if part]
    groups = []
    for cohort, zone, size in sizes:
        # Half of the profiles go by size and half equally, so that a small cohort has variety.
        profiles = 2 * math.ceil(_PROFILES / 4 * (size / devices + 1 / len(sizes)) - 1e-9)
        if profiles > person_days:
            profiles -= profiles % person_days
        groups.append(Group(cohort, zone, size, min(profiles, size)))
    return groups


def profile_of_device(groups: Sequence[Group]) -> NDArray[np.int32]:
    firsts = np.cumsum([0] + [group.profiles for group in groups]).tolist()
    return np.concatenate(
        [
            np.arange(group.devices, dtype=np.int32) % group.profiles + first
            for group, first in zip(groups, firsts, strict=False)
        ]
    )


def _apportion(total: int, weights: Sequence[float]) -> list[int]:
    """Whole numbers that sum to `total`, by largest remainder."""
    whole = sum(map(Fraction, weights))
    exact = [total * Fraction(weight) / whole for weight in weights]
    parts = [math.floor(share) for share in exact]
    for index in sorted(range(len(parts)), key=lambda i: parts[i] - exact[i])[: total - sum(parts)]:
        parts[index] += 1
    return parts
