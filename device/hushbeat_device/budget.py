"""Which periods a device pays for, and when. Nothing here knows of a reading.

Periods advance by their start on their plan's clock, whichever clock that is. So to the ledger, a
change between a plan in UTC and a local one is a journey to or from Greenwich.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

from hushbeat_core.times import DAY
from hushbeat_device.caps import Caps, Cost
from hushbeat_device.ledger import Account, Ledger
from hushbeat_device.plan_clock import PlanClock
from hushbeat_privacy.design import Design

_LONGEST_ABSENCE = 366 * DAY


@dataclass(frozen=True)
class Status:
    """Whether a device takes part at some time, and if not, why."""

    state: Literal[
        "active",
        "waiting",
        "withdrawn",
        "clock-unset",
        "clock-behind",
        "lifetime-cap",
        "plan-ended",
    ]
    silent_until: int | None = None  # for `waiting` and `clock-behind`: when it takes part
    outside_zones: bool = False  # for `active`: it keeps the clock of the plan's nearest zone


@dataclass(frozen=True)
class Payment:
    """A period to pay for."""

    start: int  # on the plan's clock, like `since`
    since: int  # its spans that end by then go unreported
    date: int  # the Unix time at which it counts towards the daily caps


class Budget:
    """A plan under the device's own caps. `now` is Unix time, and `since` on the plan's clock."""

    def __init__(self, design: Design, caps: Caps, since: int | None) -> None:
        self.cost = Cost.of_period(design)
        caps.require(design.plan, self.cost)
        self._plan, self._time, self._caps, self._since = design.plan, design.plan.time, caps, since

    def note_clock(self, ledger: Ledger, clock: PlanClock, now: int) -> None:
        start = self._time.period_start(now + clock.offset(now))
        ledger.note_clock(clock.reaches(start))

    def payments(self, ledger: Ledger, clock: PlanClock, now: int) -> Iterator[Payment]:
        """Each period begun since the last, unless it is too old to count. Pay before the next."""
        time, paid, shown = self._time, ledger.account.spent_until, now + clock.offset(now)
        if paid is None:
            since = shown if self._since is None else self._since
            if self._since is None and shown < time.origin:
                ledger.advance(shown)  # it has joined, and will report the first period whole
        elif shown - paid > _LONGEST_ABSENCE + time.keep_seconds:
            since = max(shown, self._since or 0)  # most likely a wrong clock, now set: start afresh
        else:
            since = self._since or 0
        for start in range(self._first_unpaid(paid, since, now), shown + 1, time.period):
            if not self._can_pay(ledger.account):
                ledger.advance(time.period_start(shown))
                return
            date = clock.reaches(start)
            # A wall clock can gain 26 hours, so its periods can come faster than the plan says.
            if time.clock == "local" or ledger.paid_by_local_clock():
                date = max(date, ledger.next_date(self._caps.room_in_a_day(self._plan, self.cost)))
            if date > now:
                return
            yield Payment(start, since, date)

    def next_period(self, account: Account, now: int) -> int | None:
        """The start of the next period that it can pay for, if there is one."""
        if account.withdrawn or not self._can_pay(account):
            return None
        return self._first_unpaid(account.spent_until, self._since or 0, now)

    def status(self, account: Account, unfinished: bool, clock: PlanClock, now: int) -> Status:
        time, paid, shown = self._time, account.spent_until or 0, now + clock.offset(now)
        begins = max(self._since or 0, time.origin)
        if now < account.clock_reached and shown < paid:
            return Status("clock-behind", clock.reaches(max(time.ceil(paid, time.period), begins)))
        if shown >= paid and not self._can_pay(account):
            return Status("lifetime-cap")
        if now < clock.reaches(begins) and not unfinished:
            return Status("waiting", clock.reaches(begins))
        return Status("active", outside_zones=clock.is_outside_zones(now))

    def _first_unpaid(self, paid: int | None, since: int, now: int) -> int:
        time = self._time
        first = max(time.period_start(max(since, now - time.delays[-1])), paid or 0, time.origin)
        # After a change of period length or origin, that can lie inside a period.
        return time.ceil(first, time.period)

    def _can_pay(self, account: Account) -> bool:
        epsilon, rho = Fraction(self.cost.epsilon), Fraction(self.cost.rho)
        return self._caps.allow_for_life(self._plan, account.epsilon + epsilon, account.rho + rho)
