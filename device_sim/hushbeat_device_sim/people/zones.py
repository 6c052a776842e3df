"""Local time, for people who do not live in UTC."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from hushbeat_core.arrays import Bools, Ints
from hushbeat_device_sim.importers.zones import WALL_EPOCH

_QUARTER_MINUTES = 15


def find_zone(name: str) -> tzinfo:
    if match := re.fullmatch(r"([+-])(0\d|1[0-4]):([0-5]\d)", name):
        offset = timedelta(hours=int(match[2]), minutes=int(match[3]))
        return timezone(-offset if match[1] == "-" else offset)
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(
            f"{name!r} is not a time zone. Write a name like Europe/Berlin or an offset like +05:30"
        ) from None


class ZoneMinutes(NamedTuple):
    """The same minutes on the plan's clock, in Unix time and on the wall clock."""

    plan: Ints
    unix: Ints
    local: Ints


@dataclass(frozen=True)
class Zone:
    """A time zone, and the profiles that live in it."""

    name: str
    profiles: Ints
    local_clock: bool
    """Whether the plan's clock is the wall clock."""

    def minutes(self, plan: Ints) -> ZoneMinutes:
        if self.local_clock:
            return ZoneMinutes(plan, plan - self._offsets(_offset_at_wall, plan), plan)
        return ZoneMinutes(plan, plan, plan + self._offsets(_offset_at_instant, plan))

    def skipped(self, minutes: ZoneMinutes) -> Bools:
        """Which of the minutes the clocks jump over."""
        shown = minutes.unix + self._offsets(_offset_at_instant, minutes.unix)
        return np.asarray(shown != minutes.local)

    def _offsets(self, offset: Callable[[str, int], int], minutes: Ints) -> Ints:
        quarters, which = np.unique(minutes // _QUARTER_MINUTES, return_inverse=True)
        return np.array([offset(self.name, int(quarter)) for quarter in quarters], np.int64)[which]


@lru_cache(maxsize=65_536)
def _offset_at_instant(zone: str, quarter: int) -> int:
    """The zone's minutes ahead of UTC, which change only on a quarter of an hour."""
    offset = datetime.fromtimestamp(quarter * _QUARTER_MINUTES * 60, find_zone(zone)).utcoffset()
    return (offset or timedelta()) // timedelta(minutes=1)


@lru_cache(maxsize=65_536)
def _offset_at_wall(zone: str, quarter: int) -> int:
    """Where a clock change leaves two offsets, the one that gives the later instant."""
    wall = WALL_EPOCH + timedelta(minutes=quarter * _QUARTER_MINUTES)
    offsets = (find_zone(zone).utcoffset(wall.replace(fold=fold)) for fold in (0, 1))
    return min(offset or timedelta() for offset in offsets) // timedelta(minutes=1)
