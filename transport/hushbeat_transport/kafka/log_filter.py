"""Keeping what Hushbeat's Kafka clients log out of every log, and leaving other clients alone.

kafka-python logs passwords and payloads for debugging, and payloads in one error too. All clients
in a process share its loggers, so ours are told apart by the thread that logs.
"""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

THREAD_LABEL = "hushbeat-own-client"  # part of the name of each thread that our clients start
_calling = ContextVar("calling", default=False)


def install_log_filter() -> None:
    """Filter each of kafka-python's loggers: a logger's filters do not reach its children."""
    for name in list(logging.root.manager.loggerDict):
        if name.partition(".")[0] == "kafka":
            logging.getLogger(name).addFilter(_from_another_client)


@contextmanager
def unlogged() -> Iterator[None]:
    """Drop what kafka-python logs on this thread meanwhile."""
    token = _calling.set(True)
    try:
        yield
    finally:
        _calling.reset(token)


def _from_another_client(_: logging.LogRecord) -> bool:
    return not _calling.get() and THREAD_LABEL not in threading.current_thread().name
