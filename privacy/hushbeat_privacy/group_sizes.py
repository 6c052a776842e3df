"""A plan's cells and roll-ups, gathered by expected size so that one forecast serves many."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from hushbeat_core.arrays import Floats, Ints
from hushbeat_privacy.cohorts import FLEET, Cells

Level = Literal["fleet", "roll-up", "cell"]
MOST_SIZES = 40


@dataclass(frozen=True)
class SizeClass:
    """Groups of one grouping with the same expected size, or nearly so if it has many sizes."""

    level: Level
    by: tuple[str, ...]  # the dimensions that the groups keep apart
    cohorts: tuple[str, ...]  # their names, the largest first
    cells: int  # in each group. Every cell adds its own release noise
    share: float  # of the fleet, in the middle group
    share_range: tuple[float, float]


def size_classes(cells: Cells) -> list[SizeClass]:
    """The fleet, each grouping's roll-ups and the cells. Within each, the largest come first."""
    count = len(cells.names)
    classes = [SizeClass("fleet", (), (FLEET,), count, 1.0, (1.0, 1.0))]
    for by in cells.groupings:
        names, group_of_cell = cells.grouped_by(by)
        shares = np.bincount(group_of_cell, cells.shares).astype(np.float64)
        classes += _gathered("roll-up", by, names, shares, count // len(names))
    every = tuple(dimension.name for dimension in cells.dimensions)
    return classes + _gathered("cell", every, list(cells.names), cells.shares, 1)


def _gathered(
    level: Level, by: tuple[str, ...], names: list[str], shares: Floats, cells: int
) -> list[SizeClass]:
    # Rounded, since equal sizes can differ in their last bits.
    smallness = -np.log(np.maximum(shares, 1e-300)).round(9)
    order = np.argsort(smallness, kind="stable")
    return [
        SizeClass(
            level,
            by,
            tuple(names[place] for place in places.tolist()),
            cells,
            float(shares[places[len(places) // 2]]),
            (float(shares[places[-1]]), float(shares[places[0]])),
        )
        for places in np.split(order, _class_starts(smallness[order]))
    ]


def _class_starts(rising: Floats) -> Ints:
    """Where each new value starts; or with too many, each of `MOST_SIZES` equal steps."""
    starts = np.flatnonzero(np.diff(rising)) + 1
    if len(starts) < MOST_SIZES:
        return starts
    edges = np.linspace(rising[0], rising[-1], MOST_SIZES + 1)[1:-1]
    return np.unique(np.searchsorted(rising, edges))
