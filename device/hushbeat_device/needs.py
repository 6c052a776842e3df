"""How far back the reports still to come can reach. A device keeps nothing older."""

from collections.abc import Sequence
from typing import NamedTuple

from hushbeat_core.times import DAY
from hushbeat_device.ledger import Ledger
from hushbeat_device.plan_clock import PlanClock
from hushbeat_device.zones import Stretch, ZoneHistory
from hushbeat_schemas.locks import Lock


class Need(NamedTuple):
    """A plan with reports to come, and when the first of their spans starts."""

    lock: Lock
    start: int  # on its clock
    unix_start: int

    @property
    def is_local(self) -> bool:
        return self.lock.plan.time.clock == "local"

    @property
    def baseline_seconds(self) -> int:
        """How far its longest baseline reaches back."""
        asked = (one for question in self.lock.questions for one in question.measurements)
        return DAY * max((one.baseline_days for one in asked), default=0)


def find_needs(
    ledger: Ledger, lock: Lock, next_period: int | None, zones: ZoneHistory
) -> list[Need]:
    """Those of the periods paid for, and of the next one under `lock`, if there will be one."""
    starts = [(ledger.lock(plan), start) for plan, start in ledger.unfinished().items()]
    if next_period is not None:
        starts.append((lock, next_period))
    return [
        Need(one, start, PlanClock(one.plan.time, zones).reaches(start)) for one, start in starts
    ]


def needed_offsets(needs: Sequence[Need], zones: ZoneHistory, now: int) -> list[Stretch]:
    """The offsets by which a restarted device would place the readings of spans and baselines."""
    starts = [need.unix_start - need.baseline_seconds for need in needs if need.is_local]
    return zones.stretches((min(now, *starts) // DAY - 1) * DAY, now - now % 60) if starts else []


def zones_fixed_until(needs: Sequence[Need], now: int) -> int:
    """The time before which a change of zone can no longer apply.

    Readings until then may have been reported or used in a baseline. Moved to a later day, they
    would reach more periods than the guarantee says.
    """
    starts = [need.unix_start for need in needs if need.is_local and need.baseline_seconds]
    return min(now, *starts) if starts else 0
