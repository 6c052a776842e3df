"""What a device has spent, as events for each party that sees something of it.

The written guarantee, the caps, `status` and the metrics all follow from `Spend.of_period`. That is
where a trust model describes itself: it says which events each party sees, and the figures below
name the accountant and the neighbours for that party.

| party | sees | neighbours |
|---|---|---|
| readers | the noisy sums | a device is added or removed |
| one of two aggregators | the noisy sums, less its own noise | a device's readings are replaced |
| the only aggregator, or both together | the reports | a device's readings are replaced |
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
        """One period: reports, randomized if the plan has a local ε, and noisy sums.

        Two aggregators each add the whole noise. ρ counts one draw, as each knows its own.
        """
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
        """What a ledger has paid for randomized reports. To show it, use `local_loss`."""
        return PureAccountant(Neighbours.REPLACE).epsilon(self.reports)

    @property
    def rho(self) -> float:
        return ZcdpAccountant(Neighbours.ADD_OR_REMOVE).rho(self.releases)

    def release_epsilon(
        self, design: Design, neighbours: Neighbours = Neighbours.ADD_OR_REMOVE
    ) -> float:
        """At the plan's δ."""
        return ZcdpAccountant(neighbours).epsilon(self.releases, design.plan.release.delta)

    def local_loss(self, design: Design) -> float | None:
        """Against whoever can read the reports. None if the plan does not randomize them."""
        return None if design.plan.device.epsilon_per_period is None else self.local_epsilon

    def aggregator_epsilon(self, design: Design) -> float | None:
        """Against one of two aggregators, which knows who took part. None in the local model."""
        return self.release_epsilon(design, Neighbours.REPLACE) if design.plan.secure else None

    def losses(self, design: Design) -> dict[str, float | None]:
        """The ε against each party that the plan has, by its name in JSON."""
        shared = {"aggregator_epsilon": self.aggregator_epsilon(design)}
        return {
            "local_epsilon": self.local_loss(design),
            **(shared if design.plan.secure else {}),
            "release_epsilon": self.release_epsilon(design),
        }
