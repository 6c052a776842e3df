"""One wearable: readings in, perturbed reports out."""

import math
import os
import time as clock
from fractions import Fraction

import numpy as np

from hushbeat_device_sim.answers import make_reports
from hushbeat_device_sim.ledger import Ledger, Slot, open_ledger
from hushbeat_privacy import schedule
from hushbeat_privacy.accounting import exceeds_cap
from hushbeat_privacy.errors import UserError
from hushbeat_privacy.lock import Lock
from hushbeat_privacy.questions.base import Wearers
from hushbeat_privacy.times import DAY, Instant, parse_time


class Device:
    """Call `record` with each reading, and `reports` on a timer that ignores the readings.

    Readings stay in memory until their window is reported. Each period is paid for once, in the
    ledger, and is finished under the plan and cohort that it began with: to change either, make
    a new `Device` on the same ledger.

    Args:
        lock: the plan's lock. Its tables are checked here, not trusted.
        cohort: one of the plan's cohorts.
        ledger: a file that outlives restarts and updates. Never restore an older copy.
        max_epsilon_per_day: the device's own cap. A plan that could cost more is refused.
        lifetime_epsilon: the device's own cap on all that it ever spends.
        since: windows that end by then go unreported. By default, the first `reports` call.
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
    ) -> None:
        plan = lock.plan
        if cohort not in plan.cohorts:
            raise UserError(f"The plan has no cohort {cohort!r}. Use one of {list(plan.cohorts)}.")
        lock.check_local()
        daily = plan.device.epsilon_per_period * math.ceil(DAY / plan.time.period)
        if not daily <= max_epsilon_per_day:
            raise UserError(
                f"The plan costs ε = {daily:g} per day, above this device's cap of "
                f"{max_epsilon_per_day:g}. Refuse the plan, or raise `max_epsilon_per_day`."
            )
        self._lock, self._cohort, self._path = lock, plan.cohorts.index(cohort), ledger
        self._caps = (lifetime_epsilon, plan.device.lifetime_epsilon)
        self._since = None if since is None else parse_time(since)
        self._readings: list[tuple[int, float]] = []
        self._attributes: dict[str, float | str] = {}
        with open_ledger(ledger) as opened:
            self._withdrawn = opened.account.withdrawn

    def record(self, time: Instant, bpm: float) -> None:
        """Take a reading. Zero and NaN are how sensors say that there is none."""
        if 0 < bpm < math.inf and not self._withdrawn:
            self._readings.append((parse_time(time), float(bpm)))

    def set_attribute(self, name: str, value: float | str) -> None:
        """Set a private attribute that a question may ask about, such as `age` or `workout`."""
        self._attributes[name] = value if isinstance(value, str) else float(value)

    def reports(self, now: Instant | None = None) -> list[bytes]:
        """All reports that are ready and not yet acknowledged. They are saved before they return.

        Send each, then `acknowledge` it. Until then every call returns the same bytes.
        """
        now = int(clock.time()) if now is None else parse_time(now)
        with open_ledger(self._path) as ledger:
            self._withdrawn = ledger.account.withdrawn
            if not self._withdrawn:
                self._pay_until(ledger, now)
            for number, slot in ledger.slots().items():
                if slot.span_end <= now:
                    ledger.fill(number, self._answer(ledger, slot))
            waiting = [slot.span_start for slot in ledger.slots().values()]
            needed_from = min([*waiting, ledger.account.spent_until or now])
            outbox = ledger.outbox()
        self._readings = [reading for reading in self._readings if reading[0] >= needed_from]
        return outbox

    def acknowledge(self, report: bytes) -> None:
        with open_ledger(self._path) as ledger:
            ledger.remove(report)

    def withdraw(self) -> None:
        """Forget all readings and unsent reports, and stay silent, across restarts too."""
        with open_ledger(self._path) as ledger:
            ledger.set_withdrawn(True)
        self._withdrawn, self._readings, self._attributes = True, [], {}

    def rejoin(self, now: Instant | None = None) -> None:
        """Consent again. Reports resume with the next period."""
        now = int(clock.time()) if now is None else parse_time(now)
        with open_ledger(self._path) as ledger:
            ledger.advance(now + -now % self._lock.plan.time.period)
            ledger.set_withdrawn(False)
        self._withdrawn = False

    @property
    def epsilon_spent(self) -> float:
        """Over the ledger's whole life, under every plan."""
        with open_ledger(self._path) as ledger:
            return float(ledger.account.epsilon)

    def _pay_until(self, ledger: Ledger, now: int) -> None:
        """Pay for each period begun since the last, unless it is too old to count."""
        time, paid = self._lock.plan.time, ledger.account.spent_until
        since = self._since if self._since is not None else now if paid is None else 0
        first = max(time.period_start(max(since, now - time.delays[-1] - 1)), paid or 0)
        price = Fraction(self._lock.plan.device.epsilon_per_period)
        # After a change of period length, `first` can lie inside a period: wait for the next.
        for start in range(first + -first % time.period, now + 1, time.period):
            if any(exceeds_cap(ledger.account.epsilon + price, cap) for cap in self._caps):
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
        observed = lock.questions[slot.question].observe(self._wearer(slot))
        cohorts = np.array([slot.cohort])
        return make_reports(lock, slot.question, slot.span_start, cohorts, observed).tobytes()

    def _wearer(self, slot: Slot) -> Wearers:
        inside = [r for r in self._readings if slot.span_start <= r[0] < slot.span_end]
        times, bpm = np.array(inside).reshape(-1, 2).T
        first = slot.span_start // 60
        minute, count = times.astype(np.int64) // 60 - first, -(-slot.span_end // 60) - first
        with np.errstate(invalid="ignore", over="ignore"):
            means = np.bincount(minute, bpm, count) / np.bincount(minute, minlength=count)
            return Wearers(
                mean_bpm=np.array([bpm.sum() / np.float64(len(bpm))]),
                minutes=means.astype(np.float32)[None],
                attributes={name: np.array([value]) for name, value in self._attributes.items()},
            )
