"""Fetching the gateway's announcement, and holding the gateway to it.

A key or a lock that only one device had would mark its reports. Behind an Oblivious HTTP relay the
gateway cannot tell who asks, so what it says to separate fetches it must be saying to many.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from hushbeat_core.errors import UserError
from hushbeat_core.text import bare
from hushbeat_core.times import format_time
from hushbeat_device.sending.client import Channel
from hushbeat_device.sending.problems import Problems
from hushbeat_device.sending.state import Announced, Period, State, StateFile
from hushbeat_device.sending.succession import Succession
from hushbeat_device.sending.timers import Timer
from hushbeat_privacy.admission import periods
from hushbeat_privacy.admission.bhttp import Request
from hushbeat_privacy.admission.keys import PUBLIC_PREFIX, GatewayPublicKey
from hushbeat_privacy.admission.tokens import from_base64
from hushbeat_schemas.locks import Lock
from hushbeat_schemas.v2.announcement import MAX_ANNOUNCEMENT_BYTES, AnnouncedPlan, Announcement

ANNOUNCEMENT = "announcement"  # the kind of timer, and the topic of problems
CONFIRMED = 2  # fetches that must agree on a key before it is used
_CLOCK_ERROR = 900  # seconds by which the device may be behind the gateway
_FETCHES_A_PERIOD = 8  # at least
_LONGEST_GAP = 6 * 3600


def pinned_keys(texts: str | Sequence[str]) -> list[GatewayPublicKey]:
    if "-SECRET-" in repr(texts):
        raise UserError(
            "`gateway_key` holds a secret key, which an app would give to everyone. Have its "
            "operator make a new one, and pin only the public key."
        )
    listed = texts if isinstance(texts, list | tuple) else [texts]
    keys = [key for text in listed if (key := GatewayPublicKey.parse(bare(str(text))))]
    if not keys or len(keys) < len(listed):
        raise UserError(
            f"`gateway_key` takes a line `{PUBLIC_PREFIX}…`, or a list of them. Give it as "
            "`hushbeat keygen --gateway` printed it: the text, and not its file's name."
        )
    return keys


@dataclass
class Announcements:
    file: StateFile
    gateway: Channel
    keys: Sequence[GatewayPublicKey]
    succession: Succession
    problems: Problems
    hurried: int = 0  # fetches since the last one that worked and left nothing to confirm

    def is_due(self, state: State, now: float, tick: float) -> bool:
        """If it is, the next time is drawn: soon, in case this fetch does not settle everything."""
        timer = state.timers(ANNOUNCEMENT).get("")
        if timer is None or timer.is_stale(now, tick):
            state.set_timer(ANNOUNCEMENT, "", Timer.between(now, 0, tick, int(bool(timer))))
            return False
        if due := timer.at <= now:
            # With a least gap, a gateway could lie in bursts too short for others to confirm it.
            gap = min(self._gap(tick), tick * 2**self.hurried)
            state.set_timer(ANNOUNCEMENT, "", Timer.between(now, 0, gap))
            self.hurried = min(self.hurried + 1, 20)
        return due

    def refresh(self, now: float, tick: float) -> None:
        with self.problems.watch(ANNOUNCEMENT):
            if not self._refresh(now):
                self.hurried = 0
                with self.file.open() as state:
                    state.set_timer(ANNOUNCEMENT, "", Timer.after_gap(now, self._gap(tick)))

    def _gap(self, tick: float) -> float:
        period = min(lock.plan.time.period for lock in self.succession.locks)
        return max(tick, min(period / _FETCHES_A_PERIOD, _LONGEST_GAP))

    def _refresh(self, now: float) -> bool:
        """Fetch it once, and say whether something is waiting to be confirmed by the next fetch."""
        announcement = self._fetch(now)
        with self.file.open() as state:
            last = state.announced
            if last and announcement.issued_at < last.issued_at:
                raise UserError(
                    "The gateway's announcement is older than one that it gave before, and is "
                    "refused. If that goes on, tell its operator."
                )
            self._take(state, announcement)
            known = state.periods().values()
        with self.problems.watch("keys"):
            if disputed := next((period for period in known if period.disputed), None):
                raise UserError(
                    "The gateway has announced two token keys or issuers for the period from "
                    f"{format_time(disputed.start)}, which could mark devices. Nothing is sent "
                    "for that period. Tell its operator."
                )
            for lock in self.succession.locks:
                _require_key(announcement, lock, now)
        near = (one for one in known if one.opens - one.length <= now and not one.disputed)
        unsure = any(one.sightings < CONFIRMED for one in near)
        return self.succession.consider(announcement, now) or unsure

    def _fetch(self, now: float) -> Announcement:
        answer = self.gateway.ask(Request("GET", "/announcement"), MAX_ANNOUNCEMENT_BYTES)
        if answer.status != 200:
            raise UserError(f"The gateway answers {answer.status} for its announcement.")
        try:
            announcement = Announcement.verify(answer.content, self.keys)
        except ValueError as error:
            raise UserError(
                f"The gateway's announcement is refused: {error}. Check `gateway_key`."
            ) from None
        if not announcement.issued_at - _CLOCK_ERROR <= now < announcement.expires_at:
            raise UserError(
                "The gateway's announcement has expired or is not yet issued, and is refused. "
                "Check the clock."
            )
        return announcement

    def _take(self, state: State, announcement: Announcement) -> None:
        # By the gateway's clock: one that jumps ahead here must not cost the tokens.
        state.drop_periods_closed_by(announcement.issued_at)
        known, locks = state.periods(), self.succession.locks
        strays = self.succession.strays(announcement)
        for lock in (one for one in locks if one.digest.hex() not in strays):
            for period in _periods(announcement, lock):
                if (seen := known.get(period.name)) is None:
                    state.set_period(period)
                elif (seen.key, seen.issuer) != (period.key, period.issuer):
                    state.set_period(replace(seen, disputed=True))
                elif seen.sightings < CONFIRMED:
                    state.set_period(replace(seen, sightings=seen.sightings + 1))
        ours = {lock.fingerprint: lock.digest.hex() for lock in locks}
        plans = " ".join(
            plan.fingerprint
            for plan in announcement.plans
            if ours.get(plan.fingerprint, plan.digest) == plan.digest and plan.digest not in strays
        )
        state.set_announced(Announced(announcement.issued_at, bool(announcement.issuer), plans))


def _is_in_force(plan: AnnouncedPlan, period: int) -> bool:
    return (plan.since or 0) <= period and (plan.until is None or period < plan.until)


def _require_key(announcement: Announcement, lock: Lock, now: float) -> None:
    """To leave a key out keeps devices from their tokens, as a refusal by the issuer does."""
    if announcement.issuer and (plan := announcement.plan(lock.fingerprint)):
        for start in periods.open_periods(lock.plan.time, int(now))[-1:]:
            if _is_in_force(plan, start) and start not in plan.token_keys:
                raise UserError(
                    f"The gateway announces no token key for the period from {format_time(start)}. "
                    "If that goes on, tell its operator."
                )


def _periods(announcement: Announcement, lock: Lock) -> Iterator[Period]:
    """Those with a key, in which the plan is in force."""
    plan, time = announcement.plan(lock.fingerprint), lock.plan.time
    if not (plan and announcement.issuer and plan.digest == lock.digest.hex()):
        return
    for start, key in plan.token_keys.items():
        if _is_in_force(plan, start) and start == time.period_start(start):
            yield Period(
                f"{plan.digest}/{start}",
                plan.fingerprint,
                start,
                time.period,
                start // time.window,
                start // time.window + time.windows - 1,
                periods.opens(time, start),
                periods.closes(time, start),
                lock.plan.device.reports_per_period,
                announcement.issuer,
                lock.digest,
                from_base64(key),
            )
