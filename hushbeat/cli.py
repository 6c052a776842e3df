"""The `hushbeat` command."""

import io
import os
import sys
from typing import Annotated

import typer

from hushbeat.commands import (
    audit,
    broker,
    compare,
    dashboard,
    demo,
    export,
    flags,
    gateway,
    header,
    helper,
    init,
    issuer,
    keygen,
    plan,
    publish,
    readings,
    rejected,
    run,
    simulate,
    status,
    synthesize,
    train,
)
from hushbeat.commands.terminal import show_notices
from hushbeat_core.errors import UserError

COMMANDS = (
    demo.demo,
    plan.plan,
    init.init,
    header.header,
    simulate.simulate,
    run.run,
    keygen.keygen,
    helper.helper,
    gateway.gateway,
    issuer.issuer,
    export.export,
    compare.compare,
    publish.publish,
    flags.flags,
    status.status,
    dashboard.dashboard,
    readings.readings,
    audit.audit,
    synthesize.synthesize,
    train.train,
    rejected.rejected,
    broker.broker,
)

app = typer.Typer(
    help="Live statistics for a fleet of wearables, while nobody holds a raw reading.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode="markdown",  # Rich's own markup would take [/topic] for a tag
    pretty_exceptions_enable=False,  # they can print local variables, and so reports
)
for _command in COMMANDS:
    app.command(cls=gateway.RoutesCommand if _command is gateway.gateway else None)(_command)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"hushbeat {version('hushbeat')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Declares the options that come before a command."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every terminal's encoding has an ε
    show_notices()
    try:
        app()
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        place = error.filename or "a file or the output"
        print(f"error: Cannot use {place}: {error.strerror or error}. Check it.", file=sys.stderr)
        sys.exit(2)
