"""This process's idle Kafka clients, so that logs, readers and writers need hold none."""

import atexit
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any

from hushbeat_transport.kafka.log_filter import unlogged

_MAX_IDLE = 48  # each has a thread and a few sockets
# By process id, oldest first: a forked child must neither use nor close its parent's clients.
_idle: defaultdict[int, list[tuple[Hashable, Any]]] = defaultdict(list)
_lock = threading.Lock()


@contextmanager
def borrowed(key: Hashable, open_client: Callable[[], Any]) -> Iterator[Any]:
    """A client that no other thread has meanwhile, and that logs nothing.

    One that fails is closed. The next starts from the address and reads the settings again.
    """
    with unlogged():
        client = _take(key) or open_client()
        try:
            yield client
        except BaseException:
            client.close()
            raise
        with _lock:
            idle = _idle[os.getpid()]
            idle.append((key, client))
            surplus = idle.pop(0)[1] if len(idle) > _MAX_IDLE else None
        if surplus:
            surplus.close()


def discard(key: Hashable) -> None:
    with unlogged():
        while client := _take(key):
            client.close()


def _take(key: Hashable) -> Any:
    with _lock:
        idle = _idle[os.getpid()]
        for index in reversed(range(len(idle))):
            if idle[index][0] == key:
                return idle.pop(index)[1]
    return None


@atexit.register
def _close_all() -> None:
    for key, _ in list(_idle[os.getpid()]):
        discard(key)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )
