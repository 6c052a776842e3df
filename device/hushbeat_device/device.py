"""One wearable: readings in, perturbed reports out."""

import math
import os
import threading
import time as clock
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from fractions import Fraction
from typing import Literal

import numpy as np

from hushbeat_core.errors import UserError
from hushbeat_core.times import (
    DAY,
    Instant,
    format_duration,
    parse_duration,
    parse_optional_time,
    parse_time,
)
from hushbeat_device.answers import make_reports
from hushbeat_device.attributes import Attributes
from hushbeat_device.ledger import Account, Ledger, LedgerFile, Slot
from hushbeat_device.readings import HIGHEST_BPM, Readings
from hushbeat_privacy import schedule
from hushbeat_privacy.accounting import exceeds_cap
from hushbeat_privacy.observations import Observations
from hushbeat_privacy.signals import HEART_RATE
from hushbeat_schemas.locks import Lock

# Clocks that have lost power restart in 1970, 1980, 2000, 2001 or 2010.
_EARLIEST_CLOCK = parse_time("2011-01-01")
_LONGEST_ABSENCE = 366 * DAY


@dataclass(frozen=True)
class Status:
    """Whether a device takes part at some time, and if not, why."""

    state: Literal["active", "waiting", "withdrawn", "clock-unset", "clock-behind", "lifetime-cap"]
    silent_until: int | None = None  # for `waiting` and `clock-behind`: when it takes part


class Device:
    """Call `record` with each reading. At each tick of a timer, send `outbox`, then call `reports`.

    Readings stay in memory until their window is reported. Each period is paid for once, in the
    ledger, and is finished under the plan and cohort that it began with: to change either, make
    a new `Device` on the same ledger. Any thread may call any method.

    Args:
        lock: the plan's lock. Its tables are checked here, not trusted.
        cohort: one of the plan's cohorts.
        ledger: a file that outlives restarts and updates. Never restore an older copy.
        max_epsilon_per_day: the device's own cap. A plan that could cost more is refused.
        lifetime_epsilon: the device's own cap on all that it ever spends.
        since: windows that end by then go unreported. By default, the first `reports` call.
        wait_for_readings: how long after a span's end its report is made, whatever has arrived:
            a text such as `4h`, seconds or a timedelta. It must end before the last deadline.
    """

    def __init__(
        self,
        lock: Lock,
        cohort: str,
        ledger: str | os.PathLike[str],
        *,
        max_epsilon_per_day: float = 10.0,
        lifetime_epsilon: float | None = None,
        since: Instant | None = None,
        wait_for_readings: str | float | timedelta = 0,
    ) -> None:
        if not isinstance(lock, Lock):
            raise UserError("A device takes a `Lock`. Read the file with `load_lock` first.")
        plan = lock.plan
        if cohort not in plan.cohorts:
            raise UserError(f"The plan has no cohort {cohort!r}. Use one of {list(plan.cohorts)}.")
        lock.check_local()
        for signal in (signal for question in lock.questions for signal in question.signals):
            if signal.name != HEART_RATE.name:
                raise UserError(
                    f"The plan asks about {signal.title}, which this device cannot record. "
                    "Refuse the plan, or upgrade the device."
                )
        daily = plan.device.epsilon_per_period * math.ceil(DAY / plan.time.period)
        if not daily <= max_epsilon_per_day:
            raise UserError(
                f"The plan costs ε = {daily:g} per day, above this device's cap of "
                f"{max_epsilon_per_day:g}. Refuse the plan, or raise `max_epsilon_per_day`."
            )
        self._lock, self._cohort = lock, plan.cohorts.index(cohort)
        self._caps = (lifetime_epsilon, plan.device.lifetime_epsilon)
        self._since = parse_optional_time(since)
        self._wait = _wait_seconds(wait_for_readings, plan.time.delays[-1])
        self._highest_bpm = max([HIGHEST_BPM, *plan.ranges.get(HEART_RATE.name, ())])
        self._ledger = LedgerFile(ledger)
        with self._ledger.open() as opened:
            self._withdrawn, slots = opened.account.withdrawn, opened.slots()
        # An earlier plan's spans can be finer, or longer, than this one's.
        lengths = [slot.span_end - slot.span_start for slot in slots]
        step = math.gcd(60, plan.time.window, *lengths)
        self._readings = Readings(step, plan.time.keep_seconds + max(lengths, default=0))
        self._attributes = Attributes()
        # Guards readings, attributes and `_withdrawn`. `record` never waits for a transaction.
        self._memory = threading.Lock()
        self._transaction = threading.Lock()

    def record(self, time: Instant | None, bpm: float | None) -> bool:
        """Take a reading, and say whether it was taken. An impossible time or rate is left out."""
        if time is None or bpm is None or isinstance(bpm, bool):
            return False
        try:
            second, value = parse_time(time), float(bpm)
        except (UserError, TypeError, ValueError, OverflowError):
            return False
        with self._memory:
            taken = 0 < value <= self._highest_bpm and not self._withdrawn
            if taken:
                self._readings.add(second, value)
        return taken

    def set_attribute(
        self, name: str, value: float | str | None, time: Instant | None = None
    ) -> None:
        """Set a private attribute that a question may ask about. None means absent.

        With a `time`, such as a workout's, the value counts only in the span that holds it. Without
        one it lasts, like an age: it counts from the newest span finished at the next `reports`
        call, and costs ε in every period until it is replaced.
        """
        try:
            value = value if value is None or isinstance(value, str) else float(value)
        except (TypeError, ValueError, OverflowError):
            raise UserError(f"The attribute {name!r} must be a number, a text or None.") from None
        with self._memory:
            self._attributes.set(name, value, parse_optional_time(time))

    def reports(self, now: Instant | None = None) -> list[bytes]:
        """Make and save the reports that are ready, and return all that `outbox` then holds.

        How long this takes can hint at the readings, so send them at the next tick, from `outbox`.
        """
        second = self._read_clock(now)
        if second is None:
            return self.outbox(now)
        with self._memory:
            self._attributes.date_new_values(second)
        with self._open() as ledger:
            ledger.note_clock(self._lock.plan.time.period_start(second))
            if not ledger.account.withdrawn:
                self._pay_until(ledger, second)
            ledger.drop_expired(second)
            for number, slot in ledger.due(second, self._wait).items():
                ledger.fill(number, self._answer(ledger, slot))
            waiting = [slot.span_start for slot in ledger.slots()]
            needed_from = min([*waiting, ledger.account.spent_until or second])
            outbox = ledger.outbox()
        with self._memory:
            self._readings.forget_before(needed_from)
            self._attributes.forget_before(needed_from)
            return [] if self._withdrawn else outbox

    def outbox(self, now: Instant | None = None) -> list[bytes]:
        """The reports already made that can still count. This never touches a reading.

        Send each, then `acknowledge` it. Until then, or its last deadline, it keeps the same bytes.
        """
        second = self._read_clock(now)
        with self._open() as ledger:
            if second is None:
                return []
            ledger.drop_expired(second)
            outbox = ledger.outbox()
        return [] if self._withdrawn else outbox

    def acknowledge(self, report: bytes) -> None:
        with self._open() as ledger:
            ledger.remove(report)

    def withdraw(self) -> None:
        """Forget all readings and unsent reports, and stay silent, across restarts too.

        If the ledger cannot be written this raises, but has stopped the device all the same, and
        every later use of the ledger tries again.
        """
        with self._memory:
            self._stop_recording()
            self._ledger.request_withdrawal()
        try:
            with self._open():
                pass
        except UserError as error:
            raise UserError(
                "The device has stopped, but the withdrawal is not saved yet. Call `withdraw` "
                f"again, after a restart too, until it succeeds. {error}"
            ) from None

    def rejoin(self, now: Instant | None = None) -> None:
        """Consent again. Reports resume with the next period."""
        second = self._read_clock(now)
        if second is None:
            raise UserError("The clock is not set, so consent has no date. Rejoin once it is.")
        time = self._lock.plan.time
        with self._open() as ledger:
            ledger.note_clock(time.period_start(second))
            ledger.advance(second + -second % time.period)
            ledger.set_withdrawn(False)

    def status(self, now: Instant | None = None) -> Status:
        """Why the device is silent, if it is. This does not depend on the readings."""
        second = self._read_clock(now)
        with self._open() as ledger:
            account, unfinished = ledger.account, ledger.slots()
        paid = account.spent_until or 0
        if account.withdrawn:
            return Status("withdrawn")
        if second is None:
            return Status("clock-unset")
        if second < min(account.clock_reached, paid):
            return Status("clock-behind", paid + -paid % self._lock.plan.time.period)
        if second >= paid and not self._can_pay(account):
            return Status("lifetime-cap")
        if self._since is not None and second < self._since and not unfinished:
            return Status("waiting", self._since)
        return Status("active")

    @property
    def epsilon_spent(self) -> float:
        """Over the ledger's whole life, under every plan."""
        with self._open() as ledger:
            return float(ledger.account.epsilon)

    @contextmanager
    def _open(self) -> Iterator[Ledger]:
        """Open a transaction. After it, follow any change of consent, whichever process made it."""
        with self._transaction:
            with self._ledger.open() as ledger:
                yield ledger
                withdrawn = ledger.account.withdrawn
            with self._memory:
                if withdrawn and not self._withdrawn:
                    self._stop_recording()
                self._withdrawn = withdrawn or self._ledger.withdrawal_unsaved

    def _stop_recording(self) -> None:
        self._withdrawn = True
        self._readings.clear()
        self._attributes.clear()

    def _read_clock(self, now: Instant | None) -> int | None:
        """None for a clock that was never set. A replay of early dates gives an early `since`."""
        second = int(clock.time()) if now is None else parse_time(now)
        replay = now is not None and self._since is not None and self._since < _EARLIEST_CLOCK
        return second if second >= _EARLIEST_CLOCK or replay else None

    def _can_pay(self, account: Account) -> bool:
        total = account.epsilon + Fraction(self._lock.plan.device.epsilon_per_period)
        return not any(exceeds_cap(total, cap) for cap in self._caps)

    def _pay_until(self, ledger: Ledger, now: int) -> None:
        """Pay for each period begun since the last, unless it is too old to count."""
        time, paid = self._lock.plan.time, ledger.account.spent_until
        if paid is None:
            since = now if self._since is None else self._since
        elif now - paid > _LONGEST_ABSENCE + time.keep_seconds:
            since = max(now, self._since or 0)  # most likely a wrong clock, now set: start afresh
        else:
            since = self._since or 0
        first = max(time.period_start(max(since, now - time.delays[-1])), paid or 0)
        # After a change of period length, `first` can lie inside a period: wait for the next.
        for start in range(first + -first % time.period, now + 1, time.period):
            if not self._can_pay(ledger.account):
                ledger.advance(time.period_start(now))
                return
            slots = [slot for slot in self._draw_slots(start) if slot.span_end > since]
            ledger.pay(self._lock, start + time.period, slots)

    def _draw_slots(self, period_start: int) -> list[Slot]:
        lock, time = self._lock, self._lock.plan.time
        count = lock.plan.device.reports_per_period
        windows = schedule.windows_of(schedule.draw_phases(time.windows, 1), time.windows, count)
        questions = schedule.draw_questions([question.weight for question in lock.questions], count)
        slots = []
        for window, question in zip(windows[0].tolist(), questions.tolist(), strict=True):
            length = lock.span_seconds(question)
            start = period_start + window * time.window // length * length
            slots.append(Slot(lock.fingerprint, self._cohort, question, start, start + length))
        return slots

    def _answer(self, ledger: Ledger, slot: Slot) -> bytes:
        current = slot.fingerprint == self._lock.fingerprint
        lock = self._lock if current else ledger.lock(slot.fingerprint)
        answer = lock.questions[slot.question].client.observe(self._observations(slot))
        cohorts = np.array([slot.cohort])
        (report,) = make_reports(lock, slot.question, slot.span_start, cohorts, answer)
        return report.tobytes()

    def _observations(self, slot: Slot) -> Observations:
        with self._memory:
            minutes = self._readings.minutes(slot.span_start, slot.span_end)
            attributes = self._attributes.in_span(slot.span_start, slot.span_end)
        return Observations(
            people=1,
            signals={HEART_RATE.name: minutes},
            attributes={name: np.array([value]) for name, value in attributes.items()},
        )


def _wait_seconds(wait: str | float | timedelta, last_deadline: int) -> int:
    if isinstance(wait, str):
        wait = parse_duration(wait)
    elif isinstance(wait, timedelta):
        wait = wait.total_seconds()
    if wait is None or not 0 <= wait < last_deadline:
        raise UserError(
            "`wait_for_readings` must be zero or more, and shorter than the plan's last deadline "
            f"of {format_duration(last_deadline)}, or no report could count. Shorten the wait, "
            "or give the plan a later revision."
        )
    return int(wait)
