"""Trying again: the one retry loop, and waiting out a broker, database or disk that is away."""

import logging
from collections.abc import Callable, Iterable, Iterator
from threading import Event
from typing import TypeVar

from hushbeat_core.errors import UnavailableError

Result = TypeVar("Result")
_LOGGER = logging.getLogger(__name__)
_LONGEST_PAUSE_SECONDS = 5.0


def retry(
    action: Callable[[], Result],
    failure: type[Exception],
    pauses: Iterable[float],
    *,
    stop: Event | None = None,
    tell: Callable[[Exception], None] | None = None,
) -> Result:
    """Try `action` again after each `failure`, with the next of `pauses`, in seconds, between.

    The failure is raised once the pauses run out or `stop` is set. `tell` hears of each.
    """
    remaining, stop = iter(pauses), stop or Event()
    while True:
        try:
            return action()
        except failure as error:
            if tell:
                tell(error)
            pause = next(remaining, None)
            if pause is None or stop.wait(pause):
                raise


def retry_until_stopped(action: Callable[[], Result], stop: Event) -> Result:
    """Try until the action succeeds. Once `stop` is set, the next failure is raised."""
    told = None

    def tell(error: Exception) -> None:
        nonlocal told
        if str(error) != told:
            told = str(error)
            _LOGGER.warning("%s Waiting for it.", told)

    result = retry(action, UnavailableError, _growing_pauses(), stop=stop, tell=tell)
    if told:
        _LOGGER.warning("It answers again.")
    return result


def _growing_pauses() -> Iterator[float]:
    pause = 0.2
    while True:
        yield pause
        pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
