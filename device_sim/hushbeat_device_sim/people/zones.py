"""Local time, for people who do not live in UTC."""

import re
from datetime import datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np

from hushbeat_core.arrays import Ints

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


def local_minutes(zone: str, minutes: Ints) -> Ints:
    """What clocks in the zone show at these Unix minutes, counted as if it were UTC."""
    quarters, which = np.unique(minutes // _QUARTER_MINUTES, return_inverse=True)
    offsets = np.array([_offset_minutes(zone, int(quarter)) for quarter in quarters], np.int64)
    return minutes + offsets[which]


@lru_cache(maxsize=4096)
def _offset_minutes(zone: str, quarter: int) -> int:
    """The zone's offset from UTC, which changes only on a quarter of an hour."""
    offset = datetime.fromtimestamp(quarter * _QUARTER_MINUTES * 60, find_zone(zone)).utcoffset()
    return (offset or timedelta()) // timedelta(minutes=1)
