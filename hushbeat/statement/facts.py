"""The figures of a statement, each worked out from the lock."""

from dataclasses import dataclass
from functools import cached_property

from hushbeat_core.times import DAY
from hushbeat_privacy.accountants import ZcdpAccountant
from hushbeat_privacy.beliefs import loss_bound
from hushbeat_privacy.caps import affordable_periods, device_periods, most_spent
from hushbeat_privacy.events import Neighbours
from hushbeat_privacy.plan import Plan
from hushbeat_privacy.spend import Spend
from hushbeat_schemas.locks import Lock
from hushbeat_transport.kafka.settings import reports_settings

_OPEN_ENDED = 365 * DAY


@dataclass(frozen=True)
class Bound:
    """A guarantee over the whole study."""

    epsilon: float
    loss: float  # the logarithm of the most by which it lets the odds of a belief grow


@dataclass(frozen=True)
class StudyFacts:
    lock: Lock
    duration: int | None  # in seconds

    @property
    def plan(self) -> Plan:
        return self.lock.plan

    @cached_property
    def device_cap(self) -> int | None:
        """The periods after which a device stops."""
        return device_periods(self.lock, Spend())

    @cached_property
    def release_cap(self) -> int | None:
        """The periods after which the releases end."""
        return affordable_periods(self.lock, Spend())

    @property
    def open_ended(self) -> bool:
        return not (self.duration or self.device_cap or self.release_cap)

    @property
    def outlasts_figures(self) -> bool:
        """Whether the caps would let some ε grow beyond the one that is given."""
        # The release cap does not stop devices, so it bounds no local ε.
        caps = [self.device_cap] if self.local else [self.device_cap, self.release_cap]
        return not any(cap and cap <= self.periods for cap in caps)

    @property
    def periods(self) -> int:
        """Those that the figures cover: the study's, or else the caps', or else a year's."""
        time = self.plan.time
        if not self.duration and not self.open_ended:
            return max(self.device_cap or 0, self.release_cap or 0)
        starts_mid_period = time.period > DAY and not time.origin
        return -(-(self.duration or _OPEN_ENDED) // time.period) + starts_mid_period

    @property
    def seconds(self) -> int:
        capped = self.periods * self.plan.time.period
        return self.duration or (_OPEN_ENDED if self.open_ended else capped)

    @property
    def reports(self) -> int:
        """The most that one device sends."""
        periods = min(self.periods, self.device_cap or self.periods)
        return periods * self.plan.device.reports_per_period

    @cached_property
    def local(self) -> Bound | None:
        """Against whoever can read the reports. None if the device adds no noise."""
        epsilon = most_spent(self.lock, Spend(), self.periods).local_loss(self.lock)
        return None if epsilon is None else Bound(epsilon, epsilon)

    @cached_property
    def taking_part(self) -> Bound:
        """Against readers of the releases."""
        return self._released(Neighbours.ADD_OR_REMOVE)

    @cached_property
    def readings(self) -> Bound:
        """Against readers of the releases, and against one of two aggregators."""
        noise = self._released(Neighbours.REPLACE)
        return self.local if self.local and self.local.loss <= noise.epsilon else noise

    @property
    def usual_retention(self) -> int:
        """In seconds, of a live topic that Hushbeat creates."""
        settings = reports_settings(replay=False, keep_seconds=self.plan.time.keep_seconds)
        return int(settings["retention.ms"]) // 1000

    def _released(self, neighbours: Neighbours) -> Bound:
        spend = most_spent(self.lock, Spend(), min(self.periods, self.release_cap or self.periods))
        rho = ZcdpAccountant(neighbours).rho(spend.releases)
        loss = loss_bound(rho, self.plan.release.delta)
        return Bound(spend.release_epsilon(self.lock, neighbours), loss)
