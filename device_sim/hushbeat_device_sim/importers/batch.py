"""Collects and checks the readings of one file or sheet, as its format's module finds them."""

import math
import re
import unicodedata
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import tzinfo
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from hushbeat_core.arrays import Floats
from hushbeat_device.readings import HIGHEST_BPM
from hushbeat_device_sim.importers.date_order import ORDERS, AmbiguousDate, settle_order
from hushbeat_device_sim.importers.labels import Labels
from hushbeat_device_sim.importers.options import ReadOptions
from hushbeat_device_sim.importers.readings import SignalValues
from hushbeat_device_sim.importers.timestamps import EARLIEST, LATEST, Stamp, parse_stamp
from hushbeat_device_sim.importers.zones import place

NOT_MEASURED = 255
"""What devices that keep the rate in one byte write when they have none."""
LONGEST_READING = 3600
"""An average over more seconds than this sums up a day or a workout."""
NO_VALUE = "no heart rate"
BAD_TIME = "the time is missing or not understood"
OTHER_MEASURE = "a measure other than heart rate"

_BPM = re.compile(r"([+-]?\d+(?:[.,]\d*)?(?:e[+-]?\d+)?) ?(?:bpm|(?:beats|count|b|1)?/min)?")
BLANKS = {"", "-", "--", "na", "n/a", "#n/a", "nan", "null", "none"}


@lru_cache(maxsize=8192)
def parse_bpm(text: str) -> float:
    """The number in a cell: zero if it is marked empty, NaN if it holds something else."""
    text = unicodedata.normalize("NFKC", text).lower().strip().strip("'\"=")
    if text in BLANKS:
        return 0.0
    match = _BPM.fullmatch(text)
    return float(match[1].replace(",", ".")) if match else math.nan


@lru_cache(maxsize=4096)
def person_name(text: str) -> str:
    """The name in a cell, without differences of spacing or of Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).split())


class Series(NamedTuple):
    """Readings of one person from one file."""

    person: str
    zoned: bool
    """Whether the times are true instants."""
    averaged: bool
    date_only: bool
    rows: Floats
    """Time and bpm."""


_SeriesKey = tuple[str, bool, AmbiguousDate | None, tzinfo | None, bool, bool]


class Batch:
    """A format's module sets the attributes that describe the current row, then calls `add`."""

    def __init__(self, options: ReadOptions, zone: tzinfo | None) -> None:
        self.options = options
        self.format = ""
        self.usual_date_order: str | None = None
        self.utc = False
        """Whether the format's times are UTC without saying so."""
        self.one_account = False
        """Whether the file is from one person's export, in which only some files name them."""
        self.person_column_guessed = ""
        """The header of the persons' column, if it could also name a study or a device."""
        self.constants: dict[str, str] = {}
        """In a table without persons, the unused columns that hold one value, with that value."""
        self.line = 0
        """The number of the current line or row, if the format has any."""
        self.line_word = "line"
        self.row_zone: tzinfo | None = None
        """The zone that the current row gives apart from its time."""
        self.averaged = False
        """Whether the current row is an average, which may span a whole workout or day."""
        self.date_only = False
        """Whether the current row has a date and no time of day."""
        self.skipped: Counter[str] = Counter()
        self.first_skipped_line: dict[str, int] = {}
        self.remarks: list[str] = []
        self.signals: dict[str, SignalValues] = {}
        """The file's other signals, by a built-in one's name or else by `column_key`."""
        self.labels = Labels()
        self._zone = zone
        # Time and bpm in turn, for each group of rows whose times are settled in the same way.
        self._series: dict[_SeriesKey, array[float]] = defaultdict(lambda: array("d"))

    def add_text(self, time: str, bpm: str, person: str = "") -> None:
        self.add(parse_stamp(time), parse_bpm(bpm), person)

    def add(self, stamp: Stamp | None, bpm: float, person: str = "", later: float = 0) -> None:
        """One reading, `later` seconds after the stamp. An empty `person` is the file's owner."""
        if stamp is None:
            self.skip(BAD_TIME)
        elif bpm == NOT_MEASURED:
            self.skip(f"the heart rate is {NOT_MEASURED}, which means not measured")
        elif 0 < bpm <= HIGHEST_BPM:
            seconds, zoned, day = stamp
            series = self._series[person, zoned, day, self.row_zone, self.averaged, self.date_only]
            series.append(seconds + later)
            series.append(bpm)
        elif math.isnan(bpm):
            self.skip("the heart rate is not a number")
        else:
            self.skip(f"the heart rate is above {HIGHEST_BPM} bpm" if bpm > 0 else NO_VALUE)

    def skip(self, reason: str, rows: int = 1) -> None:
        if rows:
            self.skipped[reason] += rows
            self.first_skipped_line.setdefault(reason, self.line)

    def anchor(self, start: Stamp | None) -> Stamp | None:
        """A recording's start with its date and zone settled, ready for adding elapsed time."""
        if start is None:
            return None
        seconds, zoned, day = start
        if day:
            order = settle_order([day], self.options.date_order, self.usual_date_order)
            seconds += day.midnight(order) or math.nan
        if not EARLIEST <= seconds < LATEST:
            return None
        if self._zone and not zoned:
            return float(place(np.array([seconds]), self._zone)[0][0]), True, None
        return seconds, zoned, None

    def settled(self) -> Iterator[Series]:
        """The readings, with ambiguous dates settled and local times placed in their zone."""
        self.line = 0
        order = self._date_order()
        for (person, zoned, day, row_zone, averaged, date_only), series in self._series.items():
            rows = np.frombuffer(series).reshape(-1, 2)
            if day:
                rows[:, 0] += day.midnight(order) or math.nan
            rows = self._without_nan(rows, BAD_TIME)
            rows[(rows[:, 0] < EARLIEST) | (rows[:, 0] >= LATEST), 0] = math.nan
            rows = self._without_nan(rows, "the time is before 1980 or after 2105")
            zoned = zoned or self.utc
            if (zone := row_zone or self._zone) and not zoned and len(rows):
                zoned, rows = True, self._placed(rows, zone)
            if len(rows):
                yield Series(person, zoned, averaged, date_only, rows)
        self._series.clear()

    def _date_order(self) -> str:
        days = list(dict.fromkeys(day for _, _, day, *_ in self._series if day))
        if not days:
            return "ymd"
        order = settle_order(days, self.options.date_order, self.usual_date_order)
        if order != (self.options.date_order or self.usual_date_order):
            self.remarks.append(f"Dates were read {ORDERS[order]}.")
        return order

    def _placed(self, rows: Floats, zone: tzinfo) -> Floats:
        rows[:, 0], guessed = place(rows[:, 0], zone)
        if guessed:
            self.remarks.append(
                "Some times fall in an hour that the clocks repeated, and their order does not "
                "show in which pass. They may be an hour off."
            )
        return self._without_nan(rows, f"the clocks in {zone} jumped over that time")

    def _without_nan(self, rows: Floats, reason: str) -> Floats:
        bad = np.isnan(rows[:, 0])
        self.skip(reason, int(bad.sum()))
        return rows[~bad] if bad.any() else rows
