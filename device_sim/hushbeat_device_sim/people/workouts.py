"""Which workout each profile does on a day. The kinds, their mix and efforts are assumed."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hushbeat_core.arrays import Floats, Ints
from hushbeat_device_sim.people.draws import Draws, pick, stratified

NO_WORKOUT = "none"


class _Kind(NamedTuple):
    share: float
    effort: float
    """Its rise in heart rate, against that of an average bout."""


_KINDS = {
    "walking": _Kind(0.36, 0.85),
    "running": _Kind(0.22, 1.3),
    "cycling": _Kind(0.16, 1.1),
    "strength": _Kind(0.12, 0.95),
    "yoga": _Kind(0.08, 0.65),
    "swimming": _Kind(0.06, 1.1),
}


def usual_workouts(share_of_days: float) -> dict[str, float]:
    shares = {name: kind.share * share_of_days for name, kind in _KINDS.items()}
    return {NO_WORKOUT: 1 - share_of_days, **shares}


class Workouts:
    def __init__(self, groups: Sequence[tuple[int, Mapping[str, float]]], draws: Draws) -> None:
        """`groups` gives, for each run of profiles, its length and its weights of workouts."""
        self._groups = groups
        self._draws = draws
        self._names = sorted({name for _, weights in groups for name in weights})

    def names(self, day: int) -> NDArray[np.str_]:
        return np.array(self._names)[self._choices(day)]

    def efforts(self, day: int) -> Floats:
        """Zero for no workout, and one for a kind that only a scenario knows."""
        known = {NO_WORKOUT: 0.0} | {name: kind.effort for name, kind in _KINDS.items()}
        return np.array([known.get(name, 1.0) for name in self._names])[self._choices(day)]

    def _choices(self, day: int) -> Ints:
        random = self._draws.stream("workout", day)
        return np.concatenate(
            [
                pick([weights.get(name, 0) for name in self._names], stratified(random, count))
                for count, weights in self._groups
            ]
        )
