"""Which of a table's columns give each row's time, and how they combine."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Container
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial

from hushbeat_core.times import DAY
from hushbeat_device_sim.importers.batch import Batch
from hushbeat_device_sim.importers.problems import FileError, NotReadingsError, printable
from hushbeat_device_sim.importers.tables import headers
from hushbeat_device_sim.importers.tables.sheets import Row, cell, filled
from hushbeat_device_sim.importers.tables.time_parts import (
    NUMBER,
    Span,
    clock_parts,
    date_parts,
    elapsed_column,
    half_day_column,
    named_span,
)
from hushbeat_device_sim.importers.timestamps import (
    Stamp,
    date_and_clock,
    is_day_fraction,
    is_midnight,
    kind_of_cell,
    parse_clock,
    parse_elapsed,
    parse_stamp,
)

_SAMPLE_ROWS = 40
_START_OF_2001 = 978_307_200
_CHOOSE = "--time-column chooses another."

_Distinct = Callable[[list[int]], int]
"""How many of the rows differ in their person or in these columns."""


@dataclass(frozen=True)
class TimeColumns:
    """A row's time is its date joined with its main cell, plus its spans. Each may be absent."""

    main: int | None = None
    """A column of instants, or of times of day."""
    date: tuple[int, ...] = ()
    """One column of dates, or three of year, month and day."""
    spans: tuple[Span, ...] = ()
    half_day: int | None = None
    """A column of AM and PM."""
    undated: bool = False
    """Whether the table has no date anywhere, so that --recorded must give it."""

    @property
    def columns(self) -> list[int]:
        used = [self.main, *self.date, *(span.column for span in self.spans), self.half_day]
        return [column for column in used if column is not None]

    @property
    def dates_only(self) -> bool:
        return self.main is None and not self.spans

    def says_utc(self, header: Row) -> bool:
        names = " ".join(headers.words(header[column]) for column in self.columns)
        return bool(re.search(r"\b(utc|gmt)\b(?! \d)", names))

    def text(self, row: Row) -> str:
        """The row's time before its spans are added."""
        date = cell(row, self.date[0]) if self.date else ""
        if len(self.date) > 1:
            date = "-".join(cell(row, column).removesuffix(".0") for column in self.date)
        if self.main is None:
            return date
        text = cell(row, self.main)
        if self.date:
            text = date_and_clock(date, text)
        return text if self.half_day is None else f"{text} {cell(row, self.half_day)}"

    def lacks_clock(self, row: Row) -> bool:
        """Whether the row's time is one cell, which holds only a date."""
        if self.undated or len(self.columns) != 1:
            return False
        return kind_of_cell(text := self.text(row)) == "date" and not NUMBER.fullmatch(text)

    def parser(self, header: Row, batch: Batch) -> Callable[[Row], Stamp | None]:
        main = self.main
        base: Callable[[Row], Stamp | None]
        if self.undated:
            base = _Undated(main, header, batch)
        elif main is not None and self.columns == [main]:
            return lambda row: parse_stamp(cell(row, main))
        else:
            base = self._stamp
        return (lambda row: self._with_spans(base(row), row)) if self.spans else base

    def _stamp(self, row: Row) -> Stamp | None:
        return parse_stamp(self.text(row))

    def _with_spans(self, stamp: Stamp | None, row: Row) -> Stamp | None:
        if stamp is None:
            return None
        total = stamp[0]
        for span in self.spans:
            seconds = span.seconds(row)
            if span.part_of and self.main is not None and stamp[0] % span.part_of:
                continue  # the main cell has this part already
            if seconds is None:
                return None
            if span.unit == 3600 and self.main is None and self.half_day is not None:
                afternoon = cell(row, self.half_day).lower().startswith("p")
                seconds = seconds % (DAY / 2) + afternoon * DAY / 2
            total += seconds
        return total, stamp[1], stamp[2]


def find_time_columns(
    header: Row,
    data: list[Row],
    bpm: int,
    asked: int | None,
    persons: list[str],
    remarks: list[str],
) -> TimeColumns | None:
    """The columns that give each sample's own time. `asked` is the user's --time-column.

    `persons` has each row's person: rows of different people may share a time that is their own.
    """
    distinct = partial(_distinct, data, persons)
    found = _columns_by_kind(header, data, bpm, asked)
    instants, clocks = found["instant"], found["clock"]
    free = [i for i in range(len(header)) if i != bpm]
    parts = clock_parts(header, data, [i for i in free if i not in instants + found["date"]])
    half_day = half_day_column(data, free)
    has_hour = any(span.unit == 3600 for span in parts)

    # Typed files store a date as its midnight.
    midnights = [i for i in instants if all(map(_is_midnight, filled(data, i)))]
    dates = found["date"] + midnights * bool(clocks or has_hour)
    instants = [i for i in instants if i not in dates]
    # `visit_date` goes with `visit_time`, whatever other dates the row has.
    paired = [i for i in dates if _topic(header[i]) in {_topic(header[c]) for c in clocks}]
    date = (
        (_most_detailed(header, distinct, dates, paired),)
        if dates
        else date_parts(header, data, free)
    )
    if date and not has_hour:
        clocks += [i for i in found["number"] if _are_day_fractions(header[i], filled(data, i))]
    if date and asked is None:
        clocks = [i for i in clocks if "elapsed" not in headers.words(header[i])] or clocks
    if asked in instants:
        instants, date, clocks = [asked], (), []
    elif asked is not None and asked not in dates:
        instants, clocks = [], [asked] * (asked in clocks)
        found["number"] = [asked] * (asked in found["number"])
    elif asked is not None:
        instants, date = [], (asked,)

    main = _most_detailed(header, distinct, instants) if instants else None
    clock = _most_detailed(header, distinct, clocks) if clocks else None
    split = None
    if date and clock is not None:
        split = TimeColumns(clock, date, _missing_parts(parts, data, distinct, clock, date))
    elif date and has_hour:
        split = TimeColumns(None, date, parts, half_day)

    if split and (main is None or _beats(split, main, header, distinct)):
        time = split
    elif main is not None:
        time = TimeColumns(main, (), _missing_parts(parts, data, distinct, main, ()))
    elif date:
        time = TimeColumns(None, date)
    elif undated := clocks + found["number"] * (not has_hour):
        return TimeColumns(undated[0], undated=True)
    else:
        return TimeColumns(spans=parts, undated=True) if has_hour else None

    if time.main is not None and all(map(_lacks_half_day, filled(data, time.main))):
        time = replace(time, half_day=half_day)
    if not time.spans and (asked is None or time.dates_only):
        others = [i for i in free if i not in time.columns + instants + dates]
        time = _plus_elapsed(time, header, data, persons, others, asked, remarks)
    if time.dates_only:
        remarks.append(_midnight_remark(header, [i for i in free if i not in time.columns]))
    rivals = [i for i in instants + clocks * (time is split) if i not in time.columns]
    if (
        any(_is_rival(i, time, header, data, distinct) for i in rivals)
        or (asked is None and _has_rival_date(time, dates, paired, header, data))
        or (split and main == time.main and _is_rival_split(split, time, header, data, distinct))
    ):
        remarks.append(f"Took the times from {_names(header, time.columns)}. {_CHOOSE}")
    if time.main is not None and _have_another_epoch(filled(data, time.main)):
        remarks.append(
            f"Took {_names(header, [time.main])} for Unix times, which gives unlikely years. If "
            "they count from 2001 (Apple) or 1960 (SAS, Stata), save them as dates and times."
        )
    return time


def _columns_by_kind(
    header: Row, data: list[Row], bpm: int, asked: int | None
) -> dict[str, list[int]]:
    """The columns that could be times, by `kind_of_cell`, with the likeliest names first."""
    found: dict[str, list[int]] = defaultdict(list)
    for column in sorted(range(len(header)), key=lambda i: -headers.time_rank(header[i])):
        if column == asked or (column != bpm and headers.time_rank(header[column])):
            texts = filled(data, column)[:_SAMPLE_ROWS]
            found[_kind_of_column(header[column], texts, column == asked)].append(column)
    return found


def _kind_of_column(name: str, texts: list[str], asked: bool) -> str:
    kinds = Counter(filter(None, map(kind_of_cell, texts)))
    if not kinds:
        return ""
    kind = kinds.most_common(1)[0][0]
    named_date = re.search(r"dat[euao]|day|fecha", headers.words(name))
    if not named_date and all(parse_clock(text) is not None for text in texts):
        kind = "clock"  # 10.11.12 could be either
    if kind == "date" and kinds["instant"]:
        kind = "instant"  # spreadsheets leave out midnight
    numbers = [float(text.replace(",", ".")) for text in texts if NUMBER.fullmatch(text)]
    if len(numbers) * 2 > len(texts):
        # Any number could be a time; only the column's name says that it is.
        named_time = headers.time_rank(name) in (headers.OTHER_TIME, headers.USUAL_TIME)
        if not (asked or named_time or (not name and kind == "instant")):
            return ""
        is_span = headers.unit_seconds(name) or "elapsed" in headers.words(name)
        if max(numbers) < 1e5 and (is_span or (kind == "date" and not named_date)):
            return "number"
    return kind


def _are_day_fractions(name: str, texts: list[str]) -> bool:
    return not headers.unit_seconds(name) and all(map(is_day_fraction, texts))


def _lacks_half_day(text: str) -> bool:
    return bool(re.search(r"(^|[ T])(0?[1-9]|1[0-2]):[\d:.]+$", text))


def _is_midnight(text: str) -> bool:
    if NUMBER.fullmatch(text) and (stamp := parse_stamp(text)):
        return stamp[0] % DAY == 0
    return is_midnight(text)


def _distinct(data: list[Row], persons: list[str], columns: list[int]) -> int:
    rows = zip(persons, data, strict=True)
    return len({(person, *(cell(row, i) for i in columns)) for person, row in rows})


def _topic(name: str) -> str:
    return re.sub(r"\b(date|time)\b", "", headers.words(name)).strip()


def _most_detailed(
    header: Row, distinct: _Distinct, columns: list[int], preferred: Container[int] = ()
) -> int:
    """The likeliest column by name, unless it repeats where another tells the rows apart."""
    first = min(
        columns,
        key=lambda i: (
            -headers.time_rank(header[i]),
            i not in preferred,
            headers.is_session_time(header[i]),
        ),
    )
    measured = [i for i in columns if not headers.is_bookkeeping(header[i])]
    ordered = sorted(measured, key=lambda i: headers.is_end(header[i]))
    finest = max(ordered, key=lambda i: distinct([i]), default=first)
    return finest if distinct([finest]) > 1.2 * distinct([first]) else first


def _beats(split: TimeColumns, instant: int, header: Row, distinct: _Distinct) -> bool:
    """Whether separate columns of date and time of day are a better choice than the instants."""
    name = header[instant]
    finer = distinct(split.columns) - distinct([instant])
    if headers.time_rank(name) < headers.USUAL_TIME or headers.is_session_time(name):
        return finer >= 0 or headers.time_rank(name) == headers.OTHER_TIME
    return finer > 0


def _missing_parts(
    parts: tuple[Span, ...], data: list[Row], distinct: _Distinct, main: int, date: tuple[int, ...]
) -> tuple[Span, ...]:
    """The columns of minutes and seconds that the main column's cells do not already hold.

    Beside whole times that need no telling apart, `min` or `seconds` is some other measure.
    """
    texts = filled(data, main)
    times = [(parse_stamp(text) or [parse_clock(text) or 0])[0] for text in texts]
    repeats = distinct([main, *date, *(span.column for span in parts)]) > distinct([main, *date])
    lacks_seconds = all(text.count(":") == 1 for text in texts)
    return tuple(
        span
        for span in parts
        if span.column != main
        and 0 < span.part_of < DAY
        and not any(time % span.part_of for time in times)
        and (
            repeats
            or (
                lacks_seconds
                and span.unit == 1
                and all((span.seconds(row) or 0) < 60 for row in data)
            )
        )
    )


def _plus_elapsed(
    time: TimeColumns,
    header: Row,
    data: list[Row],
    persons: list[str],
    others: list[int],
    asked: int | None,
    remarks: list[str],
) -> TimeColumns:
    """Where rows share the start of their day or recording, adds the column that counts from it."""
    if asked in others:
        named = named_span(header, data, asked)
        if named.digits == "hhmmss":
            remarks.append(
                f"Took {_names(header, [asked])} for hhmmss. If it counts seconds, name it seconds."
            )
        return replace(time, spans=(named,))
    span = elapsed_column(header, data, others, [time.text(row) for row in data], persons)
    if span is None:
        return time
    start = parse_stamp(time.text(data[0]))
    first = cell(data[0], span.column)
    if (
        start
        and time.main is not None
        and ":" in first
        and "elapsed" not in header[span.column].lower()
    ):
        clock = parse_clock(first) or 0
        if (clock - start[0]) % DAY < clock:  # nearer to the start's time of day than to zero
            span = span._replace(time_of_day_after=time.main)
    how = "as times of day after" if span.time_of_day_after is not None else "as time elapsed since"
    remarks.append(
        f"Took {_names(header, [span.column])} {how} {_names(header, time.columns)}. {_CHOOSE}"
    )
    return replace(time, spans=(span,))


def _is_rival(
    column: int, time: TimeColumns, header: Row, data: list[Row], distinct: _Distinct
) -> bool:
    """Whether an unused column of times could well be the one that the user means."""
    if all(parse_stamp(cell(row, column)) == parse_stamp(time.text(row)) for row in data):
        return False
    if max(headers.time_rank(header[i]) for i in time.columns) < headers.USUAL_TIME:
        return True
    own, other = distinct(time.columns), distinct([column])
    if headers.time_rank(header[column]) == headers.OTHER_TIME:
        return own == 1 < other
    return other >= own


def _has_rival_date(
    time: TimeColumns, dates: list[int], paired: list[int], header: Row, data: list[Row]
) -> bool:
    """Whether another column of dates, which differs, is named as well as the one taken."""
    if len(time.date) != 1:
        return False
    taken = time.date[0]
    return any(
        headers.time_rank(header[i]) >= headers.time_rank(header[taken])
        and any(cell(row, i) not in ("", cell(row, taken)) for row in data)
        for i in (paired if taken in paired else dates)
    )


def _is_rival_split(
    split: TimeColumns, time: TimeColumns, header: Row, data: list[Row], distinct: _Distinct
) -> bool:
    """Whether an unused date and time of day differ from the instants by more than a zone does."""
    if split.main is None or distinct(split.columns) < distinct(time.columns):
        return False
    if any(headers.time_rank(header[i]) == headers.OTHER_TIME for i in split.columns):
        return False
    pairs = [(parse_stamp(time.text(row)), parse_stamp(split.text(row))) for row in data]
    return any(
        (own[0] - other[0]) % 900 >= 60 or (own[2] == other[2] and abs(own[0] - other[0]) > DAY)
        for own, other in pairs
        if own and other
    )


def _have_another_epoch(texts: list[str]) -> bool:
    """Whether the cells are numbers that, as Unix times, all lie before 2001 or years ahead."""
    stamps = [parse_stamp(text) for text in texts if NUMBER.fullmatch(text)]
    seconds = [stamp[0] for stamp in stamps if stamp and stamp[1]]
    latest = datetime.now(UTC).timestamp() + 5 * 365 * DAY
    return bool(seconds) and not any(_START_OF_2001 <= second <= latest for second in seconds)


def _midnight_remark(header: Row, unused: list[int]) -> str:
    remark = "The rows have dates but no time of day, so they stand at midnight."
    timelike = [i for i in unused if headers.time_rank(header[i]) == headers.USUAL_TIME]
    if timelike:
        remark += f" If {_names(header, timelike[:1])} gives it, name it with --time-column."
    return remark


def _names(header: Row, columns: list[int]) -> str:
    return " and ".join(printable(header[i], 40) or f"column {i + 1}" for i in sorted(columns))


class _Undated:
    """Reads clock times on the date that `--recorded` gives, or time elapsed since its instant."""

    def __init__(self, column: int | None, header: Row, batch: Batch) -> None:
        recorded = batch.options.recorded
        if not recorded:
            raise NotReadingsError(
                "has times without a date. For times of day give the date, as in --recorded "
                "2026-03-01; for elapsed times give the start, as in --recorded 2026-03-01T08:00."
            )
        self._column = column
        self._elapsed = ":" in recorded
        self._unit = headers.unit_seconds("" if column is None else header[column]) or 1
        start = parse_stamp(recorded)
        if start is None or start[2]:
            raise FileError(
                f"needs --recorded, but {recorded!r} is not a time. Write it like 2026-03-01 or "
                "2026-03-01T08:00."
            )
        self._start = batch.anchor(start) if self._elapsed else start
        self._latest = 0.0

    def __call__(self, row: Row) -> Stamp | None:
        if self._column is None:
            return self._start
        text = cell(row, self._column)
        seconds = parse_elapsed(text) if self._elapsed else parse_clock(text)
        if NUMBER.fullmatch(text):
            seconds = float(text.replace(",", ".")) * self._unit
        elif seconds is not None and not self._elapsed:
            # A clock that falls back by more than half a day has passed midnight.
            seconds += max(0, round((self._latest - seconds) / DAY)) * DAY
            self._latest = seconds
        if seconds is None or self._start is None:
            return None
        return self._start[0] + seconds, self._start[1], None
