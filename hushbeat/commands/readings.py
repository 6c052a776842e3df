"""`hushbeat readings`: what a file holds."""

import json
from pathlib import Path
from typing import Annotated

import typer

from hushbeat.commands import reading_options as reading


def readings(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="Exports, tables, folders or archives."),
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    timezone: reading.Timezone = None,
    date_order: reading.DateOrder = None,
    time_column: reading.TimeColumn = None,
    bpm_column: reading.BpmColumn = None,
    person_column: reading.PersonColumn = None,
    recorded: reading.Recorded = None,
) -> None:
    """Say what heart rates and daily signals a wearable's export or a table holds."""
    found = reading.load_readings(
        files, timezone, date_order, time_column, bpm_column, person_column, recorded
    )
    summary = found.summary()
    if as_json:
        print(json.dumps({**summary, "skipped": dict(found.skipped)}, indent=2))
        return
    signals = summary.pop("signals", {})
    for name, value in {**summary, "skipped": sum(found.skipped.values())}.items():
        print(f"{name:<10}{value}")
    if signals:
        width = max(map(len, ["signal", *signals]))
        print(f"\n{'signal':<{width}}{'persons':>9}{'values':>11}{'mean':>11}{'sd':>11}")
        for name, own in signals.items():
            print(f"{name:<{width}}" + "{persons:>9}{values:>11}{mean:>11}{sd:>11}".format(**own))
