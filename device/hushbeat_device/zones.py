"""Where a wearer has been, as far as the clock can tell: the offset from UTC at each instant."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import partial
from itertools import pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo

from hushbeat_core.errors import UserError
from hushbeat_core.times import DAY

Zone = str | timedelta | tzinfo

_OFFSET = re.compile(r"(?:UTC)?([+-])(\d\d?)(?::?([0-5]\d))?")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Stretch(NamedTuple):
    """Unix seconds from `start` to `end`, in which a clock is `offset` seconds ahead of them."""

    start: int
    end: int
    offset: int


def parse_zone(zone: Zone) -> tzinfo:
    try:
        if isinstance(zone, tzinfo):
            _EPOCH.astimezone(zone)
            return zone
        if isinstance(zone, timedelta):
            return timezone(zone)
        if match := _OFFSET.fullmatch(zone.strip()):
            offset = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
            return timezone(-offset if match[1] == "-" else offset)
        return ZoneInfo(zone.strip())
    except (LookupError, ValueError, OSError, AttributeError, NotImplementedError):
        raise UserError(
            f"{zone!r} is not a time zone. Give a name such as Europe/Berlin, an offset such as "
            "+05:30, a timedelta or a tzinfo."
        ) from None


class ZoneHistory:
    """The wearer's zones. Offsets, and the times at which they change, are whole minutes.

    Args:
        zone: holds at all times that `known` does not cover. None keeps the last known offset.
        known: consecutive stretches, from before a restart.
    """

    def __init__(self, zone: tzinfo | None, known: Sequence[Stretch] = ()) -> None:
        fixed = [timezone(timedelta(seconds=stretch.offset)) for stretch in known]
        zone = zone or (fixed[-1] if fixed else UTC)
        self._changes = [stretch.start for stretch in known] + [last.end for last in known[-1:]]
        self._zones: list[tzinfo] = [zone, *fixed, zone] if known else [zone]
        self.fixed_until = 0

    def change(self, zone: tzinfo, time: int) -> None:
        """From `time` on the wearer is in `zone`. Times before `fixed_until` keep their zones."""
        time = max(time, self.fixed_until) // 60 * 60
        kept = bisect_right(self._changes, time - 1)
        del self._changes[kept:], self._zones[kept + 1 :]
        if zone != self._zones[-1]:
            self._changes.append(time)
            self._zones.append(zone)

    def copy(self) -> "ZoneHistory":
        other = ZoneHistory(None)
        other._changes, other._zones = self._changes.copy(), self._zones.copy()
        return other

    def forget_travel(self) -> None:
        del self._changes[:], self._zones[:-1]
        self.fixed_until = 0

    def offset(self, time: int) -> int:
        zone = self._zones[bisect_right(self._changes, time)]
        instant = _EPOCH + timedelta(minutes=time // 60)
        return (
            round((instant.astimezone(zone).utcoffset() or timedelta()).total_seconds() / 60) * 60
        )

    def stretches(self, start: int, end: int) -> list[Stretch]:
        """The time from `start` to `end`, cut wherever the offset changes."""
        travels = [time for time in self._changes if start < time < end]
        edges = [start]
        # No zone changes its clocks twice in a day.
        for low, high in pairwise(sorted({*range(start, end, DAY), *travels, end})):
            if (offset := self.offset(low)) != self.offset(edges[-1]):
                edges.append(low)
            if self.offset(high - 1) != offset:
                moved = bisect_right(range(low, high), False, key=partial(self._differs, offset))
                edges.append(low + moved)
        return [Stretch(a, b, self.offset(a)) for a, b in pairwise([*edges, end]) if a < b]

    def _differs(self, offset: int, time: int) -> bool:
        return self.offset(time) != offset
