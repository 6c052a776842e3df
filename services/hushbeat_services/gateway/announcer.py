"""The signed announcement. It depends only on the time, so all devices get one text."""

from collections.abc import Callable, Sequence

from hushbeat_core.errors import UserError
from hushbeat_core.times import DAY, format_time
from hushbeat_privacy.admission.keys import GatewayKey
from hushbeat_privacy.admission.periods import served_periods
from hushbeat_privacy.admission.tokens import to_base64
from hushbeat_schemas.locks import Lock
from hushbeat_schemas.v2.announcement import (
    CONTENT_TYPE,
    MAX_SIGNATURES,
    AnnouncedPlan,
    Announcement,
)
from hushbeat_services.edge.messages import UNAVAILABLE, Response
from hushbeat_services.edge.token_keys import KEPT_SECONDS
from hushbeat_services.gateway.keyring import Keyring

_MOST_PLANS = 64


def check_hand_overs(locks: Sequence[Lock], hand_overs: Sequence[int]) -> None:
    if len(hand_overs) >= len(locks) or list(hand_overs) != sorted(set(hand_overs)):
        raise UserError(
            "Each --hand-over leads from one --route to the next. Give the routes oldest first, "
            "and a later time for each change."
        )
    for old, new, at in zip(locks, locks[1:], hand_overs, strict=False):
        start = max(at, new.plan.time.origin)
        if (
            not at
            or old.plan.time.period_start(at) != at
            or new.plan.time.period_start(start) != start
        ):
            raise UserError(
                f"{format_time(at)} is not a period boundary of both its plans. Give --hand-over "
                "the time that `hushbeat init --at` had."
            )


class Announcer:
    """The plan of `locks[i + 1]` takes over from that of `locks[i]` at `hand_overs[i]`."""

    def __init__(
        self,
        locks: Sequence[Lock],
        hand_overs: Sequence[int],
        keys: Sequence[GatewayKey],
        keyring: Keyring | None,
        clock: Callable[[], float],
    ) -> None:
        if len(keys) > MAX_SIGNATURES or len(locks) > _MOST_PLANS:
            raise UserError(
                f"An announcement holds at most {_MOST_PLANS} plans and {MAX_SIGNATURES} keys. "
                "Give fewer."
            )
        self._locks, self._keys, self._keyring, self._clock = locks, keys, keyring, clock
        self._bounds = [None, *hand_overs, *[None] * len(locks)]
        shortest = min(lock.plan.time.period for lock in locks)
        self._step = min(shortest, KEPT_SECONDS)
        self._lifetime = min(shortest, DAY) + KEPT_SECONDS
        self._made_at, self._made_from, self._response = -1, object(), UNAVAILABLE

    def current(self) -> Response:
        if self._keyring and self._keyring.issuer is None:
            return UNAVAILABLE
        issued_at = int(self._clock()) // self._step * self._step
        learned = self._keyring and self._keyring.keys
        if issued_at != self._made_at or learned is not self._made_from:
            announcement = Announcement(
                issued_at=issued_at,
                expires_at=issued_at + self._lifetime,
                issuer=self._keyring.issuer if self._keyring else None,
                plans=tuple(self._plan(index, issued_at) for index in range(len(self._locks))),
            )
            self._response = Response.of(CONTENT_TYPE, announcement.sign(self._keys))
            self._made_at, self._made_from = issued_at, learned
        return self._response

    def _plan(self, index: int, now: int) -> AnnouncedPlan:
        lock, token_keys = self._locks[index], {}
        if self._keyring:
            for period in served_periods(lock.plan.time, now):
                if known := self._keyring.keys.get((lock.digest, period)):
                    token_keys[period] = to_base64(known.key.encode())
        return AnnouncedPlan(
            fingerprint=lock.fingerprint,
            digest=lock.digest.hex(),
            since=self._bounds[index],
            until=self._bounds[index + 1],
            token_keys=token_keys,
        )
