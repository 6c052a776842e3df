"""Finds columns that hold only a part of a time: the year, the hour, the seconds since a start."""

import re
from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

from hushbeat_core.times import DAY
from hushbeat_device_sim.importers.tables import headers
from hushbeat_device_sim.importers.tables.sheets import Row, cell, filled
from hushbeat_device_sim.importers.timestamps import parse_clock, parse_elapsed, parse_stamp

NUMBER = re.compile(r"\d{1,19}([.,]\d+)?")

_DATE_PARTS = (
    r"year|yr|yyyy|jahr|annee|ano|anno|jaar|ar|年",
    r"month|mon|mo|mm|monat|mois|mes|mese|maand|maned|manad|月",
    r"day( of month)?|dd|dy|tag|jour|dia|giorno|dag|日",
)
# Each part's names, its length, and the length of the next larger part.
_CLOCK_PARTS = (
    (
        r"(hours?|hrs?|hh?|stunde|heure|hora|ora|uur|timme|godzina|時|时)( of( the)? day)?",
        3600,
        DAY,
    ),
    (r"(minutes?|mins?|mm|minut[oa]?|minuut|分)( of( the)? hour)?", 60, 3600),
    (r"seconds?|secs?|ss?|sekunde?|second[eo]|segundo|秒", 1, 60),
)
_ELAPSED = re.compile(r"\b(elapsed|offset|since|from|of( the)? day|t|time|timer)\b")
_LENGTH = re.compile(r"\b(duration|interval|rr|ibi|active|a?sleep|total|moving|zone|per)\b")


class Span(NamedTuple):
    """A column whose cells are added to a date or to a start."""

    column: int
    unit: float
    """The seconds that a cell of 1 stands for."""
    part_of: int = 0
    """For an hour, a minute or a second of the clock: the seconds in the next larger part."""
    time_of_day_after: int | None = None
    """If the cells are times of day: the column of the start that they follow."""
    digits: str = ""
    """`hhmm` if a cell of 730 means 7:30, and `hhmmss` if one of 73000 does."""

    def seconds(self, row: Row) -> float | None:
        text = cell(row, self.column)
        if NUMBER.fullmatch(text):
            number = float(text.replace(",", "."))
            if self.part_of == DAY and number > 24:
                return None
            return _clock_digits(number, self.digits) if self.digits else number * self.unit
        if self.time_of_day_after is None:
            return parse_elapsed(text)
        start, clock = parse_stamp(cell(row, self.time_of_day_after)), parse_clock(text)
        return None if start is None or clock is None else (clock - start[0]) % DAY


def _clock_digits(number: float, digits: str) -> float | None:
    """Seconds since midnight in a time of day that is written without colons."""
    hours, rest = divmod(number * 100 if digits == "hhmm" else number, 10_000)
    minutes, seconds = divmod(rest, 100)
    total = hours * 3600 + minutes * 60 + seconds
    return total if minutes < 60 and seconds < 60 and total <= DAY else None


def date_parts(header: Row, data: list[Row], columns: list[int]) -> tuple[int, ...]:
    """The columns of year, month and day, if all three are there."""
    found = [
        _named(header, data, columns, names, most)
        for names, most in zip(_DATE_PARTS, (2105, 12, 31), strict=True)
    ]
    return () if None in found else tuple(column for column in found if column is not None)


def clock_parts(header: Row, data: list[Row], columns: list[int]) -> tuple[Span, ...]:
    """The columns of hour, minute and second, as far as there are any."""
    names = [headers.words(name) for name in header]
    if any("max" in name.split() for name in names):  # then `min` is no minute
        columns = [i for i in columns if names[i] != "min"]
    if date := date_parts(header, data, columns):
        columns = [i for i in columns if i not in date]
    spans = [
        Span(column, unit, part_of)
        for pattern, unit, part_of in _CLOCK_PARTS
        if (column := _named(header, data, columns, pattern, part_of // unit)) is not None
    ]
    if spans and spans[0].unit == 60:  # in Danish and Norwegian, `time` is the hour
        hour = _named(header, data, columns, "time", 24)
        spans = spans if hour is None else [Span(hour, 3600, DAY), *spans]
    # `hours` or `minutes` alone is how long something took.
    if len(spans) == 1 and names[spans[0].column] in ("hours", "hrs", "h", "minutes", "mins"):
        return ()
    return tuple(spans)


def half_day_column(data: list[Row], columns: list[int]) -> int | None:
    cells = {i: {text.lower().replace(".", "") for text in filled(data, i)} for i in columns}
    return next((i for i in columns if cells[i] and cells[i] <= {"am", "pm"}), None)


def elapsed_column(
    header: Row, data: list[Row], columns: list[int], starts: list[str], persons: list[str]
) -> Span | None:
    """A column, named as a time, that tells apart a person's rows which have the same start."""
    for column in columns:
        name, texts = headers.words(header[column]), filled(data, column)
        unit = headers.unit_seconds(name)
        clocks = all(parse_elapsed(text) is not None for text in texts)
        named = _ELAPSED.search(name) or (unit and " " not in name and name[-1] != "s")
        if not (named or name in ("s", "secs", "seconds", "ms")) or _LENGTH.search(name):
            continue
        if headers.is_zone(name) or headers.is_end(name) or not texts:
            continue
        if not (clocks or all(map(NUMBER.fullmatch, texts))):
            continue
        if not (clocks or unit or re.search("elapsed|offset", name)) and ":" not in starts[0]:
            continue  # beside a date, a bare `time` of 730 has too many meanings
        span = Span(column, unit or 1)
        of_day = ":" not in starts[0] and re.search(r"^minute$|of( the)? day|midnight", name)
        if of_day or _counts_from_each_start(span, data, starts, persons):
            return span
    return None


def _counts_from_each_start(
    span: Span, data: list[Row], starts: list[str], persons: list[str]
) -> bool:
    """Not so if it runs on from one start to the next: then those are the rows' rounded times."""
    seconds: dict[tuple[str, str], set[float]] = defaultdict(set)
    for person, start, row in zip(persons, starts, data, strict=True):
        seconds[person, start].add(span.seconds(row) or 0)
    ranges = sorted((person, min(own), max(own)) for (person, _), own in seconds.items())
    runs_on = [a[2] < b[1] for a, b in pairwise(ranges) if a[0] == b[0]]
    tells_apart = sum(map(len, seconds.values())) > 1.2 * len(seconds)
    return tells_apart and not (runs_on and all(runs_on))


def named_span(header: Row, data: list[Row], column: int) -> Span:
    """The column that the user named as the time of day beside a date."""
    if unit := headers.unit_seconds(header[column]):
        return Span(column, unit)
    numbers = _numbers(data, column) or [0]
    if max(numbers) <= 24:
        return Span(column, 3600)
    padded = all(re.fullmatch(r"\d{6}", text) for text in filled(data, column))
    digits = "hhmm" if max(numbers) <= 2400 and not padded else "hhmmss"
    fits = all(_clock_digits(number, digits) is not None for number in numbers)
    return Span(column, 1, digits=digits if fits else "")


def _named(header: Row, data: list[Row], columns: list[int], names: str, most: int) -> int | None:
    """The first column with one of the names whose cells are numbers up to `most`."""
    for column in columns:
        name = headers.words(header[column])
        # `obs_hour` is a part of the time; `active minutes` and `rain mm` are not.
        in_full = re.search(r" (year|month|day|hour|minute|second)\b", name)
        prefix = r"(\w+ )?" if in_full and not _LENGTH.search(name) else ""
        if re.fullmatch(rf"{prefix}({names})( utc| local)?", name):
            numbers = _numbers(data, column)
            # The last row may be a total.
            if (
                len(numbers) * 2 > len(filled(data, column))
                and max(numbers[:-1] or numbers) <= most
            ):
                return column
    return None


def _numbers(data: list[Row], column: int) -> list[float]:
    return [float(t.replace(",", ".")) for t in filled(data, column) if NUMBER.fullmatch(t)]
