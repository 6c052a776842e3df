"""One wearable: readings in, perturbed or sealed reports out."""

import difflib
import os
import threading
import time as clock
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import date, timedelta
from pathlib import Path

import numpy as np

from hushbeat_core.errors import UserError
from hushbeat_core.times import (
    Instant,
    format_duration,
    parse_duration,
    parse_optional_time,
    parse_time,
)
from hushbeat_device.aggregators import KeyPair, NamedAggregators, require_cryptography
from hushbeat_device.answers import make_reports
from hushbeat_device.attributes import Attributes
from hushbeat_device.budget import Budget, Status
from hushbeat_device.caps import Caps
from hushbeat_device.daily_file import DailyFile, DailyRecord
from hushbeat_device.held_models import HeldModels
from hushbeat_device.ledger import Ledger, Slot
from hushbeat_device.ledger_file import LedgerFile
from hushbeat_device.needs import Need, find_needs, needed_offsets, zones_fixed_until
from hushbeat_device.plan_changes import PlanChange, Successor
from hushbeat_device.plan_clock import PlanClock
from hushbeat_device.recorder import Recorder
from hushbeat_device.zones import Stretch, Zone, ZoneHistory, parse_zone
from hushbeat_privacy import schedule
from hushbeat_privacy.design import FINGERPRINT_BYTES
from hushbeat_privacy.observations import Observations, SignalMinutes
from hushbeat_privacy.question import Question
from hushbeat_privacy.signals import HEART_RATE
from hushbeat_schemas.locks import Lock
from hushbeat_schemas.models import Model, find_model, model_names

__all__ = ["Device", "Status"]

# Clocks that have lost power restart in 1970, 1980, 2000, 2001 or 2010.
_EARLIEST_CLOCK = parse_time("2011-01-01")


class Device:
    """Call `record` with each reading. At each tick of a timer, send `outbox`, then call `reports`.

    Each period is paid for once, in the ledger, and is finished under the plan and cohort that it
    began with: to change either, make a new `Device` on the same ledger, or see `change_plan`. A
    time that names no zone is one on the plan's clock. Any thread may call any method.

    Args:
        lock: the plan's lock. Its tables, and a secure plan's noise, are checked here, not trusted.
        cohort: one of the plan's cohorts, or a value for each of its dimensions.
        ledger: a file that outlives restarts and updates. Never restore an older copy.
        max_epsilon_per_day: the app's cap on the local ε. A plan that could cost more is refused.
        lifetime_epsilon: the app's cap on all the local ε that the device ever spends.
        since: windows that end by then, on the plan's clock, go unreported. By default, the first
            `reports` call.
        wait_for_readings: how long after a span's end its report is made, whatever has arrived:
            a text such as `4h`, seconds or a timedelta. It must end before the last deadline.
        zone: the wearer's time zone, which a plan on the local clock needs: a name such as
            `Europe/Berlin`, an offset such as `+05:30`, a timedelta or a tzinfo.
        daily_file: holds baselines and once-a-day readings, if the plan has any. By default, the
            ledger's path with `-daily` added.
        aggregators: the leader's public key and the helper's, or a list of such pairs while keys
            change. A secure plan is served only if its keys are one of them.
        max_release_epsilon_per_day: the app's cap on the release ε. By default 2 for a secure plan,
            and none for one of the local model.
        lifetime_release_epsilon: the app's cap on the release ε under all plans together.
        release_delta: the δ of those two caps, whatever the plan's.
        require_local_noise: refuse a secure plan with no local table underneath. Without it, two
            aggregators who collude can serve a lock that drops the table.
    """

    def __init__(
        self,
        lock: Lock,
        cohort: str | Mapping[str, str],
        ledger: str | os.PathLike[str],
        *,
        max_epsilon_per_day: float = 10.0,
        lifetime_epsilon: float | None = None,
        since: Instant | None = None,
        wait_for_readings: str | float | timedelta = 0,
        zone: Zone | None = None,
        daily_file: str | os.PathLike[str] | None = None,
        aggregators: KeyPair | Sequence[KeyPair] | None = None,
        max_release_epsilon_per_day: float | None = None,
        lifetime_release_epsilon: float | None = None,
        release_delta: float = 1e-8,
        require_local_noise: bool = False,
    ) -> None:
        self._wearer, self._has_zone = cohort, zone is not None
        self._aggregators = NamedAggregators(aggregators or ())
        self._lock, self._cohort = lock, self._place_in(lock)
        self._changes: dict[bytes, PlanChange] = {}  # by the digest of the lock that each ends
        plan = lock.plan
        if aggregators:
            require_cryptography()
        present_zone = None if zone is None else parse_zone(zone)
        self._since = parse_optional_time(since)
        self._caps = Caps(
            max_epsilon_per_day,
            lifetime_epsilon,
            max_release_epsilon_per_day,
            lifetime_release_epsilon,
            release_delta,
            require_local_noise,
        )
        self._budget = Budget(lock, self._caps, self._since)
        self._wait = _wait_seconds(wait_for_readings, plan.time.allowances[-1])
        self._ledger = LedgerFile(ledger, lock)
        self._daily = DailyFile(Path(daily_file or f"{os.fspath(ledger)}-daily").resolve())
        if self._daily.path == Path(ledger).resolve():
            raise UserError("`daily_file` is the ledger. Give it a path of its own.")
        with self._ledger.open() as opened:
            opened.refuse_twin(lock)
            self._withdrawn, self._consent = opened.account.withdrawn, opened.account.consent
            self._zones = ZoneHistory(present_zone, offsets := opened.offsets())
            if offsets:
                needs = self._needs(opened, self._zones, last_tick := offsets[-1].end)
                self._zones.fixed_until = zones_fixed_until(needs, last_tick)
            locks = [lock, *map(opened.lock, opened.unfinished())]
            self._daily.load(self._consent)  # erases what a withdrawal has left behind
        self._clock = PlanClock(plan.time, self._zones)
        self._readings, self._attributes = Recorder(locks, self._zones), Attributes()
        self._models = HeldModels()
        self._known = {*self.signals, *(name for one in locks for name in one.plan.known_signals)}
        # Guards readings, attributes, zones, models and `_withdrawn`, and is held for no I/O.
        self._memory = threading.Lock()
        self._transaction = threading.Lock()

    @property
    def lock(self) -> Lock:
        """That of its present plan."""
        return self._lock

    @property
    def ledger_path(self) -> Path:
        return self._ledger.path

    @property
    def wait_for_readings(self) -> int:
        """In seconds."""
        return self._wait

    @property
    def signals(self) -> tuple[str, ...]:
        """The names of the signals that it keeps: its plan's, and those of a period to finish."""
        return self._readings.names

    def record(self, time: Instant | None, bpm: float | None) -> bool:
        """Take a heart rate, and say whether it was taken. An impossible time or rate is not."""
        return self.record_signal(HEART_RATE.name, time, bpm)

    def record_signal(self, name: str, time: Instant | date | None, value: float | None) -> bool:
        """Take a reading, and say whether it was taken. Give steps and the like as increments.

        A fault, an impossible time and a signal that no question asks about are left out. A name
        that is neither built in nor declared by the plan raises `UserError`.
        """
        if not isinstance(name, str) or name not in self._known:
            (nearest,) = difflib.get_close_matches(str(name)[:200], self._known, n=1, cutoff=0)
            raise UserError(
                f"The plan knows no signal {name!r}. Did you mean {nearest!r}? "
                "`device.signals` has those that it asks about."
            )
        if time is None or value is None or isinstance(value, bool):
            return False
        with self._memory:
            try:
                second, number = self._clock.unix_time(time), float(value)
            except (UserError, TypeError, ValueError, OverflowError):
                return False
            return not self._withdrawn and self._readings.add(name, second, number)

    def set_zone(self, zone: Zone, time: Instant | None = None) -> None:
        """The wearer is in this zone from `time` on, by default from now. Give changes in order."""
        with self._memory:
            second = int(clock.time()) if time is None else self._clock.unix_time(time)
            self._zones.change(parse_zone(zone), second)
            self._readings.refile(second)
            self._has_zone = True

    def change_plan(self, at: Instant, lock: Lock | None, *, after: Lock | None = None) -> None:
        """Pay for no period of the present plan from `at` on, and go on with `lock`, if any.

        The cohort, the caps and all in memory stay. A lock that the constructor would refuse raises
        `UserError`, and changes nothing. With `after`, it is that later plan which ends at `at`.
        """
        second, successor = parse_time(at), None
        if lock is not None:
            successor = Successor(lock, self._place_in(lock), Budget(lock, self._caps, second))
            _wait_seconds(self._wait, lock.plan.time.allowances[-1])
        with self._open() as ledger, self._memory:
            if lock is not None:
                ledger.refuse_twin(lock)
                self._readings.include([self._lock, lock], self._zones)
                self._known |= {*self.signals, *lock.plan.known_signals}
            self._changes[(after or self._lock).digest] = PlanChange(second, successor)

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
            self._attributes.set(name, value, None if time is None else self._clock.unix_time(time))

    @property
    def model_names(self) -> tuple[str, ...]:
        """The names of its plan's questions that train a model."""
        return model_names(self._lock)

    def set_model(self, document: str | bytes) -> bool:
        """Take what `GET /api/models/NAME` returns, unless a later round is held, and say which.

        Until then, and after a restart, its reports say that there was no reading. No model
        changes whether or when the device reports. Another lock's model raises `UserError`.
        """
        model = Model.parse(document)
        with self._memory:
            return self._models.take(self._lock, model)

    def predict(self, name: str | None = None, now: Instant | None = None) -> float | None:
        """A model's chance or value for a window from this minute on. It spends no budget.

        `name` is the first model's by default. The answer is None until `set_model` is given one,
        while the clock is unset, and after a withdrawal.
        """
        second = self._read_clock(now)
        with self._memory:
            lock = self._lock
            number, learner = find_model(lock, name)
            question = lock.questions[number]
            weights = self._models.weights(lock, question.name)
            if weights is None or second is None or self._withdrawn:
                return None
            # The time just lived, even if the wearer's clock has jumped in it.
            end, offset = second - second % 60, self._clock.offset(second)
            lived = Stretch(end - question.look_back, end, offset)
            earlier = self._minutes(lock, question, lived.start + offset, end + offset, [lived])
        features = learner.features(Observations(1, {}, {}, earlier=earlier))
        return float(learner.predict(weights, features)[0])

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
            zones = self._zones_now()
            self._pay(ledger, zones, second)
            while self._hand_over(ledger, zones, second):
                self._pay(ledger, zones, second)
            if not ledger.account.withdrawn:
                ledger.drop_expired(second)
                daily = self._daily.load(self._consent)
                with self._memory:
                    self._readings.merge(daily, second)
                for lock in map(ledger.lock, ledger.unfinished()):
                    if self._aggregators.admit(lock.plan):
                        self._fill_due(ledger, lock, zones, daily, second)
                self._keep_what_is_needed(ledger, zones, daily, second)
            outbox = self._sendable(ledger)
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
            outbox = self._sendable(ledger)
        return [] if self._withdrawn else outbox

    def acknowledge(self, report: bytes) -> None:
        with self._open() as ledger:
            ledger.remove(report)

    def withdraw(self) -> None:
        """Erase all readings, daily values and unsent reports. Stay silent, across restarts too.

        If the ledger cannot be written or the daily file erased this raises, but has stopped the
        device all the same, and every later use of the ledger tries again.
        """
        with self._memory:
            self._withdrawn = True
            self._forget()
            self._ledger.request_withdrawal()
        with suppress(OSError):
            self._daily.erase()  # even if the ledger fails
        try:
            with self._open():
                pass
            self._daily.erase()
        except UserError as error:
            raise UserError(
                "The device has stopped, but the withdrawal is not saved yet. Call `withdraw` "
                f"again, after a restart too, until it succeeds. {error}"
            ) from None
        except OSError as error:
            raise UserError(
                f"The device has stopped, but cannot erase {self._daily.path}: {error.strerror}. "
                "Check its folder, and call `withdraw` again until it succeeds."
            ) from None

    def rejoin(self, now: Instant | None = None) -> None:
        """Consent again. Reports resume with the next period."""
        second = self._read_clock(now)
        if second is None:
            raise UserError("The clock is not set, so consent has no date. Rejoin once it is.")
        time = self._lock.plan.time
        plan_clock = PlanClock(time, self._zones_now())
        with self._open() as ledger:
            self._budget.note_clock(ledger, plan_clock, second)
            ledger.advance(time.ceil(second + plan_clock.offset(second), time.period))
            ledger.set_withdrawn(False)

    def status(self, now: Instant | None = None) -> Status:
        """Why the device is silent, if it is. This does not depend on the readings."""
        second = self._read_clock(now)
        with self._open() as ledger:
            account, unfinished = ledger.account, bool(ledger.unfinished())
        if account.withdrawn:
            return Status("withdrawn")
        if second is None:
            return Status("clock-unset")
        with self._memory:
            change = self._changes.get(self._lock.digest)
            if change and not change.successor and second >= self._clock.reaches(change.at):
                return Status("plan-ended")
            return self._budget.status(account, unfinished, self._clock, second)

    @property
    def epsilon_spent(self) -> float:
        """The local ε, over the ledger's whole life, under every plan that has one."""
        with self._open() as ledger:
            return float(ledger.account.epsilon)

    @property
    def release_epsilon_spent(self) -> float:
        """At `release_delta`, over the ledger's whole life, under every plan."""
        with self._open() as ledger:
            return self._caps.release_epsilon(float(ledger.account.rho))

    @contextmanager
    def _open(self) -> Iterator[Ledger]:
        """Open a transaction, and follow any change of consent, whichever process made it."""
        with self._transaction:
            with self._ledger.open() as ledger:
                account = ledger.account
                if account.consent != self._consent:
                    with self._memory:
                        self._withdrawn = self._withdrawn or account.withdrawn
                        self._forget()
                    self._consent = account.consent
                    self._daily.load(self._consent)  # erases what was saved before
                if account.withdrawn:
                    with suppress(OSError):
                        self._daily.erase()
                yield ledger
                withdrawn = ledger.account.withdrawn
            with self._memory:
                self._withdrawn = withdrawn or self._ledger.withdrawal_unsaved

    def _sendable(self, ledger: Ledger) -> list[bytes]:
        """Reports sealed to keys that the app no longer names stay until their deadline, unsent."""
        return [
            report
            for report in ledger.outbox()
            if self._aggregators.admit(ledger.lock(report[-FINGERPRINT_BYTES:].hex()).plan)
        ]

    def _forget(self) -> None:
        self._readings.clear()
        self._attributes.clear()
        self._zones.forget_travel()

    def _read_clock(self, now: Instant | None) -> int | None:
        """None for a clock that was never set. A replay of early dates gives an early `since`."""
        with self._memory:
            second = int(clock.time()) if now is None else self._clock.unix_time(now)
        replay = now is not None and self._since is not None and self._since < _EARLIEST_CLOCK
        return second if second >= _EARLIEST_CLOCK or replay else None

    def _zones_now(self) -> ZoneHistory:
        """A copy that no other thread changes."""
        with self._memory:
            return self._zones.copy()

    def _place_in(self, lock: Lock) -> int:
        """The wearer's cohort in a plan. Refuses a lock that this app cannot serve."""
        if not isinstance(lock, Lock):
            raise UserError("A device takes a `Lock`. Read the file with `load_lock` first.")
        cohort = lock.plan.cells.place_of(self._wearer)
        if lock.holds_shares:
            raise UserError("That is the lock of a share store. Give the plan's own lock file.")
        self._aggregators.require(lock.plan)
        if not self._has_zone and lock.plan.time.clock == "local":
            raise UserError(
                "The plan goes by the local clock. Give the device the wearer's `zone`, such as "
                "Europe/Berlin."
            )
        return cohort

    def _pay(self, ledger: Ledger, zones: ZoneHistory, now: int) -> None:
        plan_clock = PlanClock(self._lock.plan.time, zones)
        self._budget.note_clock(ledger, plan_clock, now)
        if ledger.account.withdrawn:
            return
        change = self._changes.get(self._lock.digest)
        for payment in self._budget.payments(ledger, plan_clock, now):
            if change and payment.start >= change.at:
                return
            drawn = self._draw_slots(payment.start)
            slots = [slot for slot in drawn if slot.span_end > payment.since]
            ledger.pay(self._lock, self._budget.cost, payment.start, payment.date, slots)

    def _hand_over(self, ledger: Ledger, zones: ZoneHistory, now: int) -> bool:
        """Go on to the next plan, if the present one has ended."""
        change = self._changes.get(self._lock.digest)
        shown = now + PlanClock(self._lock.plan.time, zones).offset(now)
        if change is None or change.successor is None or shown < change.at:
            return False
        lock, since = change.successor.lock, self._since
        if since is None and ledger.account.spent_until is None:  # it joins now
            since = now + PlanClock(lock.plan.time, zones).offset(now)
        budget = Budget(lock, self._caps, max(change.at, since or 0))
        with self._memory:
            del self._changes[self._lock.digest]
            self._lock, self._cohort, self._budget = lock, change.successor.cohort, budget
            self._clock = PlanClock(lock.plan.time, self._zones)
            self._readings.include([lock], self._zones)
        return True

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

    def _fill_due(
        self, ledger: Ledger, lock: Lock, zones: ZoneHistory, daily: DailyRecord, now: int
    ) -> None:
        plan_clock = PlanClock(lock.plan.time, zones)
        offset = plan_clock.offset(now)
        for number, slot in ledger.due(lock.fingerprint, now + offset, offset, self._wait).items():
            question, start, end = lock.questions[slot.question], slot.span_start, slot.span_end
            stretches = ledger.claim(lock, slot, plan_clock.stretches(start, end))
            earlier = {}
            with self._memory:
                weights = self._models.weights(lock, question.name)
                # Gradients at the initial weights would undo the fleet's training. So with no
                # model, the report says that there was no reading.
                blank = question.collector.learner and weights is None
                signals = self._minutes(lock, question, start, end, [] if blank else stretches)
                if question.look_back:
                    since = start - question.look_back
                    before = plan_clock.stretches(since, start)
                    earlier = self._minutes(lock, question, since, start, before)
                values = self._attributes.in_span(start - offset, end - offset, stretches)
            attributes = {name: np.array([value]) for name, value in values.items()}
            earlier_days = daily.earlier_days(question.measurements, start)
            held = Observations(1, signals, attributes, earlier_days, earlier, weights)
            answer = question.client.observe(held)
            (report,) = make_reports(lock, slot.question, start, np.array([slot.cohort]), answer)
            ledger.fill(number, report.tobytes())

    def _minutes(
        self, lock: Lock, question: Question, start: int, end: int, stretches: Sequence[Stretch]
    ) -> dict[str, SignalMinutes]:
        return {
            signal.name: self._readings.minutes(lock, signal, start, end, stretches)
            for signal in question.signals
        }

    def _needs(self, ledger: Ledger, zones: ZoneHistory, now: int) -> list[Need]:
        start = self._budget.next_period(ledger.account, now)
        change = self._changes.get(self._lock.digest)
        starts = [(self._lock, None if change and start and start >= change.at else start)]
        if change and (successor := change.successor):
            starts.append((successor.lock, successor.budget.next_period(ledger.account, now)))
        return find_needs(ledger, starts, zones, now)

    def _keep_what_is_needed(
        self, ledger: Ledger, zones: ZoneHistory, daily: DailyRecord, now: int
    ) -> None:
        needs = self._needs(ledger, zones, now)
        ledger.set_offsets(needed_offsets(needs, zones, now))
        ledger.drop_old_claims()
        with self._memory:
            self._zones.fixed_until = zones_fixed_until(needs, now)
            self._attributes.forget_before(min([now, *(need.unix_start for need in needs)]))
            daily = self._readings.keep(daily, needs, now)
        self._daily.save(daily)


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
