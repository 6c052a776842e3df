"""Getting the outbox to the gateway, each report at a time of its own."""

import hashlib
from dataclasses import dataclass

from hushbeat_core.errors import UserError
from hushbeat_device.device import Device
from hushbeat_device.sending.client import Channel
from hushbeat_device.sending.problems import Problems
from hushbeat_device.sending.state import State, StateFile
from hushbeat_device.sending.timers import Timer
from hushbeat_privacy.admission.bhttp import Fields, Request
from hushbeat_privacy.design import FINGERPRINT_BYTES
from hushbeat_schemas.v1.report import WINDOW

REPORT = "report"  # the kind of timer, and the topic of problems
_MOST_PUT_OFF = 2


@dataclass
class Deliveries:
    device: Device
    file: StateFile
    gateway: Channel
    problems: Problems
    pinned: bool  # whether the sender follows announcements
    has_issuer: bool
    delivered: int = 0

    def schedule(self, state: State, now: float, since: float, tick: float) -> None:
        """Give each new report a time, counted from `since`, and forget those that have gone."""
        outbox, timers = self._outbox(now), state.timers(REPORT)
        for name in outbox.keys() - timers.keys():
            state.set_timer(REPORT, name, Timer.after_gap(since, tick))
        for name in timers.keys() - outbox.keys():
            state.drop_timer(REPORT, name)
            state.drop_token_of(name)

    def put_off(self, state: State, now: float, tick: float) -> None:
        """Draw again for the reports now due, so that none follows a request that names us."""
        for name, timer in state.timers(REPORT).items():
            if timer.at <= now and timer.put_off < _MOST_PUT_OFF:
                state.set_timer(REPORT, name, Timer.after_gap(now, tick, timer.put_off + 1))

    def due(self, state: State, now: float, tick: float) -> list[str]:
        """The reports to try now. Each one's next try is drawn before this one begins."""
        due = []
        for name, timer in state.timers(REPORT).items():
            if timer.is_stale(now, tick):
                state.set_timer(REPORT, name, Timer.after_gap(now, tick, 1))
            elif timer.at <= now:
                state.set_timer(REPORT, name, Timer.after_gap(now, tick))
                due.append(name)
        return due

    def send(self, name: str, now: float) -> None:
        try:
            self._send(name, now)
        except UserError as error:
            self.problems.note(REPORT, str(error))

    def _send(self, name: str, now: float) -> None:
        with self.file.open() as state:
            report = self._outbox(now).get(name)  # gone if it has expired, or consent has ended
            headers = None if report is None else self._headers(state, name, report, now)
        if report is None or headers is None:
            return
        status = self.gateway.ask(Request("POST", "/reports", headers, report)).status
        if status == 401:
            raise UserError(
                "The gateway refuses a report's token. Check that `issuer` is its issuer."
                if self.has_issuer
                else "The gateway asks for tokens. Give the sender an `issuer`."
            )
        if status not in (204, 422):
            raise UserError(f"The gateway answers {status} to a report.")
        self.device.acknowledge(report)
        with self.file.open() as state:
            state.drop_timer(REPORT, name)
            state.drop_token_of(name)
            self.delivered += status == 204  # transactions take turns
        if status == 422:
            raise UserError(
                "The gateway says that a report cannot count. Check the clock and lock."
            )
        self.problems.clear(REPORT)

    def _headers(self, state: State, name: str, report: bytes, now: float) -> Fields | None:
        """None while the report has to wait. A lock that is not announced could be ours alone."""
        headers = (("content-type", "application/octet-stream"),)
        if not self.pinned:
            return headers
        announced, fingerprint = state.announced, report[-FINGERPRINT_BYTES:].hex()
        if announced is None or fingerprint not in announced.plans.split():
            return None
        # Even if none is asked for: told to one device alone, that would mark its reports.
        if token := state.token_for(name, fingerprint, int.from_bytes(report[WINDOW]), now):
            return (*headers, ("authorization", token))
        return None if announced.needs_tokens and self.has_issuer else headers

    def _outbox(self, now: float) -> dict[str, bytes]:
        return {hashlib.sha256(report).hexdigest(): report for report in self.device.outbox(now)}
