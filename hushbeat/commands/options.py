"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

PlanFile = Annotated[Path, typer.Argument(metavar="PLAN", help="The plan's TOML file.")]
_STORE = "A SQLite file or a postgresql:// URL."
StoreArgument = Annotated[str, typer.Argument(metavar="STORE", help=_STORE)]
StoresArgument = Annotated[
    list[str],
    typer.Argument(metavar="STORE...", help=f"{_STORE} Give several to read across their plans."),
]
StoreOption = Annotated[str, typer.Option("--store", metavar="STORE", help=_STORE)]
LogOption = Annotated[
    str, typer.Option("--log", metavar="LOG", help="kafka://host:port[/topic], or a folder.")
]
KafkaConfig = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A file of TLS and SASL settings for Kafka.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
