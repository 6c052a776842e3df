"""Commands forked from a process that has imported Beam, and crashes at the commit steps."""

import gc
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import time
from multiprocessing.reduction import DupFd
from operator import methodcaller

from support.processes import Command
from support.solved_tables import share_tables

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        "dp_accounting",
        "hushbeat.cli",
        "hushbeat.deployments",
        "hushbeat.running",
        "hushbeat.simulating",
        "hushbeat_pipelines.passes",
        "hushbeat_pipelines.secure.leading",
        "hushbeat_pipelines.streaming",
        "hushbeat_services.dashboard.app",
        "hushbeat_services.helper.app",
        "hushbeat_transport.kafka.log",
        "opendp.measurements",
        "psycopg",
        "pytest",
        "scipy.signal",
        "sqlalchemy.dialects.postgresql",
        "sqlalchemy.dialects.sqlite",
    ]
)


class Forked(Command):
    """Starts in a tenth of the time. With `crash_after`, it is killed once that step is done."""

    def __init__(self, *arguments, crash_after=None, environment=None):
        self._sink = tempfile.TemporaryFile()  # noqa: SIM115
        arguments, streams = list(map(str, arguments)), [self._sink.fileno()] * 2
        environment = {**os.environ, **(environment or {})}
        self.process = Fork(
            run_command, arguments, crash_after, streams=streams, environment=environment
        )


def run_to_end(arguments, *, expect=0, crash_after=None):
    """The command's output."""
    with Forked(*arguments, crash_after=crash_after) as command:
        assert command.finish() == expect
        return command.output


class Fork:
    """A function in a forked process, with as much of `subprocess.Popen` as `Command` uses.

    `streams` are the descriptors of its standard output and error. Its input is empty.
    """

    def __init__(self, function, *arguments, streams, cwd=None, environment=None):
        own = {number: _Descriptor(number) for number in streams}  # none may be sent twice
        inherited = [own[number] for number in streams], cwd or ".", dict(environment or os.environ)
        self._child = _FORKS.Process(target=_start, args=(function, arguments, *inherited))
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


class _Descriptor(int):
    """Reaches the fork as an open descriptor of the same file."""

    def __reduce__(self):
        return methodcaller("detach"), (DupFd(int(self)),)


def _start(function, arguments, streams, cwd, environment):
    gc.freeze()  # a collection would walk, and so copy, every page of the imported modules
    os.setsid()
    for number, descriptor in enumerate(streams, 1):
        os.dup2(descriptor, number)
    # The old objects remember what kind of file they were opened on.
    sys.stdout = os.fdopen(1, "w", encoding="utf-8", closefd=False)
    sys.stderr = os.fdopen(2, "w", 1, "utf-8", "backslashreplace", closefd=False)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None
    time.tzset()
    share_tables()
    function(*arguments)


def run_command(arguments, crash_after=None):
    from hushbeat.cli import main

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
