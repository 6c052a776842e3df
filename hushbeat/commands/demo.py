"""`hushbeat demo`."""

from pathlib import Path
from typing import Annotated

import typer

from hushbeat.commands import reading_options as files
from hushbeat.commands.terminal import stop_on_signal
from hushbeat_core.errors import UserError

DEVICES, MAX_DEVICES = 1_000_000, 10_000_000
# A sealed report costs about a millisecond in all, and each device sends one in every window.
SECURE_DEVICES, MAX_SECURE_DEVICES = 5_000, 100_000


def demo(
    devices: Annotated[
        int | None,
        typer.Option(
            metavar="N", help=f"The fleet's size: {DEVICES:,}, or {SECURE_DEVICES:,} if secure."
        ),
    ] = None,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Where to leave the plan, store and CSV files.")
    ] = Path("hushbeat-demo"),
    no_serve: Annotated[
        bool, typer.Option("--no-serve", help="Stop after the first day, with no dashboard.")
    ] = False,
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, metavar="P", help="The dashboard's; by default a free one."),
    ] = None,
    readings: files.ReadingFiles = None,
    timezone: files.Timezone = None,
    date_order: files.DateOrder = None,
    time_column: files.TimeColumn = None,
    bpm_column: files.BpmColumn = None,
    person_column: files.PersonColumn = None,
    recorded: files.Recorded = None,
    secure: Annotated[
        bool,
        typer.Option("--secure", help="Split each report between two aggregators' processes."),
    ] = False,
) -> None:
    """See the whole path on a simulated fleet, ending on a live dashboard. Needs only Python."""
    usual, most = (SECURE_DEVICES, MAX_SECURE_DEVICES) if secure else (DEVICES, MAX_DEVICES)
    devices = usual if devices is None else devices
    if not 1 <= devices <= most:
        raise UserError(
            f"The {'secure ' * secure}demo takes 1 to {most:,} devices. "
            "For more, use `hushbeat simulate`."
        )
    hints = (timezone, date_order, time_column, bpm_column, person_column, recorded)
    real = files.load_readings(readings, *hints) if readings else None
    with stop_on_signal() as stop:
        from hushbeat.demo.session import run_demo

        run_demo(devices, real, out, not no_serve, port, stop, secure)
