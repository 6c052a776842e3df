"""Which of a table's columns tell the time, and how."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from hushbeat_device_sim.importers import headers
from hushbeat_device_sim.importers.batch import Batch
from hushbeat_device_sim.importers.problems import FileError, NotReadingsError, printable
from hushbeat_device_sim.importers.sheets import Row, cell
from hushbeat_device_sim.importers.stamps import Stamp, parse_clock, parse_elapsed, parse_stamp
from hushbeat_device_sim.importers.zones import parse_offset
from hushbeat_privacy.times import DAY

_NUMBER = re.compile(r"\d{1,15}([.,]\d+)?")
_DAY_FRACTION = re.compile(r"0([.,]\d+)?")
_SAMPLE_ROWS = 40


@dataclass(frozen=True)
class TimeColumns:
    column: int
    date_column: int | None = None
    offset_column: int | None = None
    undated: bool = False
    """Whether the cells are clock or elapsed times, with no date anywhere."""

    def text(self, row: Row) -> str:
        text = cell(row, self.column)
        if self.date_column is not None:
            if _DAY_FRACTION.fullmatch(text):
                seconds = round(float(text.replace(",", ".")) * DAY)
                text = f"{seconds // 3600}:{seconds // 60 % 60}:{seconds % 60}"
            date = re.sub(r"[ T]00?:00(:00)?$", "", cell(row, self.date_column))
            text = f"{date} {text}" if text else ""
        return text

    def parser(self, header: Row, batch: Batch) -> Callable[[Row], Stamp | None]:
        name = headers.words(header[self.column])
        batch.utc = batch.utc or bool(re.search(r"\b(utc|gmt)\b(?! \d)", name))
        if self.undated:
            return _Undated(self.column, name, batch)
        if self.offset_column is not None:
            return self._with_offset
        return lambda row: parse_stamp(self.text(row))

    def _with_offset(self, row: Row) -> Stamp | None:
        assert self.offset_column is not None
        stamp, offset = parse_stamp(self.text(row)), parse_offset(cell(row, self.offset_column))
        if stamp is None or stamp[1] or offset is None:
            return stamp
        return stamp[0] - offset, True, stamp[2]


def kind_of_cell(text: str) -> str:
    """`instant`, `date`, `clock`, `number`, or nothing."""
    if stamp := parse_stamp(text):
        return "instant" if stamp[1] or stamp[0] % DAY or ":" in text else "date"
    if parse_clock(text) is not None or parse_elapsed(text) is not None:
        return "clock"
    return "number" if re.match(r"\d+([.,]\d+)?(e\S+)?( ?bpm)?$", text, re.IGNORECASE) else ""


def find_time_columns(
    header: Row, data: list[Row], bpm: int, only: int | None, remarks: list[str]
) -> TimeColumns | None:
    """A column of instants, else a date beside a clock, else a time alone, else a date alone."""
    data = data[:_SAMPLE_ROWS]
    found: dict[str, list[int]] = {"instant": [], "date": [], "clock": [], "number": [], "": []}
    for column in sorted(range(len(header)), key=lambda i: -headers.time_rank(header[i])):
        if column == only or (column != bpm and headers.time_rank(header[column])):
            found[_kind_of_column(header[column], data, column, column == only)].append(column)
    dates = found.pop("date")
    if only is not None and only not in dates:
        found = {kind: [only] if only in columns else [] for kind, columns in found.items()}
    elif only is not None:
        dates, found["instant"], found["number"] = [only], [], []

    offset = next((i for i, name in enumerate(header) if headers.is_offset(name)), None)
    instants, clocks = found["instant"], found["clock"]
    clocks += [i for i in found["number"] if _are_day_fractions(data, i) and dates]
    split = bool(dates and clocks)
    if instants and not (split and headers.time_rank(header[instants[0]]) < 3):
        if len(instants) > 1:
            name = printable(header[instants[0]]) or f"column {instants[0] + 1}"
            remarks.append(f"Took the times from {name}. --time-column chooses another.")
        return TimeColumns(instants[0], None, offset)
    if split:
        return TimeColumns(clocks[0], dates[0], offset)
    if undated := clocks + found["number"]:
        return TimeColumns(undated[0], undated=True)
    if not dates:
        return None
    remarks.append("The rows have dates but no time of day, so they stand at midnight.")
    return TimeColumns(dates[0], None, offset)


def _kind_of_column(name: str, data: list[Row], column: int, asked: bool) -> str:
    texts = [text for row in data if (text := cell(row, column))]
    kinds = Counter(filter(None, map(kind_of_cell, texts)))
    if not kinds:
        return ""
    kind = kinds.most_common(1)[0][0]
    named_date = re.search(r"dat[eua]|day|fecha", name.lower())
    if not named_date and all(parse_clock(text) is not None for text in texts):
        kind = "clock"  # 10.11.12 could be either
    if kind == "date" and kinds["instant"]:
        kind = "instant"  # spreadsheets leave out midnight
    if sum(bool(_NUMBER.fullmatch(text)) for text in texts) * 2 > len(texts):
        # Any number could be a time; only the column's name says that it is.
        if not (asked or headers.time_rank(name) in (1, 3) or (not name and kind == "instant")):
            return ""
        counts_seconds = re.search(r"\b(elapsed|s|secs?|seconds)\b", headers.words(name))
        is_serial = all(float(t.replace(",", ".")) < 1e5 for t in texts if _NUMBER.fullmatch(t))
        if is_serial and (counts_seconds or (kind == "date" and not named_date)):
            return "number"
    return kind


def _are_day_fractions(data: list[Row], column: int) -> bool:
    return all(_DAY_FRACTION.fullmatch(cell(row, column) or "0") for row in data)


class _Undated:
    """Reads clock times on the date that `--recorded` gives, or time elapsed since its instant."""

    def __init__(self, column: int, name: str, batch: Batch) -> None:
        recorded = batch.options.recorded
        if not recorded:
            raise NotReadingsError(
                "has times without a date. For times of day give the date, as in --recorded "
                "2026-03-01; for elapsed times give the start, as in --recorded 2026-03-01T08:00."
            )
        self._column = column
        self._elapsed = ":" in recorded
        self._unit = 1e-3 if re.search(r"\b(ms|milli\w*)\b", name) else 1.0
        self._unit = 60.0 if re.search(r"\bmin(ute)?s?\b", name) else self._unit
        start = parse_stamp(recorded)
        if start is None or start[2]:
            raise FileError(
                f"needs --recorded, but {recorded!r} is not a time. Write it like 2026-03-01 or "
                "2026-03-01T08:00."
            )
        self._start = batch.anchor(start) if self._elapsed else start
        self._latest = 0.0

    def __call__(self, row: Row) -> Stamp | None:
        text = cell(row, self._column)
        seconds = parse_elapsed(text) if self._elapsed else parse_clock(text)
        if _NUMBER.fullmatch(text):
            seconds = float(text.replace(",", ".")) * self._unit
        elif seconds is not None and not self._elapsed:
            # A clock that falls back by more than half a day has passed midnight.
            seconds += max(0, round((self._latest - seconds) / DAY)) * DAY
            self._latest = seconds
        if seconds is None or self._start is None:
            return None
        return self._start[0] + seconds, self._start[1], None
