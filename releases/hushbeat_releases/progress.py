"""What a store has released, at one moment."""

from collections.abc import Mapping
from dataclasses import dataclass

from hushbeat_core.errors import UserError
from hushbeat_core.times import format_time
from hushbeat_privacy.caps import affordable_periods, charged, device_periods, most_spent
from hushbeat_privacy.deadlines import SeriesKey, release_series
from hushbeat_privacy.spend import Spend
from hushbeat_schemas.locks import Lock


@dataclass(frozen=True)
class Gap:
    """Spans of one series that will never be released. A gap runs to the end of a period."""

    series: SeriesKey
    start: int
    stop: int
    reason: str


@dataclass(frozen=True)
class Progress:
    lock: Lock
    since: int | None  # None until the first run
    retired_at: int | None  # where a successor plan takes over
    log_id: str | None
    inherited: Spend
    next_span: Mapping[SeriesKey, int]  # every earlier span is released or in a gap
    gaps: tuple[Gap, ...]
    successor_id: str | None = None  # the `store_id` of the store that takes over

    @property
    def stop(self) -> int | None:
        """Where releases end for good: at a successor, or when the lifetime cap is spent."""
        ends = (self.retired_at, self.release_cap_at)
        return min((end for end in ends if end is not None), default=None)

    @property
    def release_cap_at(self) -> int | None:
        """When the release cap is spent, if there is one and the store has begun."""
        return self._end_of(affordable_periods(self.lock, self.inherited))

    @property
    def device_cap_at(self) -> int | None:
        """When a device that reported in every period, under earlier plans too, falls silent."""
        return self._end_of(device_periods(self.lock, self.inherited))

    def _end_of(self, periods: int | None) -> int | None:
        if periods is None or self.since is None:
            return None
        return self.since + periods * self.lock.plan.time.period

    @property
    def next_deadline(self) -> int | None:
        """The earliest deadline of any unwritten node. None before the start and after the end."""
        stop, by_key = self.stop, release_series(self.lock)
        waiting = [(k, span) for k, span in self.next_span.items() if stop is None or span < stop]
        return min((by_key[key].deadline(span) for key, span in waiting), default=None)

    @property
    def newest_deadline(self) -> int | None:
        """The latest deadline of any span that is released or in a gap."""
        by_key = release_series(self.lock)
        done = [(key, span) for key, span in self.next_span.items() if span != self.since]
        return max((span + by_key[key].delay_seconds for key, span in done), default=None)

    @property
    def resume_from(self) -> int:
        """The start of the oldest period with unwritten nodes."""
        return self.lock.plan.time.period_start(min(self.next_span.values()))

    @property
    def periods_spent(self) -> int:
        """Periods begun. Those in a gap count, since another copy may have released them."""
        if self.since is None:
            return 0
        return -(-(max(self.next_span.values()) - self.since) // self.lock.plan.time.period)

    @property
    def spent(self) -> Spend:
        """The most that any one device has lost in the periods begun."""
        return most_spent(self.lock, self.inherited, self.periods_spent)

    @property
    def charged(self) -> Spend:
        """What counts against the release cap: every period, whichever devices reported in it."""
        return charged(self.lock, self.inherited, self.periods_spent)

    def check_can_retire(self, at: int) -> None:
        if self.retired_at is not None:
            raise UserError(
                f"The old store already hands over at {format_time(self.retired_at)}. "
                "Use the successor that was made then."
            )
        if self.since is None:
            raise UserError("The old store has released nothing. Leave out `--after`.")
        if at < self.since:
            raise UserError(
                f"The old store starts at {format_time(self.since)}. Choose a later `--at`."
            )
        if at < (newest := max(self.next_span.values())):
            raise UserError(
                f"The old store has released up to {format_time(newest)}. Choose a later `--at`."
            )
