"""What runs a device on the network."""

import logging
import os
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from datetime import timedelta
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Self
from urllib.parse import quote

from hushbeat_core.errors import UserError
from hushbeat_core.times import Instant, parse_duration, parse_time
from hushbeat_device.device import Device
from hushbeat_device.sending.client import Channel, Server
from hushbeat_device.sending.deliveries import REPORT, Deliveries
from hushbeat_device.sending.jobs import Job, Jobs
from hushbeat_device.sending.problems import Problems
from hushbeat_device.sending.state import Period, StateFile
from hushbeat_device.sending.succession import Succession
from hushbeat_device.sending.timers import Timer
from hushbeat_privacy.admission.bhttp import Request
from hushbeat_schemas.locks import Lock
from hushbeat_schemas.models import MAX_MODEL_BYTES

_log = logging.getLogger(__name__)

_ANNOUNCEMENT, _TOKENS, _MODEL = "announcement", "tokens", "model"
_LONGEST_DEFAULT_TICK = 900
_MODEL_FETCHES_A_WINDOW = 8  # at least


class Sender:
    """Makes a device's reports on a timer, and sends each until it is acknowledged or too late.

    Make it right after the device, before any reading. Then `start` its thread, or call `step` from
    the app's own scheduler. Give every device the same arguments, but for `jwt`.

    Args:
        device: the app only records readings on it from now on.
        gateway: the URL of a gateway to reach directly, which then sees the device's address.
        ohttp_relay: in its place, the URL of an Oblivious HTTP relay that forwards to the gateway.
        gateway_key: what `hushbeat keygen --gateway` printed, or a list while keys change. With it
            the sender follows the gateway's announcements. A relay or an issuer needs it.
        issuer: the URL of the issuer of tokens.
        jwt: returns a fresh JWT for the wearer's account. Only the issuer gets it.
        models: the URL of the dashboard whose API serves the plan's models.
        accept_plan: is given a coming plan's lock, and may decline it. The device's caps apply too.
        tick: the longest gap between ticks: a text such as `30s`, seconds or a timedelta. By
            default a third of the time that a report has to reach its first deadline.
        timeout: for each request, in the same forms.
        ca_file: the certificates to trust, in place of the system's.
        state_file: holds tokens and timers. By default, the ledger's path with `-sender` added.
    """

    def __init__(
        self,
        device: Device,
        gateway: str | None = None,
        *,
        ohttp_relay: str | None = None,
        gateway_key: str | Sequence[str] | None = None,
        issuer: str | None = None,
        jwt: Callable[[], str] | None = None,
        models: str | None = None,
        accept_plan: Callable[[Lock], bool] = lambda lock: True,
        tick: str | float | timedelta | None = None,
        timeout: str | float | timedelta = 20,
        ca_file: str | os.PathLike[str] | None = None,
        state_file: str | os.PathLike[str] | None = None,
    ) -> None:
        if (gateway is None) == (ohttp_relay is None):
            raise UserError(
                "A sender needs one way to the gateway. Give `gateway` or `ohttp_relay`."
            )
        if gateway_key is None and (ohttp_relay or issuer):
            raise UserError(
                "A relay or an issuer needs the gateway's public key. Give `gateway_key`."
            )
        if not (jwt is None if issuer is None else callable(jwt)):
            raise UserError(
                "Tokens need both `issuer` and a function `jwt`. Give both, or neither."
            )
        self._device, self._problems = device, Problems()
        self._tick = None if tick is None else _seconds("tick", tick)
        if self._tick and self._tick >= (most := self._slack(device.lock)[-1] / 2):
            raise UserError(
                "A report leaves up to two ticks after it is ready, and could then be too late. "
                f"Make `tick` shorter than {most:g} seconds, or give the plan a later revision."
            )
        path = Path(state_file or f"{device.ledger_path}-sender").resolve()
        if path == device.ledger_path.resolve():
            raise UserError("`state_file` is the ledger. Give it a path of its own.")
        self._file, seconds = StateFile(path), _seconds("timeout", timeout)

        def server(option: str, url: str) -> Server:
            return Server(option, url, ca_file, seconds)

        self._models = None if models is None else server("models", models)
        self._announcements = self._issuance = None
        if gateway_key is not None:
            _require_extra()
            from hushbeat_device.sending import announcements, issuance, oblivious

            keys = announcements.pinned_keys(gateway_key)
            if issuer is not None and jwt:
                self._issuance = issuance.Issuance(self._file, server("issuer", issuer), jwt)
        channel: Channel = (
            oblivious.ObliviousChannel(server("ohttp_relay", ohttp_relay), keys)
            if ohttp_relay
            else server("gateway", str(gateway).removesuffix("/reports"))
        )
        self._succession = Succession(device, self._file, channel, self._problems, accept_plan)
        if gateway_key is not None:
            self._announcements = announcements.Announcements(
                self._file, channel, keys, self._succession, self._problems
            )
        self._deliveries = Deliveries(
            device, self._file, channel, self._problems, gateway_key is not None, bool(issuer)
        )
        self._next_tick: Timer | None = None
        self._next_model: Timer | None = None  # models are in memory, so each start fetches them
        self._stop, self._wake = threading.Event(), threading.Event()
        self._thread: threading.Thread | None = None

    @property
    def problems(self) -> dict[str, str]:
        """By topic, what went wrong at the last try. Empty when all is well."""
        return self._problems.by_topic.copy()

    @property
    def delivered(self) -> int:
        """How many reports the gateway has taken from this `Sender`."""
        return self._deliveries.delivered

    @property
    def tick(self) -> float:
        """The longest gap between ticks, in seconds. It suits each plan that has been followed."""
        slacks = [self._slack(lock) for lock in self._succession.locks]
        if self._tick and all(self._tick < slack[-1] / 2 for slack in slacks):
            return self._tick
        return min(_LONGEST_DEFAULT_TICK, *(slack[0] / 3 for slack in slacks))

    def start(self) -> Self:
        """Take each step on time, in a thread of its own, until `stop`. Requests run beside it."""
        if self._thread is None:
            self._thread = threading.Thread(target=self._run, name="hushbeat-sender", daemon=True)
            self._thread.start()
        return self

    def stop(self) -> None:
        """Waits for the requests under way. Unsent reports and tokens are kept."""
        if self._thread is not None:
            self._stop.set()
            self._wake.set()
            self._thread.join()
            self._thread = None
            self._stop.clear()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    def withdraw(self) -> None:
        """`Device.withdraw`, and erase the tokens at once. A request under way may still end."""
        try:
            self._device.withdraw()
        finally:
            with self._file.open() as state:
                state.erase()

    def step(self, now: Instant | None = None) -> float:
        """Do what is due, one request after another, and return the Unix time of the next step.

        A step within a `tick` of that time is on time. Faults go to `problems`, and are not raised.
        """
        start = time.time() if now is None else _unix_time(now)
        return self._guarded_step(start, None)

    def _guarded_step(self, now: float, jobs: Jobs | None) -> float:
        tick = self.tick
        with self._problems.watch("storage"):
            return self._step(now, tick, jobs)
        return now + tick

    def _step(self, now: float, tick: float, jobs: Jobs | None) -> float:
        began, status = time.monotonic(), self._device.status(now).state
        if status in ("withdrawn", "clock-unset"):
            if status == "withdrawn":
                with self._file.open() as state:
                    state.erase()
            return now + tick
        issuance = None if status == "lifetime-cap" else self._issuance
        model_is_due = self._model_is_due(now, tick)
        with self._file.open() as state:
            periods = issuance.due(state, now, tick) if issuance else []
            if periods or model_is_due:  # these show the account or the address
                self._deliveries.put_off(state, now, tick)
            sends = self._deliveries.due(state, now, tick)
            work: dict[str, Job] = {one: partial(self._deliveries.send, one, now) for one in sends}
            work |= {one.name: partial(self._fetch_tokens, one, now, tick) for one in periods}
            if self._announcements and self._announcements.is_due(state, now, tick):
                work[_ANNOUNCEMENT] = partial(self._announcements.refresh, now, tick)
        if model_is_due:
            work[_MODEL] = partial(self._fetch_models, now)
        for name, job in work.items():
            if jobs:
                jobs.start(name, job)
            elif self._goes_on(now):
                job()
        answered = now + time.monotonic() - began
        ticked = self._tick_if_due(now, tick)
        with self._file.open() as state:
            if jobs is None and len(work) > len(sends):
                # A server that kept us waiting must not choose the moment at which a report leaves.
                self._deliveries.put_off(state, answered, tick)
            if ticked is not None:
                self._deliveries.schedule(state, now, ticked, tick)
            timers = [self._next_tick, self._next_model, *state.timers(REPORT).values()]
            if self._announcements:
                timers += state.timers(_ANNOUNCEMENT).values()
            if issuance:
                issuance.schedule(state, now, tick)
                timers += state.timers(_TOKENS).values()
        return min(timer.at for timer in timers if timer)

    def _goes_on(self, now: float) -> bool:
        return not self._stop.is_set() and self._device.status(now).state != "withdrawn"

    def _tick_if_due(self, now: float, tick: float) -> float | None:
        """Make the reports that are ready, and return when that was due, if it was.

        Later times count from then, since how long `reports` takes can hint at the readings.
        """
        timer = self._next_tick
        if timer and timer.drawn <= now < timer.at:
            return None
        since = timer.at if timer and 0 <= now - timer.at < tick / 4 else now
        self._next_tick = Timer.after_gap(since, tick)
        self._device.reports(now)
        return since

    def _fetch_tokens(self, period: Period, now: float, tick: float) -> None:
        if self._issuance:
            with self._problems.watch(_TOKENS):
                self._issuance.fetch(period, now, tick, lambda: self._goes_on(now))

    def _model_is_due(self, now: float, tick: float) -> bool:
        timer = self._next_model
        if self._models is None or (timer and timer.drawn <= now < timer.at):
            return False
        gap = max(tick, self._device.lock.plan.time.window / _MODEL_FETCHES_A_WINDOW)
        self._next_model = Timer.after_gap(now, gap)
        return bool(self._device.model_names)

    def _fetch_models(self, now: float) -> None:
        with self._problems.watch(_MODEL):
            for name in self._device.model_names:
                if not (self._models and self._goes_on(now)):
                    return
                request = Request("GET", f"/api/models/{quote(name, safe='')}")
                answer = self._models.ask(request, MAX_MODEL_BYTES)
                if answer.status != 200:
                    raise UserError(f"The server at `models` answers {answer.status} for a model.")
                self._device.set_model(answer.content)

    def _slack(self, lock: Lock) -> list[int]:
        """The seconds from when a report is ready to each deadline that it can meet."""
        wait = self._device.wait_for_readings
        return [allowance - wait for allowance in lock.plan.time.allowances if allowance > wait]

    def _run(self) -> None:
        if self._models and not self._next_tick:  # the first reports should find a model
            self._next_tick = Timer.after_gap(time.time(), self.tick)
        with closing(Jobs(self._wake.set)) as jobs:
            while not self._stop.is_set():
                try:
                    pause = self._guarded_step(time.time(), jobs) - time.time()
                except Exception:  # a dead thread would be a silent device
                    _log.exception("The sender's step failed. It will try again.")
                    pause = self.tick
                self._wake.wait(min(pause, self.tick))
                self._wake.clear()


def _seconds(option: str, length: str | float | timedelta) -> float:
    if isinstance(length, str):
        length = parse_duration(length)
    elif isinstance(length, timedelta):
        length = length.total_seconds()
    if not (isinstance(length, int | float) and 0 < length < 2**31):
        raise UserError(f"`{option}` is no length of time. Give one above zero, such as 30s.")
    return length


def _unix_time(instant: Instant) -> float:
    whole = parse_time(instant)
    return instant if isinstance(instant, float) else whole


def _require_extra() -> None:
    try:
        import_module("hushbeat_privacy.admission.keys")
    except ImportError:
        raise UserError(
            "`gateway_key` needs cryptography and pyhpke. Install the device with its `sender` "
            'extra: pip install "./device[sender]"'
        ) from None
