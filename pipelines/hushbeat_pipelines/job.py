"""One run of the job: the little that every step needs to know."""

import secrets
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from threading import Event
from typing import Any

from hushbeat_core.errors import UserError
from hushbeat_privacy.deadlines import ReleaseSeries, SeriesKey, release_series
from hushbeat_privacy.roles import Aggregator
from hushbeat_releases.progress import Progress
from hushbeat_releases.store import Store
from hushbeat_schemas.locks import Lock
from hushbeat_transport.log import END_OF_TIME_MS, Cursor, Log

FOR_EVER = END_OF_TIME_MS // 1000
_CONTROLS: "weakref.WeakValueDictionary[str, Control]" = weakref.WeakValueDictionary()


class Control:
    """What a run's driver and steps share when they are in one process. It holds no report or sum.

    Beam pickles every step, and a stop signal cannot be copied. So only the token travels, and
    finds this object again; a worker in another process gets one of its own.
    """

    def __init__(self, stop: Event | None = None, token: str | None = None) -> None:
        self.stop = stop or Event()
        self.error: UserError | None = None
        # For the commit protocol: how far the store is known to have come, and to be noted.
        self.committed: dict[SeriesKey, int] = {}
        self.noted_until = 0
        self.token = token or secrets.token_hex(8)
        _CONTROLS[self.token] = self

    def __reduce__(self) -> tuple[Any, ...]:
        return _control, (self.token,)

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Keep a user's error as it was raised: runners wrap it, or retry for ever."""
        try:
            yield
        except UserError as error:
            self.error = error
            raise


def _control(token: str) -> Control:
    return _CONTROLS.get(token) or Control(token=token)


@dataclass(frozen=True)
class Job:
    store: Store
    log: Log
    replay: bool
    since: int  # the store's first period, on the plan's clock like the next three
    stop: int  # and the end of its last
    resume_from: int  # the oldest period that this run reads
    next_span: Mapping[SeriesKey, int]  # where each series stood when the run began
    until: int = FOR_EVER  # deadlines past this Unix time stay open
    shards: int = 1
    # It sums a leader's shares. The metrics then follow the reports' log and the release store.
    collected: bool = False
    control: Control = field(default_factory=Control)

    @property
    def lock(self) -> Lock:
        return self.store.lock

    @cached_property
    def series(self) -> dict[SeriesKey, ReleaseSeries]:
        return release_series(self.lock)

    @property
    def revisions(self) -> range:
        return range(len(self.lock.plan.time.delays))

    def aggregator(self, question: int) -> Aggregator:
        return self.lock.questions[question].aggregator

    def first_cursor(self, reader_shard: int = 0, reader_shards: int = 1) -> Cursor:
        earliest = max(0, self.resume_from - self.lock.plan.time.lead)
        return Cursor(1000 * earliest, reader_shard, reader_shards)

    def deadline_after(self, clock: int) -> int:
        return min(series.deadline(series.closed_until(clock)) for series in self.series.values())

    def due_until(self, clock: int, sealed_until: int | None) -> dict[SeriesKey, int]:
        """How far each series may be released at that time on the log's clock.

        A log that has ended is released to the end of its span, unless the run names a time.
        """
        end, floor = self.stop, self.lock.plan.time.floor
        if sealed_until is not None and self.until == FOR_EVER:
            end = min(end, sealed_until)
        return {
            key: min(series.closed_until(min(clock, self.until)), floor(end, series.span_seconds))
            for key, series in self.series.items()
        }

    def is_done(self, progress: Progress, sealed_until: int | None) -> bool:
        last, stop = self.due_until(FOR_EVER, sealed_until), progress.stop or FOR_EVER
        return all(progress.next_span[key] >= min(until, stop) for key, until in last.items())
