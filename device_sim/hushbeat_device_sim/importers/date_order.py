"""Settles which of day, month and year comes first in dates such as 01/02/24."""

from collections.abc import Collection
from datetime import date
from typing import NamedTuple

from hushbeat_core.times import DAY
from hushbeat_device_sim.importers.problems import FileError, printable

ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_BUDDHIST_ERA = 543


class AmbiguousDate(NamedTuple):
    """A date such as 01/02/24, which only the rest of the file or the user can settle."""

    fields: tuple[str, str, str]
    separator: str

    def __str__(self) -> str:
        return self.separator.join(self.fields)

    def midnight(self, order: str) -> int | None:
        year, month, day = (self.fields[order.index(letter)] for letter in "ymd")
        return midnight(year, int(month), day)


def settle_order(dates: Collection[AmbiguousDate], asked: str | None, usual: str | None) -> str:
    """The only order that fits all the dates. If several do, the `asked` or else the `usual`."""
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


def _year_may_lead(dates: Collection[AmbiguousDate]) -> bool:
    """Whether a two-digit year could be the first field. Usually it is the last."""
    firsts, lasts = ({int(d.fields[place]) for d in dates} for place in (0, 2))
    return len(lasts) > len(firsts) or min(lasts) < 10 or any(d.separator == "-" for d in dates)


def midnight(year_text: str, month: int, day_text: str) -> int | None:
    """Seconds from 1970 to the start of the date, or None if there is no such date."""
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
