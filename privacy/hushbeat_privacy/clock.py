"""A plan's `[time]` table: its windows, periods and deadlines, and the clock that they go by.

Windows are named in seconds on the *plan's clock*. That is Unix time, or with `clock = "local"`
the wearer's wall clock read as if it were UTC. Reports arrive, and deadlines pass, in Unix time.
"""

from itertools import pairwise
from typing import Annotated, Literal, Self, TypeVar

from pydantic import Field, model_validator

from hushbeat_core.arrays import Ints
from hushbeat_core.times import DAY
from hushbeat_privacy.fields import Duration, Section
from hushbeat_privacy.question import Span

MAX_WINDOWS = 86_400
ALL_UTC_OFFSETS = (-12.0, 14.0)

Times = TypeVar("Times", int, Ints)
_Offset = Annotated[float, Field(ge=ALL_UTC_OFFSETS[0], le=ALL_UTC_OFFSETS[1])]


class Time(Section):
    """Lengths in seconds. Windows and periods count from `origin`, and none lies before it."""

    window: Duration
    period: Duration = DAY
    grace: Duration = 120
    revisions: Annotated[tuple[Duration, ...], Field(max_length=8)] = ()
    clock_tolerance: Duration = 300
    clock: Literal["utc", "local"] = "utc"
    origin: Annotated[int, Field(ge=0, lt=2**32)] = 0
    utc_offsets: tuple[_Offset, _Offset] | None = None  # hours: the last and first zone admitted

    @model_validator(mode="after")
    def _lengths_fit(self) -> Self:
        if min(self.window, self.period, self.grace) < 1:
            raise ValueError("`window`, `period` and `grace` must each be 1s or longer")
        if max(self.period, self.clock_tolerance, *self.allowances) > 366 * DAY:
            raise ValueError("no length can exceed 366d")
        if self.period < self.window:
            raise ValueError(
                '`period`, which is "1d" unless set, must be a whole number of windows. '
                "Make it as long as `window`, or longer"
            )
        if self.period % self.window:
            raise ValueError("`period` must be a whole number of windows. Change one of the two")
        if self.windows > MAX_WINDOWS:
            raise ValueError(f"a period holds at most {MAX_WINDOWS:,} windows. Use longer ones")
        if any(a >= b for a, b in pairwise(self.allowances)):
            raise ValueError("`revisions` must rise, starting above `grace`")
        return self

    @model_validator(mode="after")
    def _zones_fit(self) -> Self:
        if self.utc_offsets is not None and self.clock != "local":
            raise ValueError('`utc_offsets` needs `clock = "local"`. Add that, or remove them')
        if self.utc_offsets is not None and self.utc_offsets[0] > self.utc_offsets[1]:
            raise ValueError("`utc_offsets` go from west to east, as in [-8, 2]")
        return self

    @property
    def windows(self) -> int:
        """Windows in a period."""
        return self.period // self.window

    @property
    def offsets(self) -> tuple[int, int]:
        """The least and the most seconds by which the plan's clock is ahead of Unix time."""
        west, east = self.utc_offsets or (ALL_UTC_OFFSETS if self.clock == "local" else (0, 0))
        return round(west * 60) * 60, round(east * 60) * 60

    @property
    def allowances(self) -> tuple[int, ...]:
        """For each revision, how long it waits after the span has ended in the last zone."""
        return (self.grace, *self.revisions)

    @property
    def delays(self) -> tuple[int, ...]:
        """Each revision's deadline in Unix time, less the span's end on the plan's clock.

        They are negative for a plan whose zones all lie far enough east.
        """
        return tuple(allowance - self.offsets[0] for allowance in self.allowances)

    @property
    def lead(self) -> int:
        """A report is future-dated if it arrives more than this before its span's start."""
        return self.clock_tolerance + self.offsets[1]

    def length(self, span: Span) -> int:
        return self.window if span == "window" else self.period

    @property
    def keep_seconds(self) -> int:
        """How far back a restarted job may need to read the log."""
        return self.lead + self.period + self.delays[-1]

    def floor(self, time: Times, length: int) -> Times:
        """Rounded down to a multiple of `length` from the origin."""
        return time - (time - self.origin) % length

    def ceil(self, time: Times, length: int) -> Times:
        """Rounded up to a multiple of `length` from the origin."""
        return time + (self.origin - time) % length

    def period_start(self, time: Times) -> Times:
        return self.floor(time, self.period)

    def window_start(self, number: Times) -> Times:
        """The start of the window that a report names. Its number is `start // window`."""
        return number * self.window + self.origin % self.window
