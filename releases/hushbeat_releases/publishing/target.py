"""What a target is given, and what it must do with it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

import pyarrow as pa

from hushbeat_core.errors import UnavailableError, UserError
from hushbeat_releases.changes import Change
from hushbeat_releases.progress import Gap
from hushbeat_releases.publishing.place import Place
from hushbeat_releases.rows import SCHEMA
from hushbeat_schemas.locks import Lock


@dataclass(frozen=True)
class Description:
    """What is known of a plan besides its lock. It is given again whenever that changes."""

    since: int | None
    until: int | None
    notes: Sequence[str] | None  # on the hand-over to it; None without the store before


@dataclass(frozen=True)
class Flags:
    """These replace all the flags that end at `since` or later."""

    since: int
    changes: Sequence[Change]


@dataclass(frozen=True)
class Step:
    """One deadline of one plan, one span of a gap, or a plan's description."""

    lock: Lock
    clock: int  # the plan's latest deadline so far, which stands in for any time of writing
    place: Place  # once the step is taken
    rows: pa.Table = field(default_factory=SCHEMA.empty_table)  # each replaces any of its key
    gaps: Sequence[Gap] = ()
    flags: Flags | None = None
    description: Description | None = None


class Target(Protocol):
    """An open target, which no other publisher has meanwhile."""

    address: str  # without a password
    takes_flags: bool
    place: Place | None  # None until the first step

    def write(self, steps: Sequence[Step]) -> None:
        """Nothing that readers see may show which steps were given together.

        After a crash, the steps from the kept place on are given again, and must double nothing.
        """

    def close(self) -> None: ...


def cohorts_of(lock: Lock, *, roll_ups: bool) -> list[str]:
    """The groups that are published, in the order of their rows. The fleet is last."""
    cells = lock.plan.cells
    return [*cells.names, *(cells.roll_ups if roll_ups else ()), ""]


class TargetTakenError(UserError):
    """Another publisher holds the target's lock or lease."""


def second_publisher(address: str) -> TargetTakenError:
    return TargetTakenError(
        f"Another publisher is writing to {address}. Stop it, or use another target."
    )


def changed_meanwhile(address: str) -> UnavailableError:
    return UnavailableError(f"{address} was changed by something else. Run the command again.")
