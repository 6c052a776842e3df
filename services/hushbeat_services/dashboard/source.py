"""The stores behind the dashboard, with their progress and answers cached for all requests."""

import hashlib
import logging
import time
from bisect import bisect_right
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import lru_cache
from threading import Lock
from typing import Any, TypeVar, cast

from hushbeat_releases.chain import Chain
from hushbeat_releases.progress import Progress
from hushbeat_releases.status import in_force
from hushbeat_releases.store import StoreChangedError
from hushbeat_services.dashboard.eras import Era, eras_of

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
    """A chain up to the plan in force, whose `lock`, names and `progress` the page goes by."""

    def __init__(self, whole: Chain, simulated: Simulated | None = None) -> None:
        self.whole, self.simulated = whole, simulated
        self._progress, self._looked_at = whole.progress(), -float("inf")
        self.in_force = in_force(self._progress)
        self.chain = whole.through(self.in_force)
        self.eras = eras_of(self.chain)
        newest = self.eras[-1]
        self.lock, self.time, self.flaggable = newest.lock, newest.time, newest.flaggable
        self.statistic_names, self.question_of = newest.statistic_names, newest.question_of
        self._slot = lru_cache(_ANSWERS_KEPT)(lambda _: _Slot())
        self._looking = Lock()

    def all_progress(self) -> list[Progress]:
        """Of every store, with any successor that waits for its time."""
        with self._looking:
            if time.monotonic() - self._looked_at > _FRESH_SECONDS:
                self._progress, self._looked_at = self.whole.progress(), time.monotonic()
            return self._progress

    def progress(self) -> Progress:
        return self.all_progress()[self.in_force]

    def earlier_progress(self) -> list[Progress]:
        return self.all_progress()[: self.in_force]

    @property
    def since(self) -> int | None:
        return self.all_progress()[0].since

    def era_at(self, second: int) -> Era:
        return self.eras[bisect_right(self.chain.hand_overs, second)]

    def version(self, progress: Progress) -> str:
        return version_of(*self.earlier_progress(), progress)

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
    """Holds the current `Source`, and makes another when a store or the plan in force changes."""

    def __init__(self, chain: Chain, simulated: Simulated | None = None) -> None:
        self._source, self._reopening = Source(chain, simulated), Lock()

    def current(self) -> Source:
        with self._reopening:
            source = self._source
            try:
                if in_force(source.all_progress()) != source.in_force:
                    self._source = Source(source.whole, source.simulated)
            except StoreChangedError:
                self._source = Source(source.whole.reopened(), source.simulated)
                _LOGGER.warning("The store was replaced or migrated, and has been opened anew.")
            return self._source


def version_of(*stores: Progress) -> str:
    """A hash that changes with every release. It holds no time of writing."""
    states = ((x.lock.fingerprint, x.log_id, x.since, sorted(x.next_span.items())) for x in stores)
    return hashlib.sha256("".join(map(repr, states)).encode()).hexdigest()[:16]
