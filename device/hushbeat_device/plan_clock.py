"""A plan's clock on one device: between Unix time and the times that name the plan's windows."""

from datetime import date, datetime

from hushbeat_core.times import Instant, parse_time
from hushbeat_device.zones import Stretch, ZoneHistory
from hushbeat_privacy.clock import Time


class PlanClock:
    """The wall clock of the nearest zone that the plan admits. A plan in UTC admits UTC alone."""

    def __init__(self, time: Time, zones: ZoneHistory) -> None:
        self._west, self._east = time.offsets
        self._local, self._zones = time.clock == "local", zones

    def offset(self, now: int) -> int:
        return self._admitted(self._zones.offset(now)) if self._local else 0

    def is_outside_zones(self, now: int) -> bool:
        return self._local and self._zones.offset(now) != self.offset(now)

    def stretches(self, start: int, end: int) -> list[Stretch]:
        """When this clock shows the times from `start` to `end`: never, once or several times."""
        cut = (
            Stretch(max(since, start - offset), min(until, end - offset), offset)
            for since, until, offset in self._around(start, end)
        )
        return [stretch for stretch in cut if stretch.start < stretch.end]

    def reaches(self, time: int) -> int:
        """The Unix time at which this clock first shows `time`, or jumps over it."""
        return next(
            max(since, time - offset)
            for since, until, offset in self._around(time, time + 1)
            if time - offset < until
        )

    def unix_time(self, instant: Instant | date) -> int:
        """A text, date or datetime that names no zone is a time on this clock."""
        if isinstance(instant, date):
            instant = instant.isoformat()
        second = parse_time(instant)
        if self._local and isinstance(instant, str):
            names_zone = datetime.fromisoformat(instant.strip()).tzinfo is not None
            return second if names_zone else self.reaches(second)
        return second

    def _around(self, start: int, end: int) -> list[Stretch]:
        if not self._local:
            return [Stretch(start, end, 0)]
        stretches = self._zones.stretches(start - self._east, end - self._west)
        return [Stretch(since, until, self._admitted(offset)) for since, until, offset in stretches]

    def _admitted(self, offset: int) -> int:
        return min(max(offset, self._west), self._east)
