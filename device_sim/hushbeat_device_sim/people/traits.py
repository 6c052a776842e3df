"""What stays the same about a profile from day to day: its age and a scenario's attributes."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from hushbeat_core.arrays import Floats
from hushbeat_device_sim.people.draws import Draws, pick, stratified
from hushbeat_device_sim.people.layout import Group
from hushbeat_device_sim.people.scenario import Attribute, Scenario

_ADULT_YEARS = (18, 85)


def age_range(cohort: str) -> tuple[float, float]:
    """The ages that a name such as `18-39`, `65+` or `under 30` allows; else any adult's."""
    youngest, oldest = _ADULT_YEARS
    name = re.sub(r"^age[sd]?|y(ears|rs)?$|[\s_]", "", cohort.strip().lower())
    if match := re.fullmatch(r"(\d{1,2})(?:-|–|to)(\d{1,2}|1[01]\d|120)", name):
        if int(match[1]) <= int(match[2]):
            return int(match[1]), int(match[2])
    elif match := re.fullmatch(r"(\d\d)(?:\+|plus)|(?:over-?|>=?)(\d\d)", name):
        least = int(match[1] or match[2])
        return least, max(oldest, least + 10)
    elif match := re.fullmatch(r"(?:under-?|<)([1-9]\d)", name):
        return (youngest if int(match[1]) > youngest + 1 else int(match[1]) // 2), int(match[1]) - 1
    return youngest, oldest


def draw_traits(
    cohorts: Sequence[str], groups: Sequence[Group], scenario: Scenario, draws: Draws
) -> tuple[dict[str, NDArray[Any]], Floats]:
    """Each profile's attributes, and the bpm that they and its cohort add."""
    parts: dict[str, list[NDArray[Any]]] = {name: [] for name in ("age", *scenario.attributes)}
    shifts = []
    for index, group in enumerate(groups):
        cohort = scenario.cohort(cohorts[group.cohort])
        youngest, oldest = cohort.age_years or age_range(cohorts[group.cohort])
        uniform = stratified(draws.stream("age", index), group.profiles)
        parts["age"].append(youngest + (oldest - youngest) * uniform)
        shift = np.full(group.profiles, cohort.bpm, np.float64)
        for name, usual in scenario.attributes.items():
            attribute = cohort.attributes.get(name, usual)
            random = draws.stream("attribute", name, index)
            values = _draw(attribute, stratified(random, group.profiles))
            if usual.mean is not None:
                own_slope = "bpm_per_unit" in attribute.model_fields_set
                shift += (attribute if own_slope else usual).bpm_per_unit * (values - usual.mean)
                values[stratified(random, group.profiles) < attribute.missing] = np.nan
            parts[name].append(values)
        shifts.append(shift)
    return {name: np.concatenate(part) for name, part in parts.items()}, np.concatenate(shifts)


def _draw(attribute: Attribute, uniform: Floats) -> NDArray[Any]:
    if attribute.values is not None:
        return np.array(list(attribute.values))[pick(list(attribute.values.values()), uniform)]
    values: Floats = attribute.mean + attribute.sd * ndtri(uniform)
    return np.clip(values, *attribute.range) if attribute.range else values
