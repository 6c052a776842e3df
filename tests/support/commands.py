"""The `hushbeat` command, run as a user runs it."""

import subprocess
import sys


def hushbeat(*arguments, cwd=None, status=0):
    command = [sys.executable, "-m", "hushbeat", *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, encoding="utf-8")
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done
