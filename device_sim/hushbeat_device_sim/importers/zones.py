"""Places local times in a zone, across its clock changes."""

import difflib
import re
from datetime import datetime, timedelta, timezone, tzinfo
from functools import cache, lru_cache
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from hushbeat_core.arrays import Bools, Floats
from hushbeat_core.errors import UserError
from hushbeat_core.times import DAY

WALL_EPOCH = datetime(1970, 1, 1)  # noqa: DTZ001 - a wall clock has no zone
_QUARTER_HOUR = 900
_OFFSET = re.compile(r"(?:utc|gmt)? ?([+-])(\d\d?)(?::?([0-5]\d))?(?::00)?", re.IGNORECASE)
# Only abbreviations with one meaning: CST, IST and BST each have several.
_ZONE_HOURS = {"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "cet": 1, "cest": 2, "mez": 1}
_ZONE_HOURS |= {"mesz": 2, "eet": 2, "eest": 3, "est": -5, "edt": -4, "mst": -7, "mdt": -6}
_ZONE_HOURS |= {"pst": -8, "pdt": -7, "jst": 9}


def parse_offset(text: str) -> int | None:
    """Seconds east of Greenwich in `Z`, `+01:00`, `UTC+0530` or `CEST`."""
    if text.lower() in _ZONE_HOURS:
        return _ZONE_HOURS[text.lower()] * 3600
    match = _OFFSET.fullmatch(text)
    if not match or int(match[2]) > 18:
        return None
    return (int(match[2]) * 3600 + int(match[3] or 0) * 60) * (-1 if match[1] == "-" else 1)


@lru_cache(maxsize=1024)
def parse_zone(text: str) -> tzinfo | None:
    """The zone that an IANA name or an offset stands for."""
    if name := _zone_names().get(text.lower().replace(" ", "_")):
        return ZoneInfo(name)
    offset = parse_offset(text.replace("−", "-"))
    return None if offset is None else timezone(timedelta(seconds=offset))


def find_zone(name: str) -> tzinfo:
    """The zone that the user asked for with --timezone."""
    if zone := parse_zone(name.strip()):
        return zone
    known, wanted = _zone_names(), name.strip().lower().replace(" ", "_")
    near = [other for other in sorted(known) if other.endswith(f"/{wanted}")]
    near += difflib.get_close_matches(wanted, known, n=1)
    raise UserError(
        f"--timezone {name!r} is not a time zone. Give a name such as "
        f"{known[near[0]] if near else 'Europe/Berlin'}, or an offset such as +05:30."
    )


def place(local: Floats, zone: tzinfo) -> tuple[Floats, int]:
    """Unix seconds of one person's wall-clock times, and how many of them had to be guessed.

    A time that the clocks jumped over gives NaN. In an hour that they repeat, the order of the
    rows tells the first pass from the second.
    """
    quarters, index = np.unique(local // _QUARTER_HOUR, return_inverse=True)
    walls = [WALL_EPOCH + timedelta(seconds=quarter * _QUARTER_HOUR) for quarter in quarters]
    before = np.array([_offset(zone, wall) for wall in walls])[index]
    after = np.array([_offset(zone, wall.replace(fold=1)) for wall in walls])[index]
    instants = np.where(before < after, np.nan, local - before)

    repeated = np.flatnonzero(before > after)
    if np.sign(np.diff(local)).sum() < 0 and local[0] > local[-1]:
        repeated = repeated[::-1]  # the newest row comes first
    guessed = 0
    change = (local[repeated] + DAY / 2) // DAY  # no change of clocks spans noon
    for day in np.unique(change):
        rows = repeated[change == day]
        second, sure = _second_pass(local[rows])
        instants[rows[second]] = (local - after)[rows[second]]
        guessed += 0 if sure else len(rows)
    return instants, guessed


@cache
def _zone_names() -> dict[str, str]:
    return {zone.lower(): zone for zone in available_timezones()}


def _second_pass(times: Floats) -> tuple[Bools, bool]:
    """Which times of a repeated hour came after the clocks went back, and whether that is sure."""
    steps = np.diff(times)
    if (steps < 0).any():
        return np.arange(len(times)) > steps.argmin(), bool((steps < 0).sum() == 1)
    return np.append(False, steps == 0), len(times) == 2 and bool(steps[0] == 0)


def _offset(zone: tzinfo, wall: datetime) -> float:
    return (zone.utcoffset(wall) or timedelta()).total_seconds()
