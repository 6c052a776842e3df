"""What a study asks of a design: how long it runs, what it may spend, and what it will read."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from hushbeat_core.errors import UserError
from hushbeat_core.times import DAY, parse_duration
from hushbeat_privacy.cohorts import Cells
from hushbeat_privacy.plan import Plan

MAX_DAYS = 3660
_USUAL_STEP_DAYS = (30, 7, 1)
_STEP_TOLERANCE = 0.2


@dataclass(frozen=True)
class Calendar:
    """Lengths in seconds, from the plan's origin.

    People enrol at a steady rate during `enrolment`, and all stay until the study ends. An arm's
    value is read once a `step`.
    """

    duration: int
    step: int
    enrolment: int = 0

    @classmethod
    def of(cls, duration: int, step: int | None, enrolment: int, window: int | None) -> Self:
        """`window` is the plan's own, if every design must keep it."""
        grain = math.lcm(window or DAY, DAY)
        if step is None:
            step = -(-_usual_step(duration // DAY) * DAY // grain) * grain
        elif not 0 < step <= min(duration, 366 * DAY) or step % grain:
            raise UserError(
                f"--every must be a multiple of {grain // DAY}d, and no longer than the study or "
                "366d. Give a length such as 30d."
            )
        if enrolment > duration:
            raise UserError(
                "--enrolment is longer than --duration, which counts from the first person's "
                "first day. Lengthen --duration."
            )
        return cls(duration, step, enrolment)

    @property
    def steps(self) -> int:
        return self.covering(self.step)

    def covering(self, length: int) -> int:
        """How many windows or periods of this length the study reaches into."""
        return -(-self.duration // length)

    def share_enrolled(self, time: int) -> float:
        return min(1, time / self.enrolment) if self.enrolment else 1


@dataclass(frozen=True)
class Brief:
    calendar: Calendar
    local_epsilon: float  # over the whole study, against an operator
    release_epsilon: float  # over the whole study, against readers
    statistic: str
    arms: tuple[str, ...]  # two groups, or a plan's only cohort


def parse_study_duration(text: str) -> int:
    with suppress(UserError):
        seconds = parse_duration(text)
        if not seconds % DAY and DAY <= seconds <= MAX_DAYS * DAY:
            return seconds
    raise UserError(f"--duration takes 1 to {MAX_DAYS:,} whole days. Write it like 180d.")


def choose_arms(plan: Plan, cohort: str | None, against: str | None) -> tuple[str, ...]:
    """By default, the first two values of the dimension `arm`, or else of the first that varies."""
    if cohort is None and against is None:
        return _usual_arms(plan.cells)
    if cohort is None or against is None:
        raise UserError("--cohort and --against name the two arms. Give both, or neither.")
    if set(plan.cells.members(cohort)) & set(plan.cells.members(against)):
        raise UserError("The two arms share people. Give two cohorts or roll-ups that do not.")
    return cohort, against


def _usual_arms(cells: Cells) -> tuple[str, ...]:
    varying = [one.name for one in cells.dimensions if len(one.values) > 1]
    if not varying:
        return cells.names[:2]
    return tuple(cells.grouped_by(["arm" if "arm" in varying else varying[0]])[0][:2])


def _usual_step(days: int) -> int:
    """About a month, a week or a day: the longest that fits twice, bent to divide the study."""
    usual = next(step for step in _USUAL_STEP_DAYS if 2 * step <= days or step == 1)
    near = [
        step
        for step in range(1, 2 * usual)
        if days % step == 0 and abs(step - usual) <= _STEP_TOLERANCE * usual
    ]
    return min(near, key=lambda step: abs(step - usual), default=usual)
