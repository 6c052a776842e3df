"""`hushbeat plan`."""

import json
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hushbeat.commands.options import AsJson, PlanFile

if TYPE_CHECKING:
    from rich.console import RenderableType

    from hushbeat_privacy.forecast import Error


def plan(
    plan: PlanFile,
    target_bpm: Annotated[
        float | None,
        typer.Option(metavar="X", help="Say what it takes to bring the mean's error down to X."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show the guarantee and the errors to expect, before any data."""
    from rich.console import Console

    from hushbeat.planning import assess

    facts, mean = assess(plan, target_bpm)
    for warning in facts["warnings"]:
        print(f"warning: {warning}", file=sys.stderr)
    if as_json:
        print(json.dumps(facts, indent=2))
        return
    console = Console(markup=False, highlight=False, emoji=False)
    for part in _report(facts, mean):
        console.print(part)


def _report(facts: dict[str, Any], mean: "Error | None") -> Iterator["RenderableType"]:
    from rich.text import Text

    from hushbeat_core.times import format_duration

    def heading(text: str) -> Text:
        return Text(f"\n{text}", style="bold")

    cohorts = f"{facts['cohorts']} equal cohorts" if facts["cohorts"] > 1 else "one cohort"
    yield Text(facts["plan"], style="bold")
    yield (
        f"{facts['expected_devices']:,} devices in {cohorts}, "
        f"{facts['expected_share_worn']:.0%} of them worn, "
        f"{format_duration(facts['window_seconds'])} windows."
    )
    yield heading("Guarantees")
    yield "\n\n".join(facts["guarantee"]["words"].values())
    yield heading("Errors to expect in one cohort (RMSE, and its main source)")
    yield _errors(facts["errors"])
    yield (
        "A 95% interval spans about two of these either way. to-date is at the period's end. "
        "Each revision adds as much release noise again."
    )
    if not all(error["shown"] for error in facts["errors"]):
        yield "drowned: too noisy to tell, so most of its rows will be left empty."
    if mean is not None:
        parts = (
            f"sampling {mean.sampling:.2f}, local noise {mean.local:.2f}, "
            f"release noise {mean.release:.2f}"
        )
        yield heading("What would help most")
        yield f"One window's mean is off by {_figure(mean.rmse)} bpm ({parts})."
        for lever in facts["would_help"]:
            yield f"  {_figure(lever['mean_bpm_rmse']):>6} bpm with {lever['change']}"
    if facts["small_fleet"]:
        yield f"\n{facts['small_fleet']}"
    if target := facts["target"]:
        yield heading(f"For {target['target_bpm']:g} bpm, change any one of these")
        for key, setting, form in (
            ("expected_devices", "expected_devices", "= {:_}"),
            ("window", "time.window", '= "{}"'),
            ("device_epsilon", "device.epsilon_per_period", "= {:g}"),
            ("release_epsilon", "release.epsilon_per_period", "= {:g}"),
        ):
            found = target[key]
            yield f"  {setting} {'cannot reach it alone' if found is None else form.format(found)}"


def _errors(errors: list[dict[str, Any]]) -> "RenderableType":
    from rich import box
    from rich.table import Table

    views = list(dict.fromkeys(error["view"] for error in errors))
    cells: dict[str, dict[str, str]] = {}
    for error in errors:
        cell = f"{_figure(error['rmse'])} {error['dominant']}" if error["shown"] else "drowned"
        cells.setdefault(error["statistic"], {})[error["view"]] = cell
    table = Table("statistic", *views, box=box.SIMPLE_HEAD, pad_edge=False)
    for statistic, by_view in cells.items():
        table.add_row(statistic, *(by_view.get(view, "") for view in views))
    return table


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2f}" if value >= 0.1 else f"{value:.2g}"
