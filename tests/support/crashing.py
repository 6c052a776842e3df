"""Commands forked from a process that has imported Beam, and crashes at the commit steps."""

import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile

from support.processes import Command

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        "hushbeat.cli",
        "hushbeat.running",
        "hushbeat_pipelines.passes",
        "hushbeat_pipelines.secure.leading",
        "hushbeat_pipelines.streaming",
        "hushbeat_services.helper.app",
        "hushbeat_transport.kafka.log",
        "opendp.measurements",
        "psycopg",
        "pytest",
        "sqlalchemy.dialects.postgresql",
        "sqlalchemy.dialects.sqlite",
    ]
)


class Forked(Command):
    """Starts in a tenth of the time. With `crash_after`, it is killed once that step is done."""

    def __init__(self, *arguments, crash_after=None):
        self._sink = tempfile.NamedTemporaryFile()  # noqa: SIM115
        self.process = _Process(list(map(str, arguments)), self._sink.name, crash_after)


def run_to_end(arguments, *, expect=0, crash_after=None):
    """The command's output."""
    with Forked(*arguments, crash_after=crash_after) as command:
        assert command.finish() == expect
        return command.output


class _Process:
    """As much of `subprocess.Popen` as `Command` uses."""

    def __init__(self, *arguments):
        self._child = _FORKS.Process(target=_main, args=arguments)
        self._child.start()
        self.pid, self.kill = self._child.pid, self._child.kill

    def poll(self):
        return self._child.exitcode

    def send_signal(self, number):
        os.kill(self.pid, number)

    def wait(self, timeout=None):
        self._child.join(timeout)
        if self._child.exitcode is None:
            raise subprocess.TimeoutExpired("hushbeat", timeout)
        return self._child.exitcode


def _main(arguments, output, crash_after):
    from hushbeat.cli import main

    os.setsid()
    sink = os.open(output, os.O_WRONLY | os.O_APPEND)
    os.dup2(sink, 1)
    os.dup2(sink, 2)
    if crash_after:
        _plant(crash_after)
    sys.argv = ["hushbeat", *arguments]
    main()


def _plant(step):
    """The steps are those of hushbeat_pipelines/commit.py."""
    from hushbeat_pipelines.summing import FirstArrivals
    from hushbeat_privacy.local import symbols
    from hushbeat_releases import store
    from hushbeat_transport.kafka.log import KafkaLog

    owner, name = {
        1: (KafkaLog, "claim"),
        2: (FirstArrivals, "extract_output"),
        3: (symbols, "add_noise"),
        4: (store, "_advance"),  # the last statement of the transaction
        5: (store.Store, "write"),
        6: (KafkaLog, "note_released"),
    }[step]
    real = getattr(owner, name)

    def fatal(*arguments, **keywords):
        real(*arguments, **keywords)
        os.kill(os.getpid(), signal.SIGKILL)

    setattr(owner, name, fatal)
