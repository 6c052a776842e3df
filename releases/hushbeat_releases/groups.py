"""The groups that a reader asks for: cells, roll-ups and the fleet, each a sum of cells."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from hushbeat_core.arrays import Floats, Ints
from hushbeat_privacy.cohorts import ANY, FLEET, SEPARATOR, Cells


@dataclass(frozen=True)
class Groups:
    names: Sequence[str]
    places: Ints  # of the first group's cells, then of the second's, and so on
    sizes: Ints  # how many cells each has

    @classmethod
    def named(cls, cells: Cells, names: Sequence[str]) -> Self:
        members = [cells.members(name) for name in names]
        sizes = np.fromiter(map(len, members), np.int64)
        return cls(names, np.concatenate([np.zeros(0, np.int64), *members]), sizes)

    @classmethod
    def chosen(cls, cells: Cells, cohorts: Iterable[str] | None, by: Sequence[str] = ()) -> Self:
        """These cohorts, or the fleet, and their parts `by` some dimensions. Else cells and fleet.

        Cells come first, then roll-ups, then the fleet, each in the plan's order.
        """
        if cohorts is None and not by:
            count = len(cells.names)
            sizes = np.append(np.ones(count, np.int64), count)
            return cls((*cells.names, FLEET), np.tile(np.arange(count), 2), sizes)
        names = {FLEET} if cohorts is None else set(cohorts)
        if by:
            names |= _parts(cells, names, by)

        def order(name: str) -> tuple[bool, list[bool], int]:
            first = int(cells.members(name)[0])
            values = [] if name in cells.places else name.split(SEPARATOR)
            return name == FLEET, [value == ANY for value in values], first

        return cls.named(cells, sorted(names, key=order))

    @classmethod
    def chosen_in_each(
        cls, plans: Sequence[Cells], cohorts: Sequence[str] | None, by: Sequence[str] = ()
    ) -> list[Self]:
        """`chosen` for several plans. A cohort or a dimension is refused only if none has it."""
        dimensions = [[one.name for one in cells.dimensions] for cells in plans]
        for name in cohorts or ():
            if not any(has_group(cells, name) for cells in plans):
                plans[-1].members(name)
        plans[-1].grouped_by(set(by).difference(*dimensions))
        chosen = []
        for cells, known in zip(plans, dimensions, strict=True):
            wanted = [FLEET] if cohorts is None and by else cohorts
            own = None if wanted is None else [one for one in wanted if has_group(cells, one)]
            chosen.append(cls.chosen(cells, own, [name for name in by if name in known]))
        return chosen

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, some: slice) -> "Groups":
        start, stop, _ = some.indices(len(self))
        places = self.places[self.sizes[:start].sum() : self.sizes[:stop].sum()]
        return Groups(self.names[some], places, self.sizes[some])

    @property
    def firsts(self) -> Ints:
        """Where each group begins in `places`."""
        return np.cumsum(self.sizes) - self.sizes

    def totals(self, by_cell: Floats) -> Floats:
        """Each group's sum of a number that every cell of the plan has."""
        return np.add.reduceat(by_cell[self.places], self.firsts)


def has_group(cells: Cells, name: str) -> bool:
    return name == FLEET or name in cells.places or fixed_values(cells, name) is not None


def fixed_values(cells: Cells, name: str) -> dict[str, str] | None:
    """By dimension, the values that a cell or a roll-up fixes. None if the name is neither."""
    values = str(name).split(SEPARATOR) if len(cells.dimensions) > 1 else [name]
    if len(values) != len(cells.dimensions):
        return None
    pairs = [pair for pair in zip(cells.dimensions, values, strict=True) if pair[1] != ANY]
    known = name in cells.places or all(value in one.values for one, value in pairs)
    return {one.name: value for one, value in pairs} if known else None


def _parts(cells: Cells, wholes: Iterable[str], by: Sequence[str]) -> set[str]:
    """The groups into which these dimensions cut each of the wholes."""
    parts, of_fleet = set[str](), cells.grouped_by(by)[0]
    for whole in wholes:
        if len(cells.members(whole)) == len(cells.names):
            parts.update(of_fleet)
        elif whole not in cells.places:
            axes = (
                dimension.values if value == ANY and dimension.name in by else (value,)
                for dimension, value in zip(cells.dimensions, whole.split(SEPARATOR), strict=True)
            )
            parts.update(map(SEPARATOR.join, itertools.product(*axes)))
    return parts
