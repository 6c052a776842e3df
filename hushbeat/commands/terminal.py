"""What long-running commands share: notices on standard error, and a clean stop."""

import io
import logging
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, current_thread, main_thread
from typing import TextIO


def show_notices(*, verbose: bool = False) -> None:
    """Print Hushbeat's own warnings. Libraries are heard only with `verbose`."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(
        logging.Formatter("%(name)s: %(message)s" if verbose else "warning: %(message)s")
    )
    if not verbose:
        handler.addFilter(lambda record: record.name.startswith("hushbeat"))
    logging.basicConfig(
        level=logging.INFO if verbose else logging.WARNING, handlers=[handler], force=True
    )
    logging.captureWarnings(True)


class _MainThreadOnly(io.TextIOBase):
    """Standard error for the main thread. What other threads print goes to the log."""

    def __init__(self, terminal: TextIO) -> None:
        self._terminal = terminal

    def write(self, text: str) -> int:
        if current_thread() is main_thread():
            return self._terminal.write(text)
        if text.strip():
            logging.getLogger("worker").info("%s", text.rstrip())
        return len(text)


def log_what_workers_print() -> None:
    """For the rest of the command, which must have called `show_notices`.

    Beam's workers print a traceback for each bundle that is cut short, even by an orderly stop.
    """
    sys.stderr = _MainThreadOnly(sys.stderr)


@contextmanager
def stop_on_signal() -> Iterator[Event]:
    """Ctrl-C or SIGTERM asks for a stop. A second one ends the process, which is safe too."""
    stop = Event()

    def ask(number: int, _: object) -> None:
        stop.set()
        signal.signal(number, signal.SIG_DFL)

    before = {number: signal.signal(number, ask) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
