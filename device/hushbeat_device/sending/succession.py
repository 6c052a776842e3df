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
        self._shipped = device.lock
        self._fetched = {device.lock.digest.hex(): device.lock}
        self._ends: dict[bytes, int] = {}  # by digest, like the next two
        self._successors: dict[bytes, Lock | None] = {}
        self._settled: dict[bytes, tuple[int | None, str]] = {}  # proposals that were acted on
        with file.open() as state:
            saved = state.hand_overs()
        while (old := self.locks[-1]).digest in saved:
            at, text = saved.pop(old.digest)
            try:
                self._follow(old, at, Lock(text, "The sender's lock") if text else None)
            except UserError as error:
                problems.note(_PLAN, str(error))

    def strays(self, announcement: "Announcement") -> set[str]:
        """The digests of the followed locks to which this announcement leads no other device.

        A gateway could tell one device of a change, and then list that lock as a plan on the side.
        It would mark every report, and the fetch of its tokens would name the account.
        """
        plans = {plan.digest: plan for plan in announcement.plans}
        strays = {lock.digest.hex() for lock in self.locks}
        lock: Lock | None = self._shipped
        while lock and (digest := lock.digest.hex()) in strays:
            strays.remove(digest)
            lock = self._successors.get(lock.digest)
            if lock and digest in plans:
                heirs = _heirs(announcement, plans[digest].until)
                if [plan.digest for plan in heirs] != [lock.digest.hex()]:
                    break
        return strays

    def consider(self, announcement: "Announcement", now: float) -> bool:
        """Act on what two announcements in a row have said. True if this is only the first."""
        try:
            unsure = self._consider(announcement, now)
        except UserError as error:
            self._problems.note(_PLAN, str(error))
            return False
        if self._device.lock.digest.hex() in self.strays(announcement):
            self._problems.note(
                _PLAN,
                "The gateway's announcement does not lead to the lock that this device has "
                "followed, which could mark it. Nothing is sent. Tell its operator.",
            )
        elif not unsure:
            self._problems.clear(_PLAN)
        return unsure

    def _consider(self, announcement: "Announcement", now: float) -> bool:
        plans = {plan.digest: plan for plan in announcement.plans}
        listed = [(lock, plans[key]) for lock in self.locks if (key := lock.digest.hex()) in plans]
        if not listed:  # it has missed a hand-over, and the old plan's route is gone
            return self._weigh(self.locks[-1], None, announcement.plans, now)
        unsure = False
        for lock, plan in listed:
            if plan.until is None:
                with self._file.open() as state:
                    state.drop_proposal(lock.digest)
            else:
                unsure |= self._weigh(lock, plan.until, _heirs(announcement, plan.until), now)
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
        self._ends[old.digest], self._successors[old.digest] = at, None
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
            self._fetched[lock.digest.hex()] = self._successors[old.digest] = lock
            self.locks = [*(one for one in self.locks if one.digest != lock.digest), lock]


def _heirs(announcement: "Announcement", at: int | None) -> list["AnnouncedPlan"]:
    return [plan for plan in announcement.plans if at is not None and plan.since == at]


def _start(plan: "AnnouncedPlan") -> int:
    return plan.since or 0
