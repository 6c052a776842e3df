"""`hushbeat plan`."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from hushbeat.commands.options import AsJson, PlanFile
from hushbeat_core.errors import UserError

# With one of these the user asks for a new plan, so a statement is about that one.
_FOR_A_NEW_PLAN = ("lifetime_epsilon", "lifetime_release_epsilon", "trust")


def _study_option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="Designing a study")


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
    statement: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Write a page for an ethics board. It describes PLAN as written, or with a "
            "lifetime budget or --trust, the design that is printed.",
        ),
    ] = None,
    duration: Annotated[
        str | None,
        _study_option("LENGTH", "Rank designs for a study this long, and print the best plan."),
    ] = None,
    lifetime_epsilon: Annotated[
        float | None, _study_option("E", "The whole study's ε against an operator.")
    ] = None,
    lifetime_release_epsilon: Annotated[
        float | None, _study_option("E", "The whole study's ε against readers.")
    ] = None,
    every: Annotated[
        str | None, _study_option("LENGTH", "How often you need a value. By default about 30d.")
    ] = None,
    enrolment: Annotated[
        str | None, _study_option("LENGTH", "People join during this first part of the study.")
    ] = None,
    trust: Annotated[
        str | None, _study_option("MODEL", "Print the best local, or the best secure, design.")
    ] = None,
    cohort: Annotated[str | None, _study_option("NAME", "One arm.")] = None,
    against: Annotated[str | None, _study_option("NAME", "The other arm.")] = None,
    difference: Annotated[
        float | None, _study_option("X", "Say how many people it takes to detect X.")
    ] = None,
    power: Annotated[
        float | None, _study_option("P", "The chance of detecting it. By default 0.8.")
    ] = None,
) -> None:
    """Show the guarantee and the errors to expect, or design a study, before any data."""
    options: dict[str, Any] = {
        "lifetime_epsilon": lifetime_epsilon,
        "lifetime_release_epsilon": lifetime_release_epsilon,
        "every": every,
        "enrolment": enrolment,
        "trust": trust,
        "cohort": cohort,
        "against": against,
        "difference": difference,
        "power": power,
    }
    given = {name: value for name, value in options.items() if value is not None}
    if duration is None and given:
        option = next(iter(given)).replace("_", "-")
        raise UserError(f"--{option} is for designing a study. Add its length, as --duration 180d.")
    if duration is not None and (target, target_bpm) != (None, None):
        raise UserError("--target is for a plan as it is. With --duration, use --difference.")
    if duration is None:
        from hushbeat.planning import assess_plan

        facts = assess_plan(plan, target_bpm=target_bpm, target=target, statistic=statistic)
    else:
        from hushbeat.study.designing import design_study

        facts = design_study(plan, duration, statistic=statistic, **given)
    for warning in facts["warnings"]:
        print(f"warning: {warning}", file=sys.stderr)
    if statement is not None:
        from hushbeat.statement.writing import write_statement

        is_new = any(name in given for name in _FOR_A_NEW_PLAN)
        subject = write_statement(facts if is_new else plan, statement, duration=duration)
        other = ", not the design that is printed" if duration and not is_new else ""
        print(f"{statement} describes {subject}{other}.", file=sys.stderr)
    if as_json:
        print(json.dumps(facts, indent=2))
    elif duration is None:
        _print_assessment(facts)
    else:
        _print_designs(facts)


def _print_assessment(facts: dict[str, Any]) -> None:
    from rich.console import Console

    from hushbeat.commands.plan_report import report

    console = Console(markup=False, highlight=False, emoji=False)
    for part in report(facts):
        console.print(part)


def _print_designs(facts: dict[str, Any]) -> None:
    """In UTF-8 whatever the terminal's encoding, since it is a plan file."""
    from hushbeat.files import output
    from hushbeat.study.report import report

    with output(None) as file:
        file.write(report(facts).encode())
