"""`hushbeat compare`."""

import json
import math
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from hushbeat.commands.options import AsJson, StoresArgument

_SPREADS = {"released": "released", "bound": "a safe bound", "share": "from the share"}


def _time(text: str) -> Any:
    return typer.Option(metavar="TIME", help=text)


def compare(
    stores: StoresArgument,
    cohort: Annotated[
        str,
        typer.Option(metavar="NAME", help="A cohort, or a roll-up such as `north/*`."),
    ] = "",
    against: Annotated[
        str | None, typer.Option(metavar="NAME", help="The group to take away; '' is the fleet.")
    ] = None,
    statistic: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="One mean or share. By default the plan's first mean."),
    ] = None,
    since: Annotated[str | None, _time("Windows that start then or later.")] = None,
    until: Annotated[str | None, _time("Windows that start before then.")] = None,
    baseline_since: Annotated[str | None, _time("Take away a span that starts then.")] = None,
    baseline_until: Annotated[str | None, _time("Take away a span that ends then.")] = None,
    revision: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Use no revision newer than this.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Compare two cohorts, two spans, or two cohorts' changes. Reading costs no privacy.

    The 95% interval counts the noise and the variation between people.
    """
    from hushbeat import comparing
    from hushbeat_core.errors import UserError

    if statistic and len(statistic) > 1:
        raise UserError("A comparison is of one statistic. Run it once for each.")
    report = comparing.compare(
        stores,
        cohort,
        against,
        statistic=statistic[0] if statistic else None,
        since=since,
        until=until,
        baseline_since=baseline_since,
        baseline_until=baseline_until,
        revision=revision,
    )
    print(json.dumps(report, indent=2) if as_json else "\n".join(_lines(report)))


def _lines(report: dict[str, Any]) -> Iterator[str]:
    from hushbeat_core.times import describe_duration

    terms, error = report["terms"], report["standard_error"]
    decimals = min(max(1 - math.floor(math.log10(error)), 0), 4) if error else 4

    def amount(number: float, sign: str = "") -> str:
        return f"{number:{sign},.{decimals}f} {report['unit']}".strip()

    if report["suppressed"]:
        yield f"{report['statistic']}: the noise drowns a group. Try a longer span, or a roll-up."
    else:
        found = report["low"] > 0 or report["high"] < 0
        difference, low, high = (amount(report[key], "+") for key in ("difference", "low", "high"))
        yield f"{report['statistic']}: {difference}, with a 95% interval from {low} to {high}."
        yield "That is more than chance explains." if found else "Chance could explain that."
    yield from report["notes"]
    yield ""
    names = [term["cohort"] or "the whole fleet" for term in terms]
    for name, term in zip(names, terms, strict=True):
        what = "suppressed"
        if term["value"] is not None:
            spread = f"sd {amount(term['sd'])} ({_SPREADS[term['sd_source']]})"
            what = f"{amount(term['value'])}, about {term['people']:,} people, {spread}"
        if term["missing_seconds"]:
            what += f", leaving out gaps of {describe_duration(term['missing_seconds'])}"
        sign, width = "+" if term["sign"] > 0 else "-", max(map(len, names))
        yield f"  {sign} {name:{width}}  {term['since']} to {term['until']}  {what}"
    yield ""
    if not report["suppressed"]:
        yield (
            f"Standard error {amount(error)}: {amount(report['noise_error'])} from noise, and "
            f"{amount(report['people_error'])} from the variation between people."
        )
        if any(term["sd_source"] == "bound" for term in terms):
            yield (
                "With no clear `sd` released, people are taken to differ as much as the range "
                "allows. A plan that lists `sd` gives a narrower interval."
            )
    if report["clock"] == "local":
        yield "Times are on the wearers' own clocks."
    if not report["final"]:
        yield f"This is revision {report['revision']}. Late reports may still change it."
