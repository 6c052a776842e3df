"""`hushbeat keygen`."""

import sys
from pathlib import Path
from typing import Annotated

import typer


def keygen(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A new file for the secret key.")],
    gateway: Annotated[
        bool, typer.Option("--gateway", help="Make a gateway's key, not an aggregator's.")
    ] = False,
) -> None:
    """Make a key for secure aggregation or for a gateway, and print its public half."""
    from hushbeat_schemas.key_files import create_gateway_key, create_key

    if gateway:
        print(create_gateway_key(file).public)
        advice = f"goes in the app. {file} is secret: whoever relays must never have it."
    else:
        print(create_key(file).public)
        advice = (
            f"goes in the plan's [secure] table and in the app. {file} is secret: "
            "the other aggregator must never have it."
        )
    print(f"That public key {advice}", file=sys.stderr)
