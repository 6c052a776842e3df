"""What stays the same about a profile from day to day: its age and a scenario's attributes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from hushbeat_core.arrays import Floats
from hushbeat_device_sim.people.ages import ADULT_YEARS, named_ages
from hushbeat_device_sim.people.cohorts import Cohorts
from hushbeat_device_sim.people.draws import Draws, pick, stratified
from hushbeat_device_sim.people.layout import Group
from hushbeat_device_sim.people.scenario import Attribute, Scenario


def age_range(cohort: str) -> tuple[float, float]:
    """The ages that a cohort's name allows; else any adult's."""
    return named_ages(cohort) or ADULT_YEARS


def draw_traits(
    cohorts: Cohorts, groups: Sequence[Group], scenario: Scenario, draws: Draws
) -> tuple[dict[str, NDArray[Any]], Floats]:
    """Each profile's attributes, and the bpm that they and its cohort add."""
    parts: dict[str, list[NDArray[Any]]] = {name: [] for name in ("age", *scenario.attributes)}
    shifts = []
    for index, group in enumerate(groups):
        cohort = cohorts.settings[group.cohort]
        youngest, oldest = cohort.age_years or age_range(cohorts.age_names[group.cohort])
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
