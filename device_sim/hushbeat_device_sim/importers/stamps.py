"""Times as devices, phones, spreadsheets and people write them."""

import re
import unicodedata
from datetime import UTC, datetime
from functools import lru_cache

from hushbeat_device_sim.importers.dates import SERIAL_DAYS, SERIAL_OF_1970, OpenDate, parse_date
from hushbeat_device_sim.importers.zones import WALL_EPOCH, parse_offset
from hushbeat_privacy.times import DAY

Stamp = tuple[float, bool, OpenDate | None]
"""Seconds; whether they are UTC; and the unsettled date that they count from, or None for 1970."""

EARLIEST, LATEST = 315_532_800, 2**32 - DAY
"""A time before 1980 comes from a clock that was never set."""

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
# Only abbreviations with one meaning: CST, IST and BST each have several.
_ZONE_HOURS = {"wet": 0, "west": 1, "cet": 1, "cest": 2, "mez": 1, "mesz": 2, "eet": 2, "eest": 3}
_ZONE_HOURS |= {"est": -5, "edt": -4, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7, "jst": 9}


def parse_stamp(text: str) -> Stamp | None:
    """The time in a text, or None. A date alone means its midnight."""
    if _ISO(text):
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            pass  # such as 24:00, which the long way reads
        else:
            if moment.tzinfo:
                return (moment - _UTC_EPOCH).total_seconds(), True, None
            return (moment - WALL_EPOCH).total_seconds(), False, None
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
    match = _CLOCK_START.search(text)
    if not match:
        return _join(text, "0:00")
    if match.start() == 0:
        clock, _, day = text.partition(" ")
        return _join(day, clock.rstrip(","))
    return _join(text[: match.start()], text[match.end() :])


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


def _plain(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("−", "-")
        visible = (c for c in text if unicodedata.category(c) != "Cf")
        text = "".join(str(unicodedata.decimal(c, c)) for c in visible)
    return " ".join(text.lower().split()).strip("'\"=")


def _from_number(text: str, decimals: int) -> Stamp | None:
    number = float(text.replace(",", "."))
    if SERIAL_DAYS.start <= number < SERIAL_DAYS.stop:
        # Fewer than nine decimals of a day cannot hold milliseconds.
        return round((number - SERIAL_OF_1970) * DAY, 3 if decimals >= 9 else 0), False, None
    for per_second in (1, 1e3, 1e6, 1e9):
        if EARLIEST <= number / per_second < LATEST:
            return round(number / per_second, 6), True, None
    return _join(text, "0:00")


def _join(date_text: str, clock_text: str) -> Stamp | None:
    day, clock = parse_date(date_text), _clock(clock_text)
    if day is None or clock is None:
        return None
    if isinstance(day, OpenDate):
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
    offset = _ZONE_HOURS[zone] * 3600 if zone in _ZONE_HOURS else parse_offset(zone)
    if offset is not None:
        return total - offset, True
    return (total, False) if re.fullmatch(r"([a-z]{2,3}t)?", zone) else None
