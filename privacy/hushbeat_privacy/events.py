"""Descriptions of what was done with a device's data, after Google's `dp_accounting`.

An event only says what happened. `accountants` says what it costs.
"""

from dataclasses import dataclass
from enum import Enum


class Neighbours(Enum):
    """The two fleets that an observer is to be unable to tell apart."""

    ADD_OR_REMOVE = "one has a device that the other lacks"
    REPLACE = "both have the device, with any other readings"


@dataclass(frozen=True)
class LocalEvent:
    """Randomization on the device: pure ε-DP between any two sets of its readings."""

    epsilon: float


@dataclass(frozen=True)
class GaussianEvent:
    """Sums with Gaussian noise, continuous or discrete: ρ-zCDP for adding or removing a device."""

    rho: float


@dataclass(frozen=True)
class Repeated:
    """The same event several times, each with fresh randomness."""

    event: "Event"
    times: int


@dataclass(frozen=True)
class Composed:
    """Several events, each with its own randomness. With none, nothing has happened."""

    events: tuple["Event", ...] = ()


@dataclass(frozen=True)
class Group:
    """An event as it bears on several devices together, such as a household's."""

    event: "Event"
    devices: int


Event = LocalEvent | GaussianEvent | Repeated | Composed | Group
