"""Finding Prism, and running it for as long as one job.

Beam's own launcher downloads a program unasked, takes over Ctrl-C, works on the main thread only,
and leaves Prism listening when the job is killed.
"""

import ctypes
import logging
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import apache_beam as beam

from hushbeat_core.errors import UserError

# Prism splits a bundle that seems slow, and can then deliver one of its elements twice.
NO_SPLITS = "prism_disable_sdf_split"
_LOGGER = logging.getLogger(__name__)
_START_SECONDS = 60
_PR_SET_PDEATHSIG = 1
_GET_PRISM = (
    f"Build it with `go install github.com/apache/beam/sdks/v2/go/cmd/prism@v{beam.__version__}`, "
    "or unpack it from Beam's release and name the program with --prism_location."
)


def find_prism() -> str | None:
    go_folder = os.environ.get("GOBIN") or Path(os.environ.get("GOPATH") or "~/go", "bin")
    return shutil.which("prism") or shutil.which("prism", path=Path(go_folder).expanduser())


def require_prism(location: str | None) -> str:
    program = shutil.which(Path(location).expanduser()) if location else find_prism()
    if program is None:
        place = f"at {location}" if location else "on PATH or among Go's programs"
        raise UserError(f"There is no Prism program {place}. {_GET_PRISM}")
    return program


@contextmanager
def serving(program: str, port: int) -> Iterator[str]:
    """The endpoint of a Prism of our own. Port 0 takes any that is free."""
    output = None if _LOGGER.isEnabledFor(logging.INFO) else subprocess.DEVNULL
    try:
        with socket.create_server(("127.0.0.1", port)) as listener:
            port = listener.getsockname()[1]
        process = subprocess.Popen(
            [program, f"--job_port={port}", "--serve_http=false", "--idle_shutdown_timeout=2m"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=output,
            start_new_session=True,  # out of reach of Ctrl-C, so that the job stops first
            preexec_fn=_die_with_parent(),
        )
    except OSError as error:
        raise UserError(
            f"Cannot start {program}: {error.strerror}. Check --prism_location and --job_port."
        ) from None
    try:
        _await_port(process, port, program)
        yield f"127.0.0.1:{port}"
    finally:
        process.kill()  # it keeps nothing on disk
        process.wait()


def _await_port(process: subprocess.Popen[bytes], port: int, program: str) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
            return
        time.sleep(0.02)
    raise UserError(f"{program} did not start as Prism does. {_GET_PRISM}")


def _die_with_parent() -> Callable[[], object] | None:
    """Elsewhere than on Linux, an orphaned Prism ends by its idle timeout."""
    if sys.platform != "linux":
        return None
    prctl = ctypes.CDLL(None).prctl
    return lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
