"""What a device has spent, as events for each party that sees something of it.

The written guarantee, the caps, `status` and the metrics all follow from `Spend.of_period`. That is
where a trust model describes itself: it says which events each party sees, and the figures below
name the accountant and the neighbours for that party. A party that knows who took part, such as
one of two aggregators, would see the releases' `GaussianEvent` under `Neighbours.REPLACE`.
"""

from dataclasses import dataclass, field
from typing import Self

from hushbeat_privacy.accountants import PureAccountant, ZcdpAccountant
from hushbeat_privacy.design import Design
from hushbeat_privacy.events import (
    Composed,
    Event,
    GaussianEvent,
    Group,
    LocalEvent,
    Neighbours,
    Repeated,
)


@dataclass(frozen=True)
class Spend:
    """An upper bound on what any one device has lost. By default, nothing."""

    reports: Event = field(default_factory=Composed)  # the operator sees these; a ledger pays
    releases: Event = field(default_factory=Composed)  # readers see these; the store pays

    @classmethod
    def of_period(cls, design: Design) -> Self:
        """One period: reports, randomized if the plan has a local ε, and noisy sums."""
        epsilon = design.plan.device.epsilon_per_period
        return cls(
            Composed() if epsilon is None else LocalEvent(epsilon), GaussianEvent(design.rho)
        )

    @classmethod
    def of_totals(cls, local_epsilon: float, rho: float) -> Self:
        """A history of which only the totals are known, as a store keeps its predecessors'."""
        return cls(LocalEvent(local_epsilon), GaussianEvent(rho))

    def repeated(self, times: int) -> "Spend":
        return Spend(Repeated(self.reports, times), Repeated(self.releases, times))

    def then(self, later: "Spend") -> "Spend":
        return Spend(
            Composed((self.reports, later.reports)), Composed((self.releases, later.releases))
        )

    def for_group(self, devices: int) -> "Spend":
        return Spend(Group(self.reports, devices), Group(self.releases, devices))

    @property
    def local_epsilon(self) -> float:
        return PureAccountant(Neighbours.REPLACE).epsilon(self.reports)

    @property
    def rho(self) -> float:
        return ZcdpAccountant(Neighbours.ADD_OR_REMOVE).rho(self.releases)

    def release_epsilon(
        self, design: Design, neighbours: Neighbours = Neighbours.ADD_OR_REMOVE
    ) -> float:
        """At the plan's δ."""
        return ZcdpAccountant(neighbours).epsilon(self.releases, design.plan.release.delta)
