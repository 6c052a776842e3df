"""What becomes of one report: whose it is, whether its token admits it, and its answer.

Nothing takes a place in a pack before its token has been verified.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from hushbeat_privacy.admission import periods
from hushbeat_privacy.admission.tokens import Token
from hushbeat_privacy.design import FINGERPRINT_BYTES
from hushbeat_schemas.locks import Lock
from hushbeat_schemas.reports import ReportCodec
from hushbeat_schemas.v1.report import QUESTION, WINDOW
from hushbeat_services.edge.messages import UNAVAILABLE, Request, Response
from hushbeat_services.gateway.keyring import Keyring
from hushbeat_services.gateway.metrics import Metrics
from hushbeat_services.gateway.packer import Packer
from hushbeat_services.gateway.store import Spend

_STORED, _NEVER = Response(204), Response(422)


@dataclass(frozen=True)
class Route:
    lock: Lock
    codec: ReportCodec
    packer: Packer


class Admission:
    """With no `keyring` it asks for no token, and leaves a report's times to the job."""

    def __init__(
        self,
        routes: Sequence[Route],
        keyring: Keyring | None,
        metrics: Metrics,
        clock: Callable[[], float],
    ) -> None:
        self._keyring, self._counters, self._clock = keyring, metrics.reports, clock
        self._routes = {route.codec.fingerprint: route for route in routes}

    async def take(self, request: Request) -> Response:
        outcome, response = await self._decide(request)
        self._counters[outcome].inc()
        return response

    async def _decide(self, request: Request) -> tuple[str, Response]:
        report = request.body or b""
        route = self._routes.get(report[-FINGERPRINT_BYTES:])
        if route is None or not route.codec.is_report(report):
            return "malformed", _NEVER
        if self._keyring is None:
            outcome = await route.packer.offer(report, None, request.protect)
            return outcome, _STORED if outcome == "stored" else UNAVAILABLE

        lock, question, window = route.lock, report[QUESTION], int.from_bytes(report[WINDOW])
        time, now = lock.plan.time, self._clock()
        if question >= len(lock.questions) or time.window_start(window) < time.origin:
            return "malformed", _NEVER
        if now >= periods.last_deadline(lock, question, window):
            return "too-late", _NEVER
        early = now < time.window_start(window) - time.lead
        key = self._keyring.keys.get((lock.digest, periods.period_of(time, window)))
        if key is None:
            return "too-early" if early else "no-key", UNAVAILABLE
        if not request.authorization:
            return "no-token", key.refusal
        try:
            token = Token.from_header(request.authorization.decode("latin-1"))
        except ValueError:
            return "bad-token", key.refusal
        if not token.is_valid(key.key, key.challenge):
            return "bad-token", key.refusal
        if early:  # the job would set it aside now, and will count it later
            return "too-early", UNAVAILABLE
        spend = Spend.of(token.signed, report, key.expires)
        outcome = await route.packer.offer(report, spend, request.protect)
        if outcome == "spent-token":
            return outcome, key.refusal
        return outcome, _STORED if outcome == "stored" else UNAVAILABLE
