"""Every spelling of a date, a time of day or an elapsed time that the importers read.

A general date parser would guess the order of day and month cell by cell. Here such a date stays
an `AmbiguousDate` until the whole file has been seen.
"""

import re
import unicodedata
from datetime import UTC, datetime
from functools import lru_cache

from hushbeat_core.times import DAY
from hushbeat_device_sim.importers.date_order import ORDERS, AmbiguousDate, midnight
from hushbeat_device_sim.importers.zones import WALL_EPOCH, parse_offset

Stamp = tuple[float, bool, AmbiguousDate | None]
"""A parsed time: its seconds, whether it has a zone, and its date if that is ambiguous.

The seconds count from the start of the ambiguous date if there is one, and otherwise from 1970.
"""

EARLIEST, LATEST = 315_532_800, 2**32 - DAY
"""A time before 1980 comes from a clock that was never set."""

_SERIAL_DAYS = range(29_221, 73_051)
"""A spreadsheet's numbers for 1980 to 2099."""
_SERIAL_OF_1970 = 25_569

# How months begin in English, German, French, Spanish, Italian, Portuguese and Dutch.
_MONTHS = (
    "jan jän ene gen",
    "feb fév fev",
    "mar mär mrz maa mrt",
    "apr avr abr",
    "may mai mag mei",
    "jun juin giu",
    "jul juil lug",
    "aug aoû aou ago",
    "sep set",
    "oct okt ott out",
    "nov",
    "dec dez déc dic",
)
_NUMERIC = re.compile(r"(\d{1,4}) ?([-/. 年년]) ?(\d\d?) ?[-/. 月월] ?(\d{1,4}) ?[.日일]?")
_WEEKDAY = re.compile(r"^[^\W\d]{2,12}\.?,? ")
_UTC_EPOCH = WALL_EPOCH.replace(tzinfo=UTC)
_ISO = re.compile(
    r"[12][09]\d\d-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z| ?[+-]\d\d:?\d\d)?", re.ASCII
).fullmatch
_MORNING = r"a\.? ?m\.?|vorm\.|午前|上午|오전|ص"
_AFTERNOON = r"p\.? ?m\.?|nachm\.|午後|下午|오후|م"
_HALF = rf"(?:({_MORNING})|({_AFTERNOON}))"
_CLOCK = re.compile(
    rf"{_HALF}? ?(\d\d?)(?:[:.h](\d\d?)(?:[:.](\d\d?)(?:[.,:](\d+))?)?)? ?{_HALF}?"
    r"(?: ?uhr)?,? ?(.*)"
)
_CLOCK_START = re.compile(
    rf"(?:^|,? at |,? um |, ?| - |[ _]|(?<=\d)t|(?<=日))(?=(?:{_HALF} ?)?"
    rf"\d\d?(?::\d|h\d\d| ?{_HALF}(?!\w)))"
    rf"|(?<=[\d.]),?[ t](?=(?:{_HALF} ?)?\d\d?\.\d\d(?!\d|\.\d{{4}}))"
)
_COMPACT = re.compile(r"((?:19|20)\d{6})[t _-]?(\d\d)(\d\d)(\d\d(?:\.\d+)?)?( ?[z+-].*)?")
_NUMBER = re.compile(r"\d+(?:[.,](\d+))?(?:e\+?\d\d?)?")
_IN_THOUSANDS = re.compile(r"\d{1,3}([,.' ]\d{3}){3,}")
_ROUNDED_BY_EXCEL = re.compile(r"\d[.,]\d{1,5}E\+(09|1\d)")
_NOT_A_NUMBER = re.compile(r":|\d\.\d\d\.\d|\dh\d|\d ?[ap]\.?m", re.IGNORECASE)
_YEAR_LAST = re.compile(r"(.* \d\d?) (\d\d:\d\d:\d\d(?: \S+)?) (\d{4})")
_SAS_DATETIME = re.compile(r"(\d\d?[a-z]{3}(?:\d\d){1,2}):(\d\d?:.+)")
_DAY_FRACTION = re.compile(r"0([.,]\d+)?")
_AT_MIDNIGHT = re.compile(
    r"(.{6,}?)[ T](?:00?:00(?::00(?:\.0+)?)?|12:00(?::00)? ?AM)( ?[Z+-][\d:]*)?"
)


def parse_stamp(text: str) -> Stamp | None:
    """The time in a text, or None. A date alone means its midnight."""
    if _ISO(text):
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            pass  # such as 24:00, which the patterns below read
        else:
            if moment.tzinfo:
                return (moment - _UTC_EPOCH).total_seconds(), True, None
            return (moment - WALL_EPOCH).total_seconds(), False, None
    if len(text) in (10, 13) and text.isdecimal() and text[0] == "1":  # the usual Unix times
        return int(text) / (1 if len(text) == 10 else 1000), True, None
    if len(text) > 100 or _ROUNDED_BY_EXCEL.fullmatch(text):
        return None
    text = _plain(text)
    if _IN_THOUSANDS.fullmatch(text):
        text = re.sub(r"\D", "", text)
    if match := _COMPACT.fullmatch(text):
        day, hour, minute, second, zone = match.groups("")
        return _join(day, f"{hour}:{minute}:{second or 0}{zone}")
    if match := _NUMBER.fullmatch(text):
        return _from_number(text, decimals=len(match[1] or ""))
    if text[:1].isalpha() and (match := _YEAR_LAST.fullmatch(text)):
        return _join(f"{match[1]} {match[3]}", match[2])
    if match := _SAS_DATETIME.fullmatch(text):
        return _join(match[1], match[2])
    match = _CLOCK_START.search(text)
    if not match:
        return _join(text, "0:00")
    if match.start() == 0:
        clock, _, day = text.partition(" ")
        return _join(day, clock.rstrip(","))
    return _join(text[: match.start()], text[match.end() :])


@lru_cache(maxsize=8192)
def _parse_date(text: str) -> int | AmbiguousDate | None:
    """Seconds from 1970 to the start of the date, which is given in lower case."""
    if match := _NUMERIC.fullmatch(_WEEKDAY.sub("", text)):
        first, separator, second, third = match.groups()
        if len(first) == 4:
            return midnight(first, int(second), third)
        unsettled = AmbiguousDate((first, second, third), separator)
        return unsettled if any(unsettled.midnight(order) for order in ORDERS) else None
    if re.fullmatch(r"\d{8}", text):
        return midnight(text[:4], int(text[4:6]), text[6:])
    if re.fullmatch(r"\d{5}(\.0+)?", text) and int(text[:5]) in _SERIAL_DAYS:
        return (int(text[:5]) - _SERIAL_OF_1970) * DAY
    months = [
        month
        for word in re.findall(r"[^\W\d]+", text)
        for month, starts in enumerate(_MONTHS, 1)
        if word.startswith(tuple(starts.split()))
    ]
    numbers = re.findall(r"\d+", text)
    if not months or len(numbers) != 2:
        return None
    day, year = reversed(numbers) if len(numbers[0]) == 4 else numbers
    return midnight(year, months[-1], day)  # the last, as "martes" and "mardi" are weekdays


def parse_clock(text: str) -> float | None:
    """Seconds since midnight in a time of day that has no date and no zone."""
    clock = _clock(_plain(text)) if len(text) < 100 else None
    return clock[0] if clock and not clock[1] and _NOT_A_NUMBER.search(text) else None


def parse_elapsed(text: str) -> float | None:
    """Seconds in a span written `hh:mm:ss` or `mm:ss`, which may pass 24 hours."""
    match = re.fullmatch(r"(?:(\d{1,4}):)?(\d{1,4}):(\d\d(?:[.,]\d+)?)", text.strip())
    if not match:
        return None
    return int(match[1] or 0) * 3600 + int(match[2]) * 60 + float(match[3].replace(",", "."))


def kind_of_cell(text: str) -> str:
    """What a table's cell looks like: `instant`, `date`, `clock`, `number`, or nothing."""
    if stamp := parse_stamp(text):
        return "instant" if stamp[1] or stamp[0] % DAY or ":" in text else "date"
    if parse_clock(text) is not None or parse_elapsed(text) is not None:
        return "clock"
    return "number" if re.match(r"\d+([.,]\d+)?(e\S+)?( ?bpm)?$", text, re.IGNORECASE) else ""


def is_midnight(text: str) -> bool:
    """Whether the text is a date with the time 00:00, as typed files often store a date."""
    return bool(_AT_MIDNIGHT.fullmatch(text))


def is_day_fraction(text: str) -> bool:
    """Whether the text could be a time of day as a spreadsheet stores it, such as 0.5 for noon."""
    return bool(_DAY_FRACTION.fullmatch(text))


def date_and_clock(date: str, clock: str) -> str:
    """One text for `parse_stamp`, from a date and a time of day in separate cells."""
    if is_day_fraction(clock):
        seconds = round(float(clock.replace(",", ".")) * DAY)
        clock = f"{seconds // 3600}:{seconds // 60 % 60}:{seconds % 60}"
    if ":" in date and (match := _AT_MIDNIGHT.fullmatch(date)):
        return f"{match[1]} {clock}{match[2] or ''}" if clock else ""
    return f"{date} {clock}" if clock else ""


def _plain(text: str) -> str:
    """The text in lower case, with ASCII digits, single spaces and no quotes around it."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("−", "-")
        visible = (c for c in text if unicodedata.category(c) != "Cf")
        text = "".join(str(unicodedata.decimal(c, c)) for c in visible)
    return " ".join(text.lower().split()).strip("'\"=")


def _from_number(text: str, decimals: int) -> Stamp | None:
    number = float(text.replace(",", "."))
    if _SERIAL_DAYS.start <= number < _SERIAL_DAYS.stop:
        # Fewer than nine decimals of a day cannot hold milliseconds.
        return round((number - _SERIAL_OF_1970) * DAY, 3 if decimals >= 9 else 0), False, None
    for per_second in (1, 1e3, 1e6, 1e9):
        if EARLIEST <= number / per_second < LATEST:
            return round(number / per_second, 6), True, None
    return _join(text, "0:00")


def _join(date_text: str, clock_text: str) -> Stamp | None:
    day, clock = _parse_date(date_text), _clock(clock_text)
    if day is None or clock is None:
        return None
    if isinstance(day, AmbiguousDate):
        return clock[0], clock[1], day
    return day + clock[0], clock[1], None


@lru_cache(maxsize=32_768)
def _clock(text: str) -> tuple[float, bool] | None:
    """Seconds since the date's midnight, less the zone's offset, and whether there is a zone."""
    match = _CLOCK.fullmatch(text)
    if not match:
        return None
    am_before, pm_before, hours, minutes, seconds, fraction, am, pm, zone = match.groups("")
    hour, minute, second = int(hours), int(minutes or 0), int(seconds or 0)
    if pm or pm_before:
        hour += 12 if hour < 12 else 0
    elif am or am_before:
        hour -= 12 if hour == 12 else 0
    total = hour * 3600 + minute * 60 + second + float(f"0.{fraction}")
    if minute > 59 or second > 60 or total > DAY:
        return None
    zone = re.sub(r"(?<=[\dz]) ?(\(.*\)|\[.*\]|(?<= )[a-z]{3,4})$", "", zone)
    offset = parse_offset(zone)
    if offset is not None:
        return total - offset, True
    return (total, False) if re.fullmatch(r"([a-z]{2,3}t)?", zone) else None
