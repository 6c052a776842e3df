"""`python -m hushbeat.demo.tethered ARGUMENTS` is the `hushbeat` command, until its input ends.

The demo holds the other end of that pipe, so its aggregators end with it however it dies.
"""

import os
import signal
from threading import Thread

from hushbeat.cli import main


def _end_with_input() -> None:
    os.read(0, 1)
    os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))


if __name__ == "__main__":
    Thread(target=_end_with_input, daemon=True).start()
    main()
