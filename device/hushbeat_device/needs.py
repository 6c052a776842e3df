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
    """The offsets by which a restarted device would place the readings of those spans."""
    starts = [need.unix_start for need in needs if need.lock.plan.time.clock == "local"]
    return zones.stretches((min(now, *starts) // DAY - 1) * DAY, now - now % 60) if starts else []
