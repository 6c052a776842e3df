"""Holding reports for a moment, then writing them to the log together and in random order.

A pack's tokens are recorded before its reports are written. A token stays good for the bytes that
it was first spent on, so a retry mends any failure between the two steps.
"""

import asyncio
import logging
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from threading import Event, Lock, Thread

import numpy as np

from hushbeat_core.errors import UserError
from hushbeat_schemas.reports import MAX_RECORD_BYTES
from hushbeat_services.gateway.metrics import Metrics
from hushbeat_services.gateway.store import GatewayStore, Spend
from hushbeat_transport.log import Writer

REPORTS_A_RECORD = 1000
PATIENCE_SECONDS = 15  # with a log or store that is slow to fail, after which devices are told
_LOGGER = logging.getLogger(__name__)


@dataclass(repr=False)
class _Pack:
    """The first report to come with a token has that token's one place in the pack."""

    reports: list[tuple[bytes, Spend | None]] = field(default_factory=list)
    uses: dict[bytes, bytes] = field(default_factory=dict)  # of each token, as offered
    other_uses: Mapping[bytes, bytes] = field(default_factory=dict)  # as recorded before
    settled: asyncio.Event = field(default_factory=asyncio.Event)
    waiting: tuple[asyncio.AbstractEventLoop, asyncio.TimerHandle] | None = None
    stored: bool = False

    def outcome(self, spend: Spend | None) -> str:
        if not self.stored:
            return "unavailable"
        if spend is None:
            return "stored"
        if self.other_uses.get(spend.token, self.uses[spend.token]) != spend.use:
            return "spent-token"
        return "stored" if self.uses[spend.token] == spend.use else "unavailable"


class Packer:
    def __init__(
        self,
        writer: Writer,
        store: GatewayStore | None,
        hold_seconds: float,
        capacity: int,
        metrics: Metrics,
    ) -> None:
        self._writer, self._store, self._metrics = writer, store, metrics
        self._hold_seconds, self._capacity = hold_seconds, capacity
        self._open, self._swapping, self._closed = _Pack(), Lock(), Event()
        self._told: str | None = None

    def __len__(self) -> int:
        return len(self._open.reports)

    def start(self) -> None:
        Thread(target=self._run, name="packer", daemon=True).start()

    def close(self) -> None:
        """Write the open pack now, and take no more."""
        self._closed.set()

    async def offer(self, report: bytes, spend: Spend | None, placed: Callable[[], None]) -> str:
        """One of the metrics' outcomes. After "unavailable" it may be in the log or not."""
        with self._swapping:
            pack = self._open
            if self._closed.is_set() or pack.settled.is_set():
                return "unavailable"
            if spend is None or spend.token not in pack.uses:
                if len(pack.reports) >= self._capacity:
                    return "full"
                pack.reports.append((report, spend))
                placed()
                if spend:
                    pack.uses[spend.token] = spend.use
            if pack.waiting is None:
                loop, limit = asyncio.get_running_loop(), self._hold_seconds + PATIENCE_SECONDS
                pack.waiting = loop, loop.call_later(limit, pack.settled.set)
        await pack.settled.wait()
        return pack.outcome(spend)

    def _run(self) -> None:
        """Write on a timer of its own, so that a record's stamp is no report's time of arrival."""
        last = False
        while not last:
            last = self._closed.wait(self._hold_seconds)
            with self._swapping:
                pack, self._open = self._open, _Pack()
            if pack.waiting:
                self._write(pack)
                loop, timer = pack.waiting
                with suppress(RuntimeError):  # the server gave up on it, and has stopped
                    loop.call_soon_threadsafe(timer.cancel)
                    loop.call_soon_threadsafe(pack.settled.set)

    def _write(self, pack: _Pack) -> None:
        failures = self._metrics.store_failures
        try:
            if self._store:
                pack.other_uses = self._store.spend(pack.uses)
            failures = self._metrics.log_failures
            self._append(
                [
                    report
                    for report, spend in pack.reports
                    if spend is None or spend.token not in pack.other_uses
                ]
            )
        except Exception as error:
            failures.inc()
            # Only Hushbeat's own messages are known to quote no report.
            cause = str(error) if isinstance(error, UserError) else f"{type(error).__name__}."
            if cause != self._told:
                _LOGGER.warning("%s Devices are told to try again.", cause)
            self._told = cause
        else:
            pack.stored, self._told = True, None

    def _append(self, reports: list[bytes]) -> None:
        if not reports:
            return
        # In order of arrival, they could be matched to a record of the network's traffic.
        # One draw for all: each gives up Python's lock, and a busy server is slow to return it.
        draws = np.frombuffer(os.urandom(16 * len(reports)), "S16")
        reports = [reports[place] for place in draws.argsort().tolist()]
        # Sealed reports take a kilobyte or more, and the job sets an oversized record aside whole.
        most = min(REPORTS_A_RECORD, MAX_RECORD_BYTES // len(reports[0]))
        starts = range(0, len(reports), most)
        self._writer.append([b"".join(reports[i : i + most]) for i in starts])
