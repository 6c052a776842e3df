"""Waiting out a broker, database or disk that is away."""

import logging
from collections.abc import Callable
from threading import Event
from typing import TypeVar

from hushbeat_privacy.errors import UnavailableError

Result = TypeVar("Result")
_LOGGER = logging.getLogger(__name__)
_LONGEST_PAUSE_SECONDS = 5.0


def patiently(action: Callable[[], Result], stop: Event) -> Result:
    """Try until the action succeeds. Once `stop` is set, the next failure is raised."""
    pause, told = 0.2, None
    while True:
        try:
            result = action()
        except UnavailableError as error:
            if str(error) != told:
                told = str(error)
                _LOGGER.warning("%s Waiting for it.", told)
            if stop.wait(pause):
                raise
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
        else:
            if told:
                _LOGGER.warning("It answers again.")
            return result
