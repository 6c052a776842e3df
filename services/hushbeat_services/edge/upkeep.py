"""A service's chores: fetching, making and forgetting keys, in a thread beside the server."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread
from typing import NamedTuple

from hushbeat_core.errors import UserError

_RETRY_SECONDS = 2.0
_LOGGER = logging.getLogger(__name__)


class Service(NamedTuple):
    url: str
    catch_up: Callable[[], None]  # does its chores at once, for a clock that has jumped


@contextmanager
def repeating(chore: Callable[[], None], seconds: float, *, now: bool = False) -> Iterator[None]:
    """A failure is told once, and tried again sooner. With `now`, the first try is waited for."""
    stop, told = Event(), ""

    def attempt() -> float:
        nonlocal told
        try:
            chore()
        except Exception as error:
            cause = str(error) if isinstance(error, UserError) else f"{type(error).__name__}."
            if cause != told and not stop.is_set():
                _LOGGER.warning("%s", told := cause)
            return min(seconds, _RETRY_SECONDS)
        told = ""
        return seconds

    def run(pause: float) -> None:
        while not stop.wait(pause):
            pause = attempt()

    Thread(target=run, args=(attempt() if now else seconds,), name="upkeep", daemon=True).start()
    try:
        yield
    finally:
        stop.set()
