"""`hushbeat keygen`."""

import sys
from pathlib import Path
from typing import Annotated

import typer


def keygen(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A new file for the secret key.")],
) -> None:
    """Make one aggregator's key for secure aggregation, and print its public half."""
    from hushbeat import secure

    print(secure.keygen(file))
    print(
        f"That public key goes in the plan's [secure] table and in the app. {file} is secret: "
        "the other aggregator must never have it.",
        file=sys.stderr,
    )
