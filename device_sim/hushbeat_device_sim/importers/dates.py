"""Calendar dates in their many spellings, and which of day and month comes first."""

import re
from collections.abc import Collection
from datetime import date
from functools import lru_cache
from typing import NamedTuple

from hushbeat_device_sim.importers.problems import FileError, printable
from hushbeat_privacy.times import DAY

ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
SERIAL_DAYS = range(29_221, 73_051)
"""A spreadsheet's numbers for 1980 to 2099."""
SERIAL_OF_1970 = 25_569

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
_BUDDHIST_ERA = 543


class OpenDate(NamedTuple):
    """A date such as 01/02/24, which only the rest of the file or the user can settle."""

    fields: tuple[str, str, str]
    separator: str

    def __str__(self) -> str:
        return self.separator.join(self.fields)

    def midnight(self, order: str) -> int | None:
        year, month, day = (self.fields[order.index(letter)] for letter in "ymd")
        return _midnight(year, int(month), day)


@lru_cache(maxsize=8192)
def parse_date(text: str) -> int | OpenDate | None:
    """Seconds from 1970 to the start of the date, which is given in lower case."""
    if match := _NUMERIC.fullmatch(_WEEKDAY.sub("", text)):
        first, separator, second, third = match.groups()
        if len(first) == 4:
            return _midnight(first, int(second), third)
        unsettled = OpenDate((first, second, third), separator)
        return unsettled if any(unsettled.midnight(order) for order in ORDERS) else None
    if re.fullmatch(r"\d{8}", text):
        return _midnight(text[:4], int(text[4:6]), text[6:])
    if re.fullmatch(r"\d{5}(\.0+)?", text) and int(text[:5]) in SERIAL_DAYS:
        return (int(text[:5]) - SERIAL_OF_1970) * DAY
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
    return _midnight(year, months[-1], day)  # the last, as "martes" and "mardi" are weekdays


def settle_order(dates: Collection[OpenDate], asked: str | None, usual: str | None) -> str:
    """The one order that fits these dates, else the user's, else the format's usual one."""
    fitting = {o: {d for d in dates if d.midnight(o) is not None} for o in ORDERS}
    possible = set().union(*fitting.values())
    orders = [order for order in ORDERS if fitting[order] == possible]
    if asked and (asked in orders or len(orders) != 1):
        return asked
    if usual in orders:
        return usual
    if len(orders) > 1 and not _year_may_lead(dates):
        orders = [order for order in orders if order != "ymd"]
    if not orders:
        odd = [next((d for d in dates if d in possible - fitting[o]), "") for o in ("dmy", "mdy")]
        raise FileError(
            f"mixes date orders, as in {' and '.join(printable(str(d)) for d in odd if d)}. Mend "
            "the dates, or give --date-order dmy or mdy to skip the rows that do not fit."
        )
    if {"dmy", "mdy"} == set(orders) and all(d.separator == "." for d in dates):
        return "dmy"  # no country that writes dots puts the month first
    unclear = [d for d in dates if len({d.midnight(order) for order in orders}) > 1]
    if unclear:
        raise FileError(
            f"has ambiguous dates: {printable(str(unclear[0]))} could be "
            f"{' or '.join(ORDERS[order] for order in orders)}, and no row settles it. "
            f"Give {' or '.join(f'--date-order {order}' for order in orders)}."
        )
    return orders[0]


def _year_may_lead(dates: Collection[OpenDate]) -> bool:
    """A short year stands last, unless dashes or the dates themselves suggest otherwise."""
    firsts, lasts = ({int(d.fields[place]) for d in dates} for place in (0, 2))
    return len(lasts) > len(firsts) or min(lasts) < 10 or any(d.separator == "-" for d in dates)


def _midnight(year_text: str, month: int, day_text: str) -> int | None:
    if len(year_text) not in (2, 4) or len(day_text) > 2:
        return None
    year = int(year_text)
    if len(year_text) == 2:
        year += 2000 if year < 70 else 1900
    elif 2000 <= year - _BUDDHIST_ERA < 2100:  # as Thai phones write it
        year -= _BUDDHIST_ERA
    try:
        return (date(year, month, int(day_text)) - date(1970, 1, 1)).days * DAY
    except ValueError:
        return None
