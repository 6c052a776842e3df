"""A hand-over that a running device has been told of."""

from dataclasses import dataclass

from hushbeat_device.budget import Budget
from hushbeat_schemas.locks import Lock


@dataclass(frozen=True)
class Successor:
    """A plan that the device has checked against the app's caps."""

    lock: Lock
    cohort: int
    budget: Budget


@dataclass(frozen=True)
class PlanChange:
    at: int  # on the old plan's clock. No period of that plan is paid for from then on
    successor: Successor | None
