"""The `hushbeat` command, run as a user runs it."""

import subprocess
from tempfile import NamedTemporaryFile

from support.crashing import fork_command


def hushbeat(*arguments, cwd=None, status=0):
    """Its imports are done already, so a test of start-up needs `support.processes.Command`."""
    with (
        NamedTemporaryFile("r", encoding="utf-8") as out,
        NamedTemporaryFile("r", encoding="utf-8") as err,
    ):
        process = fork_command(arguments, out.name, err.name, cwd=cwd)
        try:
            process.wait()
        finally:
            process.kill()
        done = subprocess.CompletedProcess(arguments, process.poll(), out.read(), err.read())
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done
