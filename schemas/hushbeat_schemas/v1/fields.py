"""How version 1 spells durations and names, whatever later versions come to allow."""

import re
import unicodedata
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, PlainSerializer

_UNITS = {"d": 86_400, "h": 3600, "m": 60, "s": 1}


def _read_duration(value: object) -> int:
    if not isinstance(value, str):
        raise ValueError('write a duration in quotes, with its unit, such as "15m"')
    if not re.fullmatch(r"(\d{1,9}[dhms])+", value.strip()):
        raise ValueError(f"{value!r} is not a duration. Write it like 30s, 15m, 6h or 1d")
    return sum(int(count) * _UNITS[unit] for count, unit in re.findall(r"(\d+)(\w)", value))


def _write_duration(seconds: int) -> str:
    return next(f"{seconds // size}{unit}" for unit, size in _UNITS.items() if seconds % size == 0)


def _check_label(text: str) -> str:
    if not text.strip() or len(text) > 100:
        raise ValueError("a name has 1 to 100 characters, and not only spaces")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in text):
        raise ValueError("a name cannot hold line breaks or other control characters")
    return text


Duration = Annotated[int, BeforeValidator(_read_duration), PlainSerializer(_write_duration)]
Label = Annotated[str, AfterValidator(_check_label)]
SketchColumns = Literal[2, 4, 8, 16, 32, 64, 128, 256]
BloomBits = Literal[8, 16, 32, 64, 128, 256]
