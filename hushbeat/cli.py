"""The `hushbeat` command."""

import importlib
import importlib.util
import os
import sys

import typer

from hushbeat.commands.terminal import show_notices
from hushbeat_privacy.errors import UserError

COMMANDS = (
    "demo",
    "plan",
    "init",
    "simulate",
    "run",
    "export",
    "status",
    "dashboard",
    "readings",
    "audit",
    "synthesize",
    "rejected",
    "broker",
)

app = typer.Typer(
    help="Live heart-rate statistics for a fleet of wearables, while nobody holds a raw reading.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they can print local variables, and so reports
)
for _name in COMMANDS:
    if importlib.util.find_spec(f"hushbeat.commands.{_name}"):
        app.command(_name)(getattr(importlib.import_module(f"hushbeat.commands.{_name}"), _name))


def main() -> None:
    show_notices()
    try:
        app()
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
