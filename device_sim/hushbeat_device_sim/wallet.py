"""A simulated fleet's tokens, fetched on a timetable that knows nothing of its reports."""

import math
import time as clock
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Event, Lock

from hushbeat_core.errors import UnavailableError, UserError
from hushbeat_core.retry import retry_until_stopped
from hushbeat_device.sending.client import Server
from hushbeat_device_sim.accounts import NAME, Accounts
from hushbeat_privacy.admission import periods
from hushbeat_privacy.admission.bhttp import Request
from hushbeat_privacy.admission.blind_rsa import TokenKey
from hushbeat_privacy.admission.tokens import REQUEST_TYPE, Blinding, Challenge
from hushbeat_schemas import locks

# Gives a period's announced key and its challenge, or raises `UnavailableError`.
KeySource = Callable[[int], tuple[TokenKey, Challenge]]

_AT_ONCE = 8
_SHARE_OF_THE_PERIOD = 0.8  # over which the next one's tokens are fetched


class Wallet:
    """One stock for all devices: a token shows nothing of its account, so any will do."""

    def __init__(
        self, lock: locks.Lock, devices: int, issuer: Server, accounts: Accounts, keys: KeySource
    ) -> None:
        self._lock, self._devices = lock, devices
        self._issuer, self._accounts, self._keys = issuer, accounts, keys
        self._unspent: dict[int, list[str]] = {}
        self._spent: dict[int, dict[bytes, str]] = {}
        self._guard = Lock()

    def token(self, period: int, report: bytes) -> str | None:
        """The value of Authorization, the same for each copy of a report. None if there is none."""
        with self._guard:
            spent = self._spent.get(period, {})
            if report not in spent and self._unspent.get(period):
                spent[report] = self._unspent[period].pop()
            return spent.get(report)

    def fill(self, since: int, until: int | None, stop: Event) -> None:
        """Fetch for the windows of that span, each period's during the one before, until `stop`."""
        time = self._lock.plan.time
        period = time.period_start(since)
        with ThreadPoolExecutor(_AT_ONCE, "tokens") as threads:
            while until is None or period < until:
                windows = min(until or math.inf, period + time.period) - max(since, period)
                count, start = self._needed(windows / time.period), periods.opens(time, period)
                for first in range(0, count, _AT_ONCE):
                    due = start - time.period * (1 - _SHARE_OF_THE_PERIOD * first / count)
                    if stop.wait(max(due - clock.time(), 0)):
                        return
                    numbers = range(first, min(first + _AT_ONCE, count))
                    fetch = partial(self._fetch, period, stop)
                    self._keep(period, [one for one in threads.map(fetch, numbers) if one])
                    if self._is_closed(period):
                        break
                period += time.period

    def _needed(self, share: float) -> int:
        """Every account's quota for a whole period. For a part, its share and room for chance."""
        quotas = self._devices * self._lock.plan.device.reports_per_period
        return min(quotas, math.ceil(quotas * share + 6 * math.sqrt(quotas)))

    def _fetch(self, period: int, stop: Event, number: int) -> str | None:
        drawn: list[Blinding] = []  # the issuer answers the same request again at no cost in quota

        def ask() -> str | None:
            if self._is_closed(period):
                return None
            key, challenge = self._keys(period)
            drawn[:] = drawn or [Blinding.draw(key)]
            return self._ask(number % self._devices, period, drawn[0], key, challenge)

        return retry_until_stopped(ask, stop)

    def _ask(
        self, device: int, period: int, blinding: Blinding, key: TokenKey, challenge: Challenge
    ) -> str:
        bearer = f"Bearer {self._accounts.jwt(device)}"
        headers = (("authorization", bearer), ("content-type", REQUEST_TYPE))
        path, body = f"/tokens/{self._lock.fingerprint}/{period}", blinding.request(key, challenge)
        answer = self._issuer.ask(Request("POST", path, headers, body.encode()))
        if answer.status >= 500 or self._is_closed(period):
            raise UnavailableError("The issuer cannot give tokens just now.")
        if answer.status == 401:
            raise UserError(
                "The issuer refuses the fleet's accounts. Give it the public half of "
                f"--identity-key as --jwks, and {NAME} as --jwt-issuer and --jwt-audience."
            )
        try:
            return blinding.finalize(key, challenge, answer.content).header()
        except ValueError:
            raise UserError(
                f"--issuer answers {answer.status}, with no token under the announced key. "
                "Give the address of the gateway's own issuer."
            ) from None

    def _keep(self, period: int, tokens: list[str]) -> None:
        with self._guard:
            self._unspent.setdefault(period, []).extend(tokens)
            self._spent.setdefault(period, {})
            for closed in [one for one in self._spent if self._is_closed(one)]:
                del self._spent[closed], self._unspent[closed]

    def _is_closed(self, period: int) -> bool:
        return clock.time() >= periods.closes(self._lock.plan.time, period)
