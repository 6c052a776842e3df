"""`hushbeat flags`."""

import json
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from hushbeat.commands.options import AsJson, StoresArgument
from hushbeat.commands.selection_options import By, Cohorts, Statistics


def flags(
    stores: StoresArgument,
    statistic: Statistics = None,
    cohort: Cohorts = None,
    by: By = None,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="Changes that last beyond then.")
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="TIME", help="Changes that start before then.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the changes that exceed the noise, newest first. Reading costs no privacy."""
    from hushbeat.flagging import read_flags

    report = read_flags(stores, statistic=statistic, cohort=cohort, by=by, since=since, until=until)
    print(json.dumps(report, indent=2) if as_json else "\n".join(_lines(report)))
    if report.get("notes") and not as_json:
        print("", *report["notes"], sep="\n")


def _lines(report: dict[str, Any]) -> Iterator[str]:
    from hushbeat_core.times import describe_duration

    units = {one["statistic"]: one["unit"] for one in report["tested"]}
    for flag in report["flags"]:
        way = "rose" if flag["change"] > 0 else "fell"
        yield (
            f"{flag['start']} to {flag['end']}  {_group(flag['cohort'])}: {flag['statistic']} "
            f"{way} by {_amount(abs(flag['change']), units[flag['statistic']])}"
        )
    if not report["flags"]:
        yield "No flags."
    elif report["clock"] == "local":
        yield "Times are on the wearers' own clocks."
    if not units:
        yield "The plan has no statistic that can be flagged. See `flags.least_change`."
        return
    yield f"\nTested in {report['groups']:,} group{'s' * (report['groups'] != 1)}:"
    for one in report["tested"]:
        yield f"  {one['statistic']}: {_account(one)}"
    cycles = sorted({one["cycle_seconds"] for one in report["tested"]})
    yield (
        f"The chance of any false flag among all these is at most "
        f"{report['false_alarm_chance']:.0%} per {describe_duration(cycles[0])}."
    )


def _account(tested: dict[str, Any]) -> str:
    from hushbeat_core.times import format_duration

    if not tested["compared"]:
        cycle = format_duration(tested["cycle_seconds"])
        return f"nothing to compare. That needs two values {cycle} apart, neither suppressed."
    least, seen = (
        _amount(tested[key], tested["unit"]) for key in ("least_change", "detectable_change")
    )
    return (
        f"{tested['compared']:,} compared, for changes over {least}. The smallest that is "
        f"seen 99 times in 100 is {seen}, in {_group(tested['clearest_cohort'])}."
    )


def _group(name: str) -> str:
    return name or "the whole fleet"


def _amount(size: float, unit: str) -> str:
    """A number with its unit. Shares and counts have none."""
    return f"{float(f'{size:.3g}'):,.12g} {unit}".strip()
