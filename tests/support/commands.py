"""The `hushbeat` command and Python programs, run as a user runs them but for the imports.

Those are done already, so a test of start-up needs `support.processes.Command`.
"""

import json
import os
import runpy
import shlex
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from socketserver import StreamRequestHandler, ThreadingUnixStreamServer
from tempfile import NamedTemporaryFile, TemporaryDirectory, TemporaryFile
from threading import Thread

from support.crashing import Fork, run_command


def hushbeat(*arguments, cwd=None, status=0):
    done = _run(run_command, list(map(str, arguments)), cwd)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def python(code, cwd):
    with NamedTemporaryFile("w", encoding="utf-8") as file:
        print(code, file=file, flush=True)
        return _run(_run_program, file.name, cwd)


def _run_program(path):
    runpy.run_path(path, run_name="__main__")


def _run(function, argument, cwd):
    with TemporaryFile("w+", encoding="utf-8") as out, TemporaryFile("w+", encoding="utf-8") as err:
        process = Fork(function, argument, streams=(out.fileno(), err.fileno()), cwd=cwd)
        try:
            status = process.wait()
        finally:
            process.kill()
        out.seek(0)
        err.seek(0)
        return subprocess.CompletedProcess(argument, status, out.read(), err.read())


@contextmanager
def launcher():
    """A folder for a shell's PATH. Its `hushbeat` has a fork run the command, and waits for it."""
    forks = []

    class Launch(StreamRequestHandler):
        def handle(self):
            _, streams, *_ = socket.recv_fds(self.request, 1, 2)
            arguments, cwd, environment = json.loads(self.rfile.readline())
            fork = Fork(run_command, arguments, streams=streams, cwd=cwd, environment=environment)
            forks.append(fork)
            for descriptor in streams:
                os.close(descriptor)
            with suppress(BrokenPipeError):
                self.wfile.write(b"%d\n" % fork.pid)
                self.wfile.write(b"%d\n" % fork.wait())

    with (
        TemporaryDirectory() as folder,
        ThreadingUnixStreamServer(f"{folder}/socket", Launch) as server,
    ):
        client = [
            sys.executable,
            "-IS",
            Path(__file__).with_name("launcher.py"),
            server.server_address,
        ]
        script = Path(folder, "hushbeat")
        script.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, client))} "$@"\n')
        script.chmod(0o755)
        Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield folder
        finally:
            server.shutdown()
            for fork in forks:
                fork.kill()
