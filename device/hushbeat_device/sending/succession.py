"""Following a change of plan. The gateway proposes, and the app's caps decide."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from hushbeat_core.errors import UnavailableError, UserError
from hushbeat_device.device import Device
from hushbeat_device.sending.client import Channel
from hushbeat_device.sending.problems import Problems
from hushbeat_device.sending.state import StateFile
from hushbeat_privacy.admission.bhttp import Request
from hushbeat_schemas.locks import MAX_LOCK_BYTES, Lock

if TYPE_CHECKING:
    from hushbeat_schemas.v2.announcement import AnnouncedPlan, Announcement

_PLAN = "plan"  # the topic of problems


class Succession:
    """The app's lock and those that have followed it, which a restart gives the device again."""

    def __init__(
        self,
        device: Device,
        file: StateFile,
        gateway: Channel,
        problems: Problems,
        accept: Callable[[Lock], bool],
    ) -> None:
        self._device, self._file, self._gateway = device, file, gateway
        self._problems, self._accept = problems, accept
        self.locks = [device.lock]  # the one last followed comes last
        self._fetched = {device.lock.digest.hex(): device.lock}
        self._ends: dict[bytes, int] = {}  # by digest, like `_settled`
        self._settled: dict[bytes, tuple[int | None, str]] = {}  # proposals that were acted on
        with file.open() as state:
            saved = state.hand_overs()
        while (old := self.locks[-1]).digest in saved:
            at, text = saved.pop(old.digest)
            try:
                self._follow(old, at, Lock(text, "The sender's lock") if text else None)
            except UserError as error:
                problems.note(_PLAN, str(error))

    def consider(self, announcement: "Announcement", now: float) -> bool:
        """Act on what two announcements in a row have said. True if this is only the first."""
        try:
            return self._consider(announcement, now)
        except UserError as error:
            self._problems.note(_PLAN, str(error))
            return False

    def _consider(self, announcement: "Announcement", now: float) -> bool:
        plans = {plan.digest: plan for plan in announcement.plans}
        listed = [(lock, plans[key]) for lock in self.locks if (key := lock.digest.hex()) in plans]
        ending = [(lock, plan.until) for lock, plan in listed if plan.until is not None]
        if not listed:  # it has missed a hand-over, and the old plan's route is gone
            return self._weigh(self.locks[-1], None, announcement.plans, now)
        if not ending:
            self._problems.clear(_PLAN)
        unsure = False
        for lock, at in ending:
            heirs = [plan for plan in announcement.plans if plan.since == at]
            unsure |= self._weigh(lock, at, heirs, now)
        return unsure

    def _weigh(
        self, old: Lock, at: int | None, heirs: Sequence["AnnouncedPlan"], now: float
    ) -> bool:
        proposal = at, " ".join(sorted(plan.digest for plan in heirs))
        with self._file.open() as state:
            before = state.proposal(old.digest)
            state.set_proposal(old.digest, *proposal)
        if before != proposal:
            if before and at is not None:
                raise UserError(
                    "The gateway has announced two different changes of plan. Only one that it "
                    "repeats is followed. If that goes on, tell its operator."
                )
            return True
        if self._settled.get(old.digest) == proposal:
            return False
        if at is not None and self._ends.get(old.digest) != at:
            self._hand_over(old, at, None)  # whatever follows, the job counts no more of it
        # Where the announcement leaves any doubt, only a plan of the same name is a successor.
        found = [(plan, self._lock_of(plan)) for plan in sorted(heirs, key=_start)]
        if at is None or len(found) > 1:
            found = [(plan, lock) for plan, lock in found if lock.plan.name == old.plan.name]
        if found:
            plan, lock = found[0]
            start = plan.since or old.plan.time.period_start(int(now))
            self._hand_over(old, start if at is None else at, lock)
        elif at is None:
            raise UserError(
                "The gateway announces neither this device's lock nor a plan of the same name, so "
                "nothing is sent. Update the app's lock."
            )
        self._settled[old.digest] = proposal
        self._problems.clear(_PLAN)
        return False

    def _lock_of(self, plan: "AnnouncedPlan") -> Lock:
        if plan.digest not in self._fetched:
            answer = self._gateway.ask(Request("GET", f"/locks/{plan.fingerprint}"), MAX_LOCK_BYTES)
            if answer.status != 200:
                raise UnavailableError(f"The gateway answers {answer.status} for a lock.")
            lock = Lock(answer.content, "The gateway's lock")
            if lock.digest.hex() != plan.digest:
                raise UserError("The gateway's lock is not the one that it announced. Refuse it.")
            self._fetched[plan.digest] = lock
        return self._fetched[plan.digest]

    def _hand_over(self, old: Lock, at: int, lock: Lock | None) -> None:
        self._follow(old, at, lock)
        with self._file.open() as state:
            state.set_hand_over(old.digest, at, lock.text if lock else None)

    def _follow(self, old: Lock, at: int, lock: Lock | None) -> None:
        """The old plan ends even if its successor is refused."""
        self._ends[old.digest] = at
        try:
            if lock and not self._accept(lock):
                raise UserError("`accept_plan` declined it.")
            self._device.change_plan(at, lock, after=old)
        except UserError as error:
            self._device.change_plan(at, None, after=old)
            raise UserError(
                f"The next plan is refused, so reports end with this one. {error}"
            ) from None
        if lock:
            self._fetched[lock.digest.hex()] = lock
            self.locks = [*(one for one in self.locks if one.digest != lock.digest), lock]


def _start(plan: "AnnouncedPlan") -> int:
    return plan.since or 0
