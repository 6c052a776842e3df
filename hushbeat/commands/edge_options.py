"""The options that `gateway` and `issuer` share."""

from pathlib import Path
from typing import Annotated

import typer

LIMITS = "Limits"

Port = Annotated[int, typer.Option(min=0, max=65535, metavar="P", help="0 takes a free one.")]
TlsCert = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The certificate chain, as PEM.")
]
TlsKey = Annotated[Path | None, typer.Option(metavar="FILE", help="Its key, as PEM.")]
MaxConnections = Annotated[
    int,
    typer.Option(
        min=1,
        max=1_000_000,
        metavar="N",
        help="Beyond it, the oldest idle one is dropped.",
        rich_help_panel=LIMITS,
    ),
]
RequestSeconds = Annotated[
    int,
    typer.Option(
        min=1,
        max=50,
        metavar="S",
        help="The time to connect and send a whole request.",
        rich_help_panel=LIMITS,
    ),
]
