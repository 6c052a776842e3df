"""What events cost. An accountant refuses an event that it cannot price."""

from dataclasses import dataclass

from hushbeat_privacy.accounting import epsilon_of_rho
from hushbeat_privacy.events import (
    Composed,
    Event,
    GaussianEvent,
    Group,
    LocalEvent,
    Neighbours,
    Repeated,
)

# How far a sum moves, in sensitivities. To replace a device is to remove one and add another.
_DISTANCE = {Neighbours.ADD_OR_REMOVE: 1, Neighbours.REPLACE: 2}


@dataclass(frozen=True)
class PureAccountant:
    """Pure ε, which adds up over events and over a group's devices (Dwork and Roth, 2014)."""

    neighbours: Neighbours

    def epsilon(self, event: Event) -> float:
        match event:
            # Whether a report arrives is not hidden, so a local event has no ε for removal.
            case LocalEvent(epsilon) if self.neighbours is Neighbours.REPLACE:
                return epsilon
            case Repeated(inner, count) | Group(inner, count):
                return count * self.epsilon(inner)
            case Composed(events):
                return sum(map(self.epsilon, events), 0.0)
        raise ValueError(f"{event} has no pure ε under {self.neighbours.name}")


@dataclass(frozen=True)
class ZcdpAccountant:
    """zCDP's ρ, which adds up over events and grows with the square of the distance between the
    neighbours (Bun and Steinke, 2016)."""

    neighbours: Neighbours

    def rho(self, event: Event) -> float:
        match event:
            case GaussianEvent(rho):
                return _DISTANCE[self.neighbours] ** 2 * rho
            case Repeated(inner, times):
                return times * self.rho(inner)
            case Group(inner, devices):
                return devices**2 * self.rho(inner)
            case Composed(events):
                return sum(map(self.rho, events), 0.0)
        raise ValueError(f"{event} is not priced in ρ")

    def epsilon(self, event: Event, delta: float) -> float:
        return epsilon_of_rho(self.rho(event), delta)
