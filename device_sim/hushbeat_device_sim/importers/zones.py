"""Places local times in a zone, across its clock changes."""

import difflib
import re
from datetime import datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from hushbeat_privacy.arrays import Bools, Floats
from hushbeat_privacy.errors import UserError
from hushbeat_privacy.times import DAY

WALL_EPOCH = datetime(1970, 1, 1)  # noqa: DTZ001 - a wall clock has no zone
_QUARTER_HOUR = 900
_OFFSET = re.compile(r"(?:utc|gmt)? ?([+-])(\d\d?)(?::?([0-5]\d))?", re.IGNORECASE)


def parse_offset(text: str) -> int | None:
    """Seconds east of Greenwich in `Z`, `+01:00` or `UTC+0530`."""
    if text.lower() in ("z", "utc", "gmt"):
        return 0
    match = _OFFSET.fullmatch(text)
    if not match or int(match[2]) > 18:
        return None
    return (int(match[2]) * 3600 + int(match[3] or 0) * 60) * (-1 if match[1] == "-" else 1)


def find_zone(name: str) -> tzinfo:
    if (offset := parse_offset(name.strip())) is not None:
        return timezone(timedelta(seconds=offset))
    known = {zone.lower(): zone for zone in available_timezones()}
    wanted = name.strip().lower().replace(" ", "_")
    if wanted in known:
        return ZoneInfo(known[wanted])
    near = [zone for zone in sorted(known) if zone.endswith(f"/{wanted}")]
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


def _second_pass(times: Floats) -> tuple[Bools, bool]:
    steps = np.diff(times)
    if (steps < 0).any():
        return np.arange(len(times)) > steps.argmin(), bool((steps < 0).sum() == 1)
    return np.append(False, steps == 0), len(times) == 2 and bool(steps[0] == 0)


def _offset(zone: tzinfo, wall: datetime) -> float:
    return (zone.utcoffset(wall) or timedelta()).total_seconds()
