"""`hushbeat plan`."""

import json
import sys
from typing import Annotated

import typer

from hushbeat.commands.options import AsJson, PlanFile


def plan(
    plan: PlanFile,
    target_bpm: Annotated[
        float | None, typer.Option(metavar="X", help="A --target for the first mean in bpm.")
    ] = None,
    as_json: AsJson = False,
    target: Annotated[
        float | None,
        typer.Option(metavar="X", help="Say what it takes to bring the error down to X."),
    ] = None,
    statistic: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="What to advise on. By default, the first mean."),
    ] = None,
) -> None:
    """Show the guarantee and the errors to expect, before any data."""
    from rich.console import Console

    from hushbeat.commands.plan_report import report
    from hushbeat.planning import assess_plan

    facts = assess_plan(plan, target_bpm=target_bpm, target=target, statistic=statistic)
    for warning in facts["warnings"]:
        print(f"warning: {warning}", file=sys.stderr)
    if as_json:
        print(json.dumps(facts, indent=2))
        return
    console = Console(markup=False, highlight=False, emoji=False)
    for part in report(facts):
        console.print(part)
