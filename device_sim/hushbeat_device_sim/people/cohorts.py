"""What a plan and a scenario say about each cell: its size, its ages and its settings."""

import re
from collections.abc import Iterable

import numpy as np

from hushbeat_core.arrays import Bools, Floats, Ints
from hushbeat_core.errors import UserError
from hushbeat_device_sim.people.ages import named_ages
from hushbeat_device_sim.people.scenario import Cohort, Scenario
from hushbeat_privacy.cohorts import Cells


class Cohorts:
    """A scenario may name cells and roll-ups. Where they overlap, the smaller has the last word."""

    def __init__(self, cells: Cells, scenario: Scenario) -> None:
        self.cells = cells
        self.settings = [Cohort()] * len(cells.names)
        self.weights: Floats = cells.shares / cells.shares.max()
        self.weights /= self.weights.mean()
        named = [(self._members(name), own) for name, own in scenario.cohorts.items()]
        for members, own in sorted(named, key=lambda pair: -len(pair[0])):
            if "weight" in own.model_fields_set and (now := self.weights[members].mean()):
                self.weights[members] = self.weights[members] / now * own.weight
            given = {key: getattr(own, key) for key in own.model_fields_set}
            for place in members:
                wider = self.settings[place]
                attributes = {"attributes": wider.attributes | own.attributes}
                self.settings[place] = wider.model_copy(update=given | attributes)
        self.age_names = _age_names(cells)

    def within(self, groups: Iterable[str] | None) -> Bools:
        """Which cells belong to any of these groups. None stands for the fleet."""
        inside = np.full(len(self.cells.names), groups is None)
        for name in groups or ():
            inside[self._members(name)] = True
        return inside

    def _members(self, name: str) -> Ints:
        try:
            return self.cells.members(name)
        except UserError as error:
            suggestion = str(error).rpartition(". ")[2]
            raise UserError(
                f"The scenario names the cohort {name!r}, which the plan lacks. {suggestion}"
            ) from None


def _age_names(cells: Cells) -> list[str]:
    """For each cell, the part of its name that may tell its ages."""
    dimensions = list(enumerate(cells.dimensions))
    axes = [axis for axis, one in dimensions if re.search(r"(\b|_)ages?(\b|_)", one.name)]
    axes += [axis for axis, one in dimensions if all(map(named_ages, one.values))]
    if not axes:
        return list(cells.names)
    indexes = np.unravel_index(np.arange(len(cells.names)), cells.shape)[axes[0]]
    return [cells.dimensions[axes[0]].values[index] for index in indexes]
