"""The store behind the dashboard, with its progress and answers cached for all requests."""

import hashlib
import logging
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import lru_cache
from threading import Lock
from typing import Any, TypeVar, cast

from hushbeat_releases.changes import flaggable
from hushbeat_releases.progress import Progress
from hushbeat_releases.rows import statistic_names
from hushbeat_releases.store import Store, StoreChangedError

_Answer = TypeVar("_Answer")
_LOGGER = logging.getLogger(__name__)
_FRESH_SECONDS = 0.1
_ANSWERS_KEPT = 128


@dataclass(frozen=True)
class Simulated:
    """What only the demo has: a clock of its own, and the truth."""

    now: Callable[[], int]
    mean: Callable[[str, int, int], float | None]  # the first question's, by cohort and span
    running: Callable[[], bool]


@dataclass
class _Slot:
    lock: Lock = field(default_factory=Lock)
    answer: Any = None


class Source:
    def __init__(self, store: Store, simulated: Simulated | None = None) -> None:
        self.store, self.lock, self.simulated = store, store.lock, simulated
        self.statistic_names = [statistic_names(question) for question in store.lock.questions]
        self.question_of = {name: n for n, own in enumerate(self.statistic_names) for name in own}
        self.flaggable = flaggable(store.lock)
        self._slot = lru_cache(_ANSWERS_KEPT)(lambda _: _Slot())
        self._looking = Lock()
        self._progress, self._looked_at = store.progress(), -float("inf")

    def progress(self) -> Progress:
        with self._looking:
            if time.monotonic() - self._looked_at > _FRESH_SECONDS:
                self._progress, self._looked_at = self.store.progress(), time.monotonic()
            return self._progress

    def now(self) -> float:
        return self.simulated.now() if self.simulated else time.time()

    def once(self, key: Hashable, compute: Callable[[], _Answer]) -> _Answer:
        """Compute an answer once for each key. Concurrent requests for it wait, and share it."""
        slot = self._slot(key)
        with slot.lock:
            if slot.answer is None:
                slot.answer = compute()
            return cast(_Answer, slot.answer)


class Follower:
    """Holds the current `Source`, and opens a new one if the store is replaced or migrated."""

    def __init__(self, store: Store, simulated: Simulated | None = None) -> None:
        self._source, self._reopening = Source(store, simulated), Lock()

    def current(self) -> Source:
        with self._reopening:
            try:
                self._source.progress()
            except StoreChangedError:
                self._source = Source(self._source.store.reopened(), self._source.simulated)
                _LOGGER.warning("The store was replaced or migrated, and has been opened anew.")
            return self._source


def version_of(progress: Progress) -> str:
    """A hash that changes with every release. It holds no time of writing."""
    released = sorted(progress.next_span.items())
    state = (progress.lock.fingerprint, progress.log_id, progress.since, released)
    return hashlib.sha256(repr(state).encode()).hexdigest()[:16]
