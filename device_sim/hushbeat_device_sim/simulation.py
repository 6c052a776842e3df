"""A fleet writing to a log: live, or through a past span on the simulation's own clock."""

import math
import time as clock
from collections.abc import Callable, Iterable
from threading import Event

from hushbeat_core.arrays import Ints
from hushbeat_core.retry import retry_until_stopped
from hushbeat_device_sim.delivery import Courier, Network
from hushbeat_device_sim.fleet import Fleet
from hushbeat_device_sim.truth import Truth, TruthRow
from hushbeat_transport.log import END_OF_TIME_MS, Writer

TruthSink = Callable[[Iterable[TruthRow]], object]
Watcher = Callable[[int, int], object]  # called with the simulated time and the reports so far

_REPORTS_A_WRITE = 100_000
_WINDOWS_A_WRITE = 500
_LIVE_STEP_SECONDS = 0.1


class Simulation:
    """Simulates the windows that start at `since` or later on the plan's clock.

    A window is simulated for all zones at once, when it ends in the first, and the reports of
    later zones wait in the courier. A replay log's clock goes by the plan's first zone.
    """

    def __init__(
        self,
        fleet: Fleet,
        writer: Writer,
        since: int,
        network: Network,
        truth: TruthSink | None = None,
    ) -> None:
        self._fleet, self._writer, self._sink = fleet, writer, truth
        self._courier, self._truth = Courier(fleet.lock, network), Truth(fleet)
        time = fleet.lock.plan.time
        self._window, self._first_zone = time.window, time.offsets[1]
        self.time = time.ceil(max(since, time.origin), time.window)  # the next window's start
        self.reports = 0
        self._marked_ms: int | None = None

    def advance(self, until: int, watch: Watcher | None = None, stop: Event | None = None) -> None:
        """On a replay log, simulate the windows starting before `until`, and add a watermark."""
        if self._marked_ms is None:
            self._mark()
        written, windows = self.reports, 0
        while self.time < until and not (stop and stop.is_set()):
            self._close_window()
            windows += 1
            if self.reports - written >= _REPORTS_A_WRITE or windows % _WINDOWS_A_WRITE == 0:
                self._write(self._clock_ms)
                self._mark()
                written = self.reports
            if watch:
                watch(self.time, self.reports)
        self._write(self._clock_ms)
        self._mark()

    def catch_up(self, seconds: int) -> None:
        """Advance the replay log's clock into the next window, so that a deadline can pass."""
        ahead_ms = self._clock_ms + 1000 * min(seconds, self._window)
        self._write(ahead_ms)
        self._mark(ahead_ms)

    def seal(self) -> None:
        """End the replay log with the reports that are still on their way."""
        self._write(END_OF_TIME_MS)
        self._writer.seal(self.time)

    def live(self, until: int | None, stop: Event, watch: Watcher | None = None) -> None:
        """Follow the wall clock. When it ends, reports still on their way are sent at once."""
        end = math.inf if until is None else until
        while not stop.wait(_LIVE_STEP_SECONDS):
            now = clock.time()
            for _ in range(_WINDOWS_A_WRITE):
                if self.time >= end or now < self._reached(self.time + self._window).min():
                    break
                self._close_window()
            self._send(int(1000 * clock.time()), stop)
            if watch:
                watch(self.time, self.reports)
            if self.time >= end and now >= self._reached(self.time).max():
                break
        self._send(END_OF_TIME_MS, stop)

    def _reached(self, time: int) -> Ints:
        """By profile, the Unix time at which its clock shows this time."""
        return time - self._fleet.offsets(time)

    @property
    def _clock_ms(self) -> int:
        """The Unix time at which the next window starts in the first zone."""
        return 1000 * max(self.time - self._first_zone, 0)

    def _close_window(self) -> None:
        for answers in self._fleet.close_window(self.time):
            self._courier.post(answers.reports, answers.span_end, self._fleet.delays(answers))
            self.reports += len(answers.reports)
            if self._sink:
                self._sink(self._truth.rows(answers))
        self.time += self._window

    def _write(self, before_ms: int) -> None:
        values, arrivals = self._courier.collect(before_ms)
        if values:
            self._writer.append(values, [max(time, self._marked_ms or 0) for time in arrivals])

    def _mark(self, time_ms: int = 0) -> None:
        time_ms = max(time_ms, self._clock_ms)
        if self._marked_ms is None or time_ms > self._marked_ms:
            self._writer.mark(time_ms)
            self._marked_ms = time_ms

    def _send(self, before_ms: int, stop: Event) -> None:
        values, _ = self._courier.collect(before_ms)
        if values:
            retry_until_stopped(lambda: self._writer.append(values), stop)
