"""Finds the column that gives each row's time zone, as a name or as an offset from UTC."""

import re
from collections.abc import Callable
from datetime import timedelta, timezone, tzinfo
from functools import lru_cache, partial
from itertools import pairwise
from typing import NamedTuple

from hushbeat_device_sim.importers.problems import printable
from hushbeat_device_sim.importers.tables import headers
from hushbeat_device_sim.importers.tables.sheets import Row, filled
from hushbeat_device_sim.importers.zones import parse_zone

# Spellings that can only be a zone, whatever the column is called.
_SURELY_A_ZONE = re.compile(
    r"[A-Za-z]+/[\w/+-]+|(UTC|GMT)( ?[+−-][\d:]+)?|[+−-](\d\d:|0\d)(00|30|45)|CES?T|[EMP][SD]T"
)
# Windows' names and ambiguous abbreviations, which are noticed so that they get a note.
_UNCLEAR_ZONE = re.compile(
    r"\((UTC|GMT)[+\d:-]*\) .+|.+ (Standard|Daylight|Summer) Time|C[SD]T|[BI]ST"
)
_PLAIN_NUMBER = re.compile(r"[+-]?(0|[1-9]\d{0,8})([.,]\d+)?")
_UNITS = {3600: "hours", 60: "minutes", 1: "seconds", 0.001: "milliseconds"}
_FARTHEST_OFFSET = 14 * 3600


class ZoneColumn(NamedTuple):
    column: int
    parse: Callable[[str], tzinfo | None]


def find_zone_column(
    header: Row, data: list[Row], columns: list[int], timezone_given: bool, remarks: list[str]
) -> ZoneColumn | None:
    """The first of `columns` that is named as a zone or holds zones. For tables of local times."""
    cells = {i: filled(data, i) for i in columns}
    named = [i for i in columns if headers.is_zone(header[i])]
    named += [i for i in columns if i not in named and _is_bare_offset(header[i], cells[i])]
    found = named + [i for i in columns if i not in named and _are_zones(cells[i])]
    if not found:
        return None
    column = max(found, key=lambda i: bool(cells[i]))
    name, texts = printable(header[column], 40), cells[column]
    if any(_are_zones(cells[i]) and "/" in cells[i][0] for i in found if i != column):
        remarks.append(f"Several columns hold zones. Took {name!r}; remove it to use another.")
    if not any(map(_PLAIN_NUMBER.fullmatch, texts)):
        return ZoneColumn(column, parse_zone)
    unit = headers.unit_seconds(header[column])
    if unit is None and timezone_given:
        return None
    if unit is None and all(re.fullmatch(r"[+-]\d\d[03]0", text) for text in texts):
        return ZoneColumn(column, parse_zone)  # +1000
    if unit is None:
        unit = next((unit for unit in _UNITS if all(_offset(unit, t) for t in texts)), None)
        if unit is None:
            return ZoneColumn(column, lambda text: None)
        # JavaScript counts minutes to the west, and a mere `offset` may be from anything.
        if unit == 60 or not (headers.is_zone(header[column]) or set(texts) == {"0"}):
            remarks.append(
                f"Took the column {name!r} for {_UNITS[unit]} ahead of UTC. If it means something "
                "else, give --timezone, which then replaces it."
            )
    return ZoneColumn(column, partial(_offset, unit))


def _is_bare_offset(name: str, texts: list[str]) -> bool:
    """Whether a column called only `offset` or `time offset` holds offsets from UTC."""
    if not headers.is_offset(name) or len(set(texts)) > 30:
        return False
    if len(texts) > 2 and _counts_from_the_start(texts):
        return False
    units = [headers.unit_seconds(name) or unit for unit in _UNITS]
    plain = re.fullmatch(r"((start|local|time) )*offset( in)?( \w+)?", headers.words(name))
    return bool(plain) and any(all(_offset(unit, text) for text in texts) for unit in units)


def _counts_from_the_start(texts: list[str]) -> bool:
    """Whether the cells go 0, 60, 120 or the like."""
    numbers = [int(text) for text in texts if text.isdecimal() and len(text) < 10]
    steps = {b - a for a, b in pairwise(numbers)}
    return len(numbers) == len(texts) and numbers[0] <= 1 and len(steps) == 1 and min(steps) > 0


def _are_zones(texts: list[str]) -> bool:
    zones = [text for text in texts if _SURELY_A_ZONE.fullmatch(text) and parse_zone(text)]
    zones += filter(_UNCLEAR_ZONE.fullmatch, texts)
    return len(zones) * 2 > len(texts)


@lru_cache(maxsize=1024)
def _offset(unit: float, text: str) -> tzinfo | None:
    if not _PLAIN_NUMBER.fullmatch(text):
        return parse_zone(text)
    seconds = round(float(text.replace(",", ".")) * unit, 3)
    if seconds % 900 or abs(seconds) > _FARTHEST_OFFSET:
        return None
    return timezone(timedelta(seconds=seconds))
