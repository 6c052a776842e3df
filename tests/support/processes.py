"""The `hushbeat` command as a real process, and waiting for what it does."""

import os
import secrets
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

_TAG = "HUSHBEAT_TEST_PROCESS"


def wait_for(condition, what, seconds=90):
    """The condition's first true value. The limit is against hangs, and is no speed target."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return value


class Command:
    """Runs in a process group of its own, as a shell's foreground job does."""

    def __init__(self, *arguments, environment=None):
        self._tag = secrets.token_hex(8)
        self._sink = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            [sys.executable, "-m", "hushbeat", *map(str, arguments)],
            stdin=subprocess.DEVNULL,
            stdout=self._sink,
            stderr=self._sink,
            env={**os.environ, **(environment or {}), _TAG: self._tag},
            start_new_session=True,
        )

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        self.process.kill()
        self.process.wait()
        if failure:
            print(self.output[-6000:], file=sys.stderr)
        self._sink.close()

    @property
    def output(self):
        return os.pread(self._sink.fileno(), 1 << 26, 0).decode(errors="replace")

    def wait_for(self, condition, what, seconds=90):
        def holds():
            ended = self.process.poll() is not None
            value = condition()
            assert value or not ended, f"the command ended before {what}"
            return value

        return wait_for(holds, what, seconds)

    def finish(self, seconds=120):
        return self.process.wait(seconds)

    def stop(self, number=signal.SIGINT, *, group=False):
        (os.killpg if group else os.kill)(self.process.pid, number)
        return self.finish()

    def family(self):
        """The ids of the command and all that it started, orphans included, while they live."""
        found = []
        for folder in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if f"{_TAG}={self._tag}".encode() in (folder / "environ").read_bytes():
                    found.append(int(folder.name))
        return found
