"""Cohorts as the cells of some dimensions, such as region by age, and the roll-ups over them.

A cell is named `north/65+`, a roll-up `north/*`, and the whole fleet has the empty name.
"""

import difflib
import itertools
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from hushbeat_core.arrays import Floats, Ints
from hushbeat_core.errors import UserError
from hushbeat_privacy.fields import Label, Section

FLEET, ANY, SEPARATOR = "", "*", "/"
MAX_CELLS, MAX_DIMENSIONS = 10_000, 5
_VALUES_LISTED = 8


class Dimension(Section):
    name: str
    values: Annotated[tuple[Label, ...], Field(min_length=1)]
    sizes: tuple[Annotated[float, Field(gt=0)], ...]  # rough, public and relative
    catch_all: str | None = None  # the value that stands for any that is not listed

    @model_validator(mode="after")
    def _values_fit(self) -> Self:
        if repeated := first_repeated(self.values):
            raise ValueError(f"the value {repeated!r} of {self.name} is listed twice. Remove one")
        if ANY in self.values:
            raise ValueError(f"`{ANY}` names a roll-up, so it cannot be a value of {self.name}")
        if len(self.sizes) != len(self.values):
            raise ValueError(f"{self.name} needs a size for each value")
        if self.catch_all is not None and self.catch_all not in self.values:
            raise ValueError(
                f"the catch-all {self.catch_all!r} is not a value of {self.name}. "
                f"List it in `cohorts.{self.name}`"
            )
        return self


def first_repeated(labels: Iterable[str]) -> str | None:
    return next((label for label, times in Counter(labels).items() if times > 1), None)


def cell_names(dimensions: Sequence[Dimension]) -> tuple[str, ...]:
    """In the order that reports number them. Raises `ValueError` if they cannot be named."""
    if (count := math.prod(len(dimension.values) for dimension in dimensions)) > MAX_CELLS:
        raise ValueError(
            f"the dimensions make {count:,} cells, over the {MAX_CELLS:,} allowed. Merge values"
        )
    for dimension in dimensions if len(dimensions) > 1 else ():
        if value := next((value for value in dimension.values if SEPARATOR in value), None):
            raise ValueError(
                f"`{SEPARATOR}` joins the values of a cell, so the value {value!r} of "
                f"{dimension.name} cannot hold it. Spell it another way"
            )
    return tuple(map(SEPARATOR.join, itertools.product(*(one.values for one in dimensions))))


class Cells:
    """A plan's cohorts. A plain list of them has no dimensions, equal sizes and no roll-ups.

    A *group* is a cell, a roll-up or the fleet. A *place* is a cell's number in reports and sums.
    """

    def __init__(self, names: tuple[str, ...], dimensions: tuple[Dimension, ...] = ()) -> None:
        self.names, self.dimensions = names, dimensions
        self.shape = tuple(len(dimension.values) for dimension in dimensions) or (len(names),)

    @cached_property
    def shares(self) -> Floats:
        """Each cell's expected share of the fleet, if the dimensions are independent."""
        sizes = np.ones(1 if self.dimensions else len(self.names))
        for dimension in self.dimensions:
            sizes = np.outer(sizes, np.divide(dimension.sizes, max(dimension.sizes))).ravel()
        return sizes / float(sizes.sum())

    @cached_property
    def places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.names)}

    def place_of(self, cohort: str | Mapping[str, str]) -> int:
        """A wearer's cell, from its name or a value for each dimension. Catch-alls apply."""
        if isinstance(cohort, str) and cohort in self.places:
            return self.places[cohort]
        names = [dimension.name for dimension in self.dimensions]
        if isinstance(cohort, str) and len(values := self._split(cohort)) == len(names):
            cohort = dict(zip(names, values, strict=True))
        if not isinstance(cohort, Mapping) and len(names) > 1:
            raise UserError(
                f"The plan has no cohort {cohort!r}. Give a wearer's {' and '.join(names)}, "
                f"as in {_nearest(cohort, self.names)!r}."
            )
        if not isinstance(cohort, Mapping) or not names:
            raise self._unknown(cohort)
        if extra := next((key for key in cohort if key not in names), None):
            raise UserError(f"The plan has no dimension {extra!r}. It has {', '.join(names)}.")
        indexes = []
        for dimension, index_of in zip(self.dimensions, self._indexes, strict=True):
            value = cohort.get(dimension.name)
            if value not in index_of and dimension.catch_all is None:
                raise _unlisted(dimension, value)
            indexes.append(index_of[str(value if value in index_of else dimension.catch_all)])
        return int(np.ravel_multi_index(indexes, self.shape))

    def members(self, group: str) -> Ints:
        """The places of a group's cells, rising."""
        if group in self.places:
            return np.array([self.places[group]])
        cells = np.arange(len(self.names))
        if group == FLEET:
            return cells
        values = self._split(group) if isinstance(group, str) else []
        if not self.dimensions or len(values) != len(self.dimensions):
            raise self._unknown(group)
        chosen: list[int | slice] = []
        for value, index_of in zip(values, self._indexes, strict=True):
            if value != ANY and value not in index_of:
                raise self._unknown(group)
            chosen.append(slice(None) if value == ANY else index_of[value])
        return cells.reshape(self.shape)[tuple(chosen)].ravel()

    def grouped_by(self, by: Iterable[str]) -> tuple[list[str], Ints]:
        """The groups that keep these dimensions apart, and the group of each cell."""
        kept, names = set(by), [dimension.name for dimension in self.dimensions]
        if unknown := sorted(kept.difference(names)):
            remedy = f"It has {', '.join(names)}" if names else "Its cohorts are a plain list"
            raise UserError(f"The plan has no dimension {unknown[0]!r}. {remedy}.")
        if not kept:
            return [FLEET], np.zeros(len(self.names), np.int64)
        axes = [one.values if one.name in kept else (ANY,) for one in self.dimensions]
        groups = list(map(SEPARATOR.join, itertools.product(*axes)))
        numbers = np.arange(len(groups)).reshape([len(axis) for axis in axes])
        return groups, np.broadcast_to(numbers, self.shape).ravel()

    @property
    def groupings(self) -> list[tuple[str, ...]]:
        """Every choice of dimensions that gives roll-ups, the coarsest first."""
        names = [dimension.name for dimension in self.dimensions]
        return [by for size in range(1, len(names)) for by in itertools.combinations(names, size)]

    @cached_property
    def roll_ups(self) -> tuple[str, ...]:
        return tuple(name for by in self.groupings for name in self.grouped_by(by)[0])

    @cached_property
    def _indexes(self) -> list[dict[str, int]]:
        return [{value: i for i, value in enumerate(one.values)} for one in self.dimensions]

    def _split(self, name: str) -> list[str]:
        return name.split(SEPARATOR) if len(self.dimensions) > 1 else [name]

    def _unknown(self, name: object) -> UserError:
        nearest = _nearest(name, (*self.names, *self.roll_ups))
        return UserError(f"The plan has no cohort {name!r}. Did you mean {nearest!r}?")


def _unlisted(dimension: Dimension, value: object) -> UserError:
    """A far-fetched guess could put a wearer in the wrong cell, so only a close one is offered."""
    values = dimension.values
    listed = ", ".join(map(repr, values[:_VALUES_LISTED])) + ", ..." * (
        len(values) > _VALUES_LISTED
    )
    if value is None:
        return UserError(f"The cohort has no {dimension.name}. Give one of {listed}.")
    close = difflib.get_close_matches(str(value)[:200], values, n=1)
    remedy = f"Did you mean {close[0]!r}?" if close else f"Give one of {listed}."
    return UserError(
        f"The plan has no {dimension.name} {value!r}, and no catch-all for it. {remedy}"
    )


def _nearest(name: object, known: Sequence[str]) -> str:
    return difflib.get_close_matches(str(name)[:200], known, n=1, cutoff=0)[0]
