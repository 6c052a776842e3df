"""How far back the reports still to come can reach. A device keeps nothing older."""

from collections.abc import Sequence
from typing import NamedTuple

from hushbeat_core.times import DAY
from hushbeat_device.ledger import Ledger
from hushbeat_device.plan_clock import PlanClock
from hushbeat_device.zones import Stretch, ZoneHistory
from hushbeat_privacy.question import Question
from hushbeat_schemas.locks import Lock


class Need(NamedTuple):
    """A plan's questions with reports or predictions to come, and when the first span starts."""

    lock: Lock
    start: int  # on its clock
    unix_start: int
    questions: Sequence[Question]

    @property
    def is_local(self) -> bool:
        return self.lock.plan.time.clock == "local"

    @property
    def reach(self) -> int:
        return reach(self.questions)


def reach(questions: Sequence[Question]) -> int:
    """The most seconds by which a baseline or a look-back reaches before its span."""
    baselines = [DAY * one.baseline_days for asked in questions for one in asked.measurements]
    return max([0, *baselines, *(asked.look_back for asked in questions)])


def find_needs(
    ledger: Ledger, next_periods: Sequence[tuple[Lock, int | None]], zones: ZoneHistory, now: int
) -> list[Need]:
    """Those of the periods paid for, of each lock's next one if any, and of predicting from now."""
    starts = [(ledger.lock(plan), start) for plan, start in ledger.unfinished().items()]
    starts += [(lock, start) for lock, start in next_periods if start is not None]
    needs = [
        Need(one, start, PlanClock(one.plan.time, zones).reaches(start), one.questions)
        for one, start in starts
    ]
    minute = now - now % 60
    for lock, _ in next_periods:
        if models := [question for question in lock.questions if question.collector.learner]:
            shown = minute + PlanClock(lock.plan.time, zones).offset(now)
            needs.append(Need(lock, shown, minute, models))
    return needs


def needed_offsets(needs: Sequence[Need], zones: ZoneHistory, now: int) -> list[Stretch]:
    """The offsets by which a restarted device would place the readings that it needs."""
    starts = [need.unix_start - need.reach for need in needs if need.is_local]
    return zones.stretches((min(now, *starts) // DAY - 1) * DAY, now - now % 60) if starts else []


def zones_fixed_until(needs: Sequence[Need], now: int) -> int:
    """The time before which a change of zone can no longer apply.

    Readings until then may have been reported or used in a baseline or a look-back. Moved to a
    later day, they would reach more periods than the guarantee says.
    """
    starts = [need.unix_start for need in needs if need.is_local and need.reach]
    return min(now, *starts) if starts else 0
