"""The options of every command that reads wearables' files, and the loading itself."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from hushbeat_device_sim.importers import Readings

_PANEL = "Reading files"

ReadingFiles = Annotated[
    list[Path] | None,
    typer.Option(
        "--readings",
        metavar="FILE",
        help="A wearable's export, a table of heart rates or of days, a folder or an archive. "
        "May be repeated.",
        rich_help_panel=_PANEL,
    ),
]
Timezone = Annotated[
    str | None,
    typer.Option(
        "--timezone",
        metavar="ZONE",
        help="Where times without a zone were recorded, such as Europe/Berlin or +05:30.",
        rich_help_panel=_PANEL,
    ),
]
DateOrder = Annotated[
    str | None,
    typer.Option(
        "--date-order",
        metavar="dmy|mdy|ymd",
        help="How to read a date such as 01/02/24, where the file does not settle it.",
        rich_help_panel=_PANEL,
    ),
]
TimeColumn = Annotated[
    str | None,
    typer.Option(
        "--time-column",
        metavar="NAME",
        help="A table's column of times, by its header or its number from 1.",
        rich_help_panel=_PANEL,
    ),
]
BpmColumn = Annotated[
    str | None,
    typer.Option(
        "--bpm-column",
        metavar="NAME",
        help="A table's column of heart rates.",
        rich_help_panel=_PANEL,
    ),
]
PersonColumn = Annotated[
    str | None,
    typer.Option(
        "--person-column",
        metavar="NAME",
        help="A table's column that tells people apart, or 'none' for one person.",
        rich_help_panel=_PANEL,
    ),
]
Recorded = Annotated[
    str | None,
    typer.Option(
        "--recorded",
        metavar="TIME",
        help="When the recording began, for a table with clock or elapsed times and no dates.",
        rich_help_panel=_PANEL,
    ),
]


def load_readings(
    paths: Sequence[Path],
    timezone: str | None = None,
    date_order: str | None = None,
    time_column: str | None = None,
    bpm_column: str | None = None,
    person_column: str | None = None,
    recorded: str | None = None,
) -> "Readings":
    """Read the files, and say on standard error what was skipped or assumed."""
    from hushbeat_device_sim.importers import ReadOptions, read_readings

    options = ReadOptions(timezone, date_order, time_column, bpm_column, person_column, recorded)
    readings = read_readings(paths, options)
    for note in readings.notes():
        print(f"note: {note}", file=sys.stderr)
    return readings
