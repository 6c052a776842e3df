"""`hushbeat broker`."""

import shutil
import signal
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from hushbeat_core.errors import UserError


def broker(
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port on 127.0.0.1; 0 takes a free one.")
    ] = 9092,
    folder: Annotated[
        Path | None,
        typer.Option("--dir", help="Keep the data here. Without it, the data is removed at exit."),
    ] = None,
) -> None:
    """Run a real single-node Apache Kafka on loopback, for trials and tests."""
    from hushbeat.broker import Broker

    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    server = Broker(folder or Path(tempfile.mkdtemp(prefix="hushbeat-broker-")), port)
    keep = folder is not None
    try:
        with suppress(KeyboardInterrupt), server:
            print(server.address, flush=True)
            print(
                f"Kafka is ready, with data in {server.folder}. Ctrl-C stops it.", file=sys.stderr
            )
            while server.pid:
                time.sleep(0.2)
            raise UserError(f"Kafka stopped by itself. Look in {server.output} for why.")
    except UserError:
        keep = keep or server.output.exists()  # the message points there
        raise
    finally:
        if not keep:
            shutil.rmtree(server.folder, ignore_errors=True)
