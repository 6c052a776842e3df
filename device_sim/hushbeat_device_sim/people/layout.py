"""How many devices and profiles each cohort and time zone gets."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hushbeat_core.errors import UserError
from hushbeat_device_sim.people.cohorts import Cohorts
from hushbeat_device_sim.people.draws import GOLDEN_STEP, pick
from hushbeat_device_sim.people.scenario import Scenario
from hushbeat_privacy.signals import HEART_RATE

_VARIED_PROFILES = 64


class Budget(NamedTuple):
    profiles: int
    most: int
    """With many cohorts, about as many as memory allows."""


# A day of heart rates takes 1,440 numbers a profile. A daily signal takes one, and needs more
# profiles to hold a share of a few percent steady.
_MINUTES, _BOTH, _DAYS = Budget(3000, 20_000), Budget(12_000, 20_000), Budget(48_000, 160_000)


def budget_for(signals: Collection[str]) -> Budget:
    if not set(signals) - {HEART_RATE.name}:
        return _MINUTES
    return _BOTH if HEART_RATE.name in signals else _DAYS


@dataclass(frozen=True)
class Group:
    """The devices of one cohort in one zone. Groups lie back to back, as do their profiles."""

    cohort: int
    zone: str
    devices: int
    profiles: int


def lay_out(
    cohorts: Cohorts,
    devices: int,
    scenario: Scenario,
    budget: Budget,
    pooled: bool,
    person_days: Sequence[int],
) -> list[Group]:
    """Split devices and profiles into groups, each using its cell's person-days evenly if it can.

    `pooled` shares out the spare profiles among small groups, and keeps their number in bounds.
    """
    if not cohorts.weights.any():
        raise UserError("The scenario gives every cohort a weight of 0. Raise at least one.")
    zones = [own.time_zones or scenario.time_zones for own in cohorts.settings]
    if pooled and 2 * sum(map(len, zones)) > budget.most:
        zones = [_one_zone(own, place) for place, own in enumerate(zones)]
    sizes = []
    for cohort, size in enumerate(_apportion(devices, cohorts.weights.tolist())):
        parts = zip(zones[cohort], _apportion(size, list(zones[cohort].values())), strict=True)
        sizes += [(cohort, zone, part) for zone, part in parts if part]
    least = min(_VARIED_PROFILES, budget.most // len(sizes) // 2 * 2) * pooled
    groups = []
    for cohort, zone, size in sizes:
        # Half of the profiles go by size and half equally, so that a small cohort has variety.
        profiles = 2 * math.ceil(budget.profiles / 4 * (size / devices + 1 / len(sizes)) - 1e-9)
        profiles = max(profiles, least)
        if profiles > person_days[cohort]:
            profiles -= profiles % person_days[cohort]
        groups.append(Group(cohort, zone, size, min(profiles, size)))
    return groups


def _one_zone(zones: dict[str, float], place: int) -> dict[str, float]:
    """A zone for a whole cell, such that the cells together keep the zones' weights."""
    [index] = pick(list(zones.values()), np.array([place * GOLDEN_STEP % 1]))
    return {list(zones)[index]: 1}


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
