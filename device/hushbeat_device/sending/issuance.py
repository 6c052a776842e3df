"""Fetching tokens. Nothing here can see a report, a schedule or a zone.

The issuer knows the account, so all that it sees must be the same whatever the device sends: every
period's whole quota, at a time drawn uniformly from the period before.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from hushbeat_core.errors import UserError
from hushbeat_core.text import bare
from hushbeat_device.sending.announcements import CONFIRMED
from hushbeat_device.sending.client import Server
from hushbeat_device.sending.state import Period, State, StateFile
from hushbeat_device.sending.timers import Timer
from hushbeat_privacy.admission.bhttp import Request
from hushbeat_privacy.admission.blind_rsa import TokenKey
from hushbeat_privacy.admission.tokens import REQUEST_TYPE, Blinding, Challenge

TOKENS = "tokens"  # the kind of timer, and the topic of problems
_AT_ONCE = 32  # more would make a long `step`
_SPREADS_A_PERIOD = 24
_MOST_PUT_OFF = 3
_BEARER = re.compile(r"[A-Za-z0-9._~+/=-]{1,16384}")
_REFUSALS = {
    401: "The issuer refuses the account's JWT. Check its expiry, `iss`, `aud` and signing key.",
    404: "The issuer does not serve the period. Check the clock, and `issuer`.",
    429: "The account has had a period's tokens already, on another device or before a withdrawal.",
}


@dataclass
class Issuance:
    file: StateFile
    issuer: Server
    jwt: Callable[[], str]

    def schedule(self, state: State, now: float, tick: float) -> None:
        """Draw a time for each period whose key is confirmed: before it opens, or else soon."""
        timers = state.timers(TOKENS)
        wanted = {name: one for name, one in state.periods().items() if _is_wanted(one, now)}
        for name in timers.keys() - wanted.keys():
            state.drop_timer(TOKENS, name)
        for name in wanted.keys() - timers.keys():
            spread, left = _spread(wanted[name], tick), wanted[name].opens - now
            least, most = max(left - wanted[name].length, 0), max(left - spread, spread)
            state.set_timer(TOKENS, name, Timer.between(now, least, most))

    def due(self, state: State, now: float, tick: float) -> list[Period]:
        """The periods to fetch for now. Each one's next try is drawn before this one begins."""
        periods, due = state.periods(), []
        for name, timer in state.timers(TOKENS).items():
            if (period := periods.get(name)) is None or not _is_wanted(period, now):
                continue
            spread = _spread(period, tick)
            if timer.is_stale(now, tick, _MOST_PUT_OFF):
                state.set_timer(TOKENS, name, Timer.between(now, 0, spread, timer.put_off + 1))
            elif timer.at <= now:
                state.set_timer(TOKENS, name, Timer.after_gap(now, spread))
                due.append(period)
        return due

    def fetch(self, period: Period, now: float, tick: float, going_on: Callable[[], bool]) -> None:
        """Raises `UserError` at the first token that does not come."""
        key = TokenKey.decode(period.key)
        challenge = Challenge.of_period(period.issuer, period.digest, period.start)
        headers = (("authorization", self._bearer()), ("content-type", REQUEST_TYPE))
        path = f"/tokens/{period.fingerprint}/{period.start}"
        for blinding in self._blindings(period.name, key):
            if not going_on():
                return
            try:
                request = blinding.request(key, challenge).encode()
                answer = self.issuer.ask(Request("POST", path, headers, request))
                if answer.status != 200:
                    raise self._refusal(answer.status, period, now)
                token = blinding.finalize(key, challenge, answer.content)
            except ValueError:
                raise UserError(
                    "The issuer did not sign with the announced key, and its answer is refused. "
                    "Check `issuer`, and tell its operator."
                ) from None
            # A report may be waiting for a late token, and would leave just after this request.
            late = now + tick >= period.opens
            usable_at = Timer.between(now, 0, _spread(period, tick)).at if late else 0
            with self.file.open() as state:
                state.finish_token(period.name, blinding.encode(), token.header(), usable_at)
        with self.file.open() as state:
            state.set_timer(TOKENS, period.name, Timer.after_gap(now, tick))  # for any more

    def _blindings(self, name: str, key: TokenKey) -> list[Blinding]:
        """Saved before any is used: the issuer answers a repeated request at no cost in quota."""
        with self.file.open() as state:
            period = state.periods().get(name)
            if period is None or period.disputed:
                return []
            missing = min(period.quota - period.fetched, _AT_ONCE) - len(state.blindings(name))
            for _ in range(missing):
                state.add_blinding(name, Blinding.draw(key).encode())
            return [Blinding.decode(one) for one in state.blindings(name)]

    def _bearer(self) -> str:
        try:
            jwt = self.jwt()
        except Exception as error:  # the app's own code, whose message could hold a secret
            raise UserError(
                f"`jwt` raised {type(error).__name__}. It will be asked again."
            ) from None
        if not (isinstance(jwt, str) and _BEARER.fullmatch(bare(jwt))):
            raise UserError("`jwt` returned no JWT. Return its text alone.")
        return f"Bearer {bare(jwt)}"

    def _refusal(self, status: int, period: Period, now: float) -> UserError:
        if status == 429:
            with self.file.open() as state:
                state.set_timer(TOKENS, period.name, Timer.after_gap(now, period.length))
        return UserError(_REFUSALS.get(status, f"The issuer answers {status}."))


def _is_wanted(period: Period, now: float) -> bool:
    trusted = period.sightings >= CONFIRMED and not period.disputed
    return trusted and period.fetched < period.quota and now < period.closes


def _spread(period: Period, tick: float) -> float:
    """The time over which late fetches, and the first use of their tokens, are spread."""
    return max(period.length / _SPREADS_A_PERIOD, 2 * tick)
