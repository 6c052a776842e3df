"""Requests that run beside the sender's timer, so that no server can hold up another's."""

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

_log = logging.getLogger(__name__)

_AT_ONCE = 32

Job = Callable[[], None]


class Jobs:
    """Taken in turn, a server could delay one request to choose the moment of the next."""

    def __init__(self, finished: Callable[[], None]) -> None:
        self._pool = ThreadPoolExecutor(_AT_ONCE, "hushbeat-sender")
        self._running: set[str] = set()
        self._finished = finished

    def start(self, name: str, job: Job) -> None:
        """Nothing happens while the last job of that name is under way."""
        if name not in self._running:
            self._running.add(name)
            self._pool.submit(self._run, name, job)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _run(self, name: str, job: Job) -> None:
        try:
            job()
        except Exception:  # such as from the app's `accept_plan`; a future would hide it
            _log.exception("A request of the sender failed. It will try again.")
        finally:
            self._running.discard(name)
            self._finished()
