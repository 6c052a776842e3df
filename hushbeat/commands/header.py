"""`hushbeat header`."""

from pathlib import Path
from typing import Annotated

import typer


def header(
    lock: Annotated[
        Path, typer.Argument(metavar="LOCK", help="A lock file, or the plan beside it.")
    ],
    name: Annotated[
        str, typer.Option(metavar="NAME", help="The plan's identifier in C is NAME_plan.")
    ] = "hushbeat",
) -> None:
    """Print a lock as a header for the C library, which firmware builds in."""
    from hushbeat.firmware import header as writing
    from hushbeat_schemas.files import load_lock

    print(writing.header(load_lock(lock), name), end="")
