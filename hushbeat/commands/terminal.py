"""What long-running commands share: notices on standard error, and a clean stop."""

import io
import logging
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from threading import Event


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


class _LoggedText(io.TextIOBase):
    def write(self, text: str) -> int:
        if text.strip():
            logging.getLogger("stderr").info("%s", text.rstrip())
        return len(text)


@contextmanager
def libraries_to_log() -> Iterator[None]:
    """Take what libraries print as part of their log, which `show_notices` must have set up.

    Beam's workers print a traceback for each bundle that is cut short, even by an orderly stop.
    """
    with redirect_stderr(_LoggedText()):
        yield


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
