"""A live fleet's way to a real gateway: one report a request, with its token, in Oblivious HTTP."""

import logging
import time as clock
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import Event, Lock, Thread

from hushbeat_core.errors import UnavailableError, UserError
from hushbeat_core.retry import retry_until_stopped
from hushbeat_device.sending.announcements import pinned_keys
from hushbeat_device.sending.client import Server
from hushbeat_device.sending.oblivious import ObliviousChannel
from hushbeat_device.sending.problems import Problems
from hushbeat_device_sim.accounts import Accounts
from hushbeat_device_sim.wallet import Wallet
from hushbeat_privacy.admission import periods
from hushbeat_privacy.admission.bhttp import Fields, Request
from hushbeat_privacy.admission.blind_rsa import TokenKey
from hushbeat_privacy.admission.keys import PUBLIC_PREFIX
from hushbeat_privacy.admission.tokens import Challenge, from_base64
from hushbeat_schemas import locks
from hushbeat_schemas.v1.report import QUESTION, WINDOW
from hushbeat_schemas.v2.announcement import MAX_ANNOUNCEMENT_BYTES, Announcement

AT_ONCE = 256  # reports under way. A gateway holds each for up to a second
_TIMEOUT_SECONDS = 60
_RETRY_SECONDS = 1.0
_MAX_KEY_BYTES = 4096
_LOGGER = logging.getLogger(__name__)


@dataclass(frozen=True)
class Route:
    """The options of `hushbeat simulate` that lead to a gateway."""

    ohttp_relay: str
    gateway_key: str  # the public key, or a file that holds it
    issuer: str | None = None
    identity_key: Path | None = None
    ca_file: Path | None = None

    def __post_init__(self) -> None:
        if (self.issuer is None) != (self.identity_key is None):
            raise UserError("Tokens need both --issuer and --identity-key. Give both, or neither.")

    def server(self, option: str, url: str) -> Server:
        return Server(option, url, self.ca_file, _TIMEOUT_SECONDS)

    def key_lines(self) -> list[str]:
        if self.gateway_key.startswith(PUBLIC_PREFIX) or "-SECRET-" in self.gateway_key:
            return [self.gateway_key]
        try:
            with Path(self.gateway_key).open(errors="replace") as file:
                return file.read(_MAX_KEY_BYTES).split()
        except OSError as error:
            raise UserError(
                f"Cannot read {self.gateway_key}: {error.strerror}. Give --gateway-key the line "
                "that `hushbeat keygen --gateway` printed, or a file that holds it."
            ) from None


class Uplink:
    """A live log's writer, as a simulation sees it. Each record is one report.

    `append` returns at once. A report is then tried until it is taken or its last deadline passes.
    """

    def __init__(self, lock: locks.Lock, devices: int, route: Route, stop: Event) -> None:
        self._lock, self._stop, self._done = lock, stop, Event()
        self._pinned = pinned_keys(route.key_lines())
        relay = route.server("--ohttp-relay", route.ohttp_relay)
        self._gateway = ObliviousChannel(relay, self._pinned)
        self._wallet = None
        if route.issuer is not None and route.identity_key is not None:
            issuer, accounts = route.server("--issuer", route.issuer), Accounts(route.identity_key)
            self._wallet = Wallet(lock, devices, issuer, accounts, self._token_key)
        self._keys: dict[int, tuple[TokenKey, Challenge]] = {}
        self._learning, self._problems = Lock(), Problems()
        self._senders = ThreadPoolExecutor(AT_ONCE, "reports")
        self._fetcher: Thread | None = None
        self._failure: Exception | None = None
        self._lost = 0

    def open(self, since: int, until: int | None) -> None:
        """Wait for the gateway, and begin to fetch the tokens for that span."""
        retry_until_stopped(self._learn, self._stop)
        if self._wallet:
            fill = partial(self._wallet.fill, since, until, self._done)
            self._fetcher = Thread(target=self._watched, args=[fill], name="wallet")
            self._fetcher.start()

    def append(self, values: Sequence[bytes], arrivals_ms: Sequence[int] | None = None) -> None:
        for report in values:
            self._senders.submit(self._watched, partial(self._deliver, report))

    def mark(self, time_ms: int) -> None:
        raise UserError("A gateway takes no past span. Simulate live.")

    def seal(self, until: int) -> None:
        self.mark(until)

    def check(self) -> None:
        """Raise what has gone wrong for good in another thread."""
        if self._failure:
            raise self._failure

    def flush(self) -> None:
        """Wait for the reports under way. Once `stop` is set, none is begun or tried again."""
        self._senders.shutdown()
        self.check()
        if self._lost:
            _LOGGER.warning("%s reports were not delivered.", f"{self._lost:,}")

    def close(self) -> None:
        self._done.set()
        self._senders.shutdown(cancel_futures=True)
        if self._fetcher:
            self._fetcher.join()

    def _watched(self, work: Callable[[], None]) -> None:
        try:
            work()
        except Exception as error:
            if not self._done.is_set():
                self._failure = error
                self._done.set()

    def _deliver(self, report: bytes) -> None:
        window = int.from_bytes(report[WINDOW])
        deadline = periods.last_deadline(self._lock, report[QUESTION], window)
        while not (self._done.is_set() or self._stop.is_set()) and clock.time() < deadline:
            try:
                if self._send(report, periods.period_of(self._lock.plan.time, window)):
                    return
                break
            except UnavailableError as error:
                self._problems.note(str(error), f"{error} Reports are tried again.")
                self._done.wait(_RETRY_SECONDS)
        with self._learning:
            self._lost += 1

    def _send(self, report: bytes, period: int) -> bool:
        """Whether it was taken, and not refused as too late."""
        headers: Fields = (("content-type", "application/octet-stream"),)
        if self._wallet:
            if (token := self._wallet.token(period, report)) is None:
                raise UnavailableError("The fleet's tokens come more slowly than its reports.")
            headers += (("authorization", token),)
        status = self._gateway.ask(Request("POST", "/reports", headers, report)).status
        if status >= 500:
            raise UnavailableError("The gateway cannot take reports just now.")
        if status not in (204, 422):
            raise UserError(f"The gateway answers {status} to a report. See its metrics for why.")
        return status == 204

    def _token_key(self, period: int) -> tuple[TokenKey, Challenge]:
        with self._learning:
            if period not in self._keys:
                self._learn()
            if period not in self._keys:
                raise UnavailableError("The gateway has not announced a period's token key.")
            return self._keys[period]

    def _learn(self) -> None:
        answer = self._gateway.ask(Request("GET", "/announcement"), MAX_ANNOUNCEMENT_BYTES)
        if answer.status != 200:
            raise UnavailableError("The gateway has no announcement yet.")
        try:
            announcement = Announcement.verify(answer.content, self._pinned)
        except ValueError as error:
            raise UserError(
                f"The gateway's announcement is refused: {error}. Check --gateway-key."
            ) from None
        plan, issuer = announcement.plan(self._lock.fingerprint), announcement.issuer
        if plan is None:
            raise UserError(
                f"The gateway has no route for {self._lock.plan.name}. Give both the same lock."
            )
        if issuer and not self._wallet:
            raise UserError("The gateway asks for tokens. Give --issuer and --identity-key.")
        if self._wallet and not issuer:
            raise UserError(
                "The gateway asks for no tokens. Leave out --issuer and --identity-key."
            )
        self._keys = {
            period: (
                TokenKey.decode(from_base64(key)),
                Challenge.of_period(issuer or "", self._lock.digest, period),
            )
            for period, key in plan.token_keys.items()
        }
