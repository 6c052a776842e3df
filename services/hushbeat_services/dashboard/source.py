"""The store behind the dashboard, with its progress and answers cached for all requests."""

import hashlib
import logging
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import lru_cache
from threading import Lock
from typing import Any, TypeVar, cast

from hushbeat_privacy.questions.number import Number
from hushbeat_privacy.statistics import Statistic
from hushbeat_releases.progress import Progress
from hushbeat_releases.rows import statistic_names, statistics_of
from hushbeat_releases.store import Store, StoreChangedError

_Answer = TypeVar("_Answer")
_LOGGER = logging.getLogger(__name__)
_FRESH_SECONDS = 0.1
_ANSWERS_KEPT = 32


@dataclass(frozen=True)
class Simulated:
    """What only the demo has: a clock of its own, and the truth."""

    now: Callable[[], int]
    mean: Callable[[str, int, int], float | None]  # the featured one, by cohort, start and end
    running: Callable[[], bool]


@dataclass
class _Slot:
    lock: Lock = field(default_factory=Lock)
    answer: Any = None


class Source:
    def __init__(self, store: Store, simulated: Simulated | None = None) -> None:
        self.store, self.lock, self.simulated = store, store.lock, simulated
        self.statistic_names = [statistic_names(question) for question in store.lock.questions]
        # The question in the page's main panels, by number. Every other question gets a card.
        self.featured: int | None = None
        self.featured_mean: Statistic | None = None
        leading = self.lock.questions[self.lock.leading_question]
        if isinstance(leading, Number) and leading.span == "window":
            self.featured = self.lock.leading_question
            self.featured_mean = next(iter(statistics_of(leading, "mean")), None)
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
