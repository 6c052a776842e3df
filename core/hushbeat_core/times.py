"""Durations and instants as people write them. Inside Hushbeat both are whole seconds, in UTC."""

import re
from datetime import UTC, date, datetime, timedelta

from hushbeat_core.errors import UserError

DAY = 86_400
_UNITS = {"d": DAY, "h": 3600, "m": 60, "s": 1}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

Instant = datetime | date | str | float


def parse_duration(text: str) -> int:
    """Seconds in a text such as `15m` or `1h30m`."""
    if not re.fullmatch(r"(\d{1,9}[dhms])+", text.strip()):
        raise UserError(f"{text!r} is not a duration. Write it like 30s, 15m, 6h or 1d.")
    return sum(int(count) * _UNITS[unit] for count, unit in re.findall(r"(\d+)(\w)", text))


def format_duration(seconds: int) -> str:
    """The duration in the largest unit that divides it."""
    unit = next(unit for unit, size in _UNITS.items() if seconds % size == 0)
    return f"{seconds // _UNITS[unit]}{unit}"


def describe_duration(seconds: int) -> str:
    """The duration as it reads after "per": `day`, `15 minutes`."""
    text = format_duration(seconds)
    unit = {"d": "day", "h": "hour", "m": "minute", "s": "second"}[text[-1]]
    return unit if text[:-1] == "1" else f"{text[:-1]} {unit}s"


def parse_time(instant: Instant) -> int:
    """Unix seconds of an ISO 8601 text, a date, a datetime or a number. No zone means UTC."""
    if isinstance(instant, str):
        try:
            instant = datetime.fromisoformat(instant.strip())
        except ValueError:
            raise UserError(
                f"{instant!r} is not a time. Write an ISO 8601 date or instant, "
                "such as 2026-03-01 or 2026-03-01T08:00:00Z."
            ) from None
    if isinstance(instant, datetime):
        instant = (instant if instant.tzinfo else instant.replace(tzinfo=UTC)).timestamp()
    elif isinstance(instant, date):
        instant = (instant - _EPOCH.date()).days * DAY
    if not 0 <= instant < 2**32:
        raise UserError("That time is out of range. Give one between the years 1970 and 2105.")
    return int(instant)


def parse_optional_time(instant: Instant | None) -> int | None:
    return None if instant is None else parse_time(instant)


def format_time(seconds: float) -> str:
    return (_EPOCH + timedelta(seconds=int(seconds))).strftime("%Y-%m-%dT%H:%M:%SZ")
