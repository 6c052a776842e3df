"""Commands forked from a process that has imported Beam, and crashes at the commit steps."""

import gc
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import time

from support.processes import Command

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

    def __init__(self, *arguments, crash_after=None):
        self._sink = tempfile.NamedTemporaryFile()  # noqa: SIM115
        sink = self._sink.name
        self.process = fork_command(arguments, sink, sink, crash_after=crash_after)


def run_to_end(arguments, *, expect=0, crash_after=None):
    """The command's output."""
    with Forked(*arguments, crash_after=crash_after) as command:
        assert command.finish() == expect
        return command.output


def fork_command(arguments, stdout, stderr, *, cwd=None, crash_after=None):
    """It has the caller's environment, and appends to the two files named."""
    arguments = list(map(str, arguments))
    return Fork(_main, arguments, stdout, stderr, cwd or ".", dict(os.environ), crash_after)


class Fork:
    """A function in a forked process, with as much of `subprocess.Popen` as `Command` uses."""

    def __init__(self, function, *arguments):
        self._child = _FORKS.Process(target=function, args=arguments)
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


def settle(streams, cwd, environment):
    """Give a fork what a new process would have inherited. `streams` are new descriptors."""
    gc.freeze()  # a collection would walk, and so copy, every page of the imported modules
    os.setsid()
    for number, descriptor in streams.items():
        os.dup2(descriptor, number)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None
    time.tzset()


def _main(arguments, stdout, stderr, cwd, environment, crash_after):
    from hushbeat.cli import main

    out, err = (os.open(path, os.O_WRONLY | os.O_APPEND) for path in (stdout, stderr))
    settle({1: out, 2: err}, cwd, environment)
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
