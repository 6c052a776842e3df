"""The page that `hushbeat plan` prints, from the facts of `assess_plan`."""

import re
from collections.abc import Callable, Iterator
from itertools import accumulate, groupby
from typing import Any

from rich import box
from rich.console import RenderableType
from rich.table import Column, Table
from rich.text import Text

from hushbeat.commands.plan_models import trust_models
from hushbeat_core.times import format_duration

Facts = dict[str, Any]
_GROUPS_A_TABLE = 4
_SIZES_A_GROUPING = 3
_NAMES_LISTED = 6
_QUANTILE = re.compile(r"(^|\.)p\d[\d.]*(_bpm)?$")


def report(facts: Facts) -> Iterator[RenderableType]:
    by_group = facts["version"] > 1
    yield Text(facts["plan"], style="bold")
    yield _fleet(facts)
    yield _heading("Guarantees")
    words = facts["guarantee"]["words"].values()
    yield "\n\n".join(text for text in words if text not in facts["warnings"])
    errors = facts["errors"]
    if by_group:
        yield from _by_group(facts["groups"])
        errors = [error for group in facts["groups"] for error in group["errors"]]
    if not by_group or any(error["view"] != "window" for error in errors):
        yield _heading(f"Errors to expect in {_cohort(facts)} (RMSE, and its main source)")
        yield _by_view(facts["errors"], {"local": "rounding"} if _adds_no_noise(facts) else {})
        to_date = "to-date is at the period's end. "
    else:
        to_date = ""
    yield (
        f"A 95% interval spans about two of these either way. {to_date}"
        "Each revision adds as much release noise again."
    )
    if any(_QUANTILE.search(error["statistic"]) for error in errors):
        yield "A quantile is read from the histogram, so it can be off by up to a bin's width more."
    if not all(error["shown"] for error in errors):
        yield "drowned: too noisy to tell, so most of its rows will be left empty."
    if "trait" in facts["guarantee"]:
        yield "These errors leave out the bias above, which more devices do not reduce."
    if facts["models"]:
        yield (
            f"These errors do not say how well {' or '.join(facts['models'])} will learn. "
            "To see that, rehearse with `hushbeat train`."
        )
    if by_group:
        yield from _drowned(facts["groups"])
        yield from _priors(facts["generic_priors"])
    if facts["leading"]:
        yield from _advice(facts)
    yield _heading(f"Which trust model, for {_cohort(facts)}")
    yield from trust_models(facts, _figure)


def _adds_no_noise(facts: Facts) -> bool:
    """Such a device only rounds, at random."""
    return facts["guarantee"]["local"]["epsilon"] is None


def _heading(text: str) -> Text:
    return Text(f"\n{text}", style="bold")


def _fleet(facts: Facts) -> str:
    cells = facts["groups"][-1]
    if facts["cohorts"] == 1:
        cohorts = "one cohort"
    elif cells["by"]:
        cohorts = f"{facts['cohorts']:,} cells ({' by '.join(cells['by'])})"
    else:
        cohorts = f"{facts['cohorts']} equal cohorts"
    worn = f"{facts['expected_share_worn']:.0%} of them worn, " if facts["version"] == 1 else ""
    window = format_duration(facts["window_seconds"])
    return f"{facts['expected_devices']:,} devices in {cohorts}, {worn}{window} windows."


def _cohort(facts: Facts) -> str:
    """The cohort that `errors` and the advice are about."""
    if not facts["groups"][-1]["by"] or facts["cohorts"] == 1:
        return "one cohort"
    return (
        f"a cell of the mean size, {_figure(facts['expected_devices'] / facts['cohorts'])} devices"
    )


def _by_view(errors: list[Facts], renamed: dict[str, str]) -> Table:
    views = list(dict.fromkeys(error["view"] for error in errors))
    cells: dict[str, dict[str, str]] = {}
    for error in errors:
        source = renamed.get(error["dominant"], error["dominant"])
        cell = f"{_figure(error['rmse'])} {source}" if error["shown"] else "drowned"
        cells.setdefault(error["statistic"], {})[error["view"]] = cell
    table = Table("statistic", *views, box=box.SIMPLE_HEAD, pad_edge=False)
    for statistic, by_view in cells.items():
        table.add_row(statistic, *(by_view.get(view, "") for view in views))
    return table


def _by_group(groups: list[Facts]) -> Iterator[RenderableType]:
    chosen = [one for grouping in _groupings(groups) for one in _some_sizes(grouping)]
    yield _heading("Errors to expect in one window (RMSE)")
    for first in range(0, len(chosen), _GROUPS_A_TABLE):
        yield _side_by_side(chosen[first : first + _GROUPS_A_TABLE])
    if len(chosen) < len(groups) and groups[0]["cells"] > 1:
        yield (
            "These are the largest, middle and smallest sizes, of cells and of roll-ups by one "
            "dimension. --json has all."
        )


def _groupings(groups: list[Facts]) -> list[list[Facts]]:
    """The sizes of the fleet, of the roll-ups by each single dimension, and of the cells."""
    kept = [one for one in groups if one["level"] != "roll-up" or len(one["by"]) == 1]
    groupings = [list(same) for _, same in groupby(kept, lambda one: (one["level"], one["by"]))]
    return groupings if groups[0]["cells"] > 1 else groupings[:1]


def _some_sizes(grouping: list[Facts]) -> list[Facts]:
    if len(grouping) <= _SIZES_A_GROUPING:
        return grouping
    so_far = list(accumulate(len(one["cohorts"]) for one in grouping))
    middle = next(place for place, count in enumerate(so_far) if 2 * count >= so_far[-1])
    return [grouping[place] for place in sorted({0, middle, len(grouping) - 1})]


def _side_by_side(groups: list[Facts]) -> Table:
    columns = [Column(_title(group), justify="right", overflow="fold") for group in groups]
    first = Column("\nstatistic", overflow="fold")
    table = Table(first, *columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    table.add_row("devices in each", *(_figure(group["devices"]) for group in groups), style="dim")
    by_label = [
        {
            f"{error['statistic']}{f' ({unit})' if (unit := error['unit']) else ''}": (
                _figure(error["rmse"]) if error["shown"] else "drowned"
            )
            for error in group["errors"]
            if error["view"] == "window"
        }
        for group in groups
    ]
    for label in dict.fromkeys(label for cells in by_label for label in cells):
        table.add_row(label, *(cells.get(label, "drowned") for cells in by_label))
    return table


def _title(group: Facts) -> str:
    first, *others = group["cohorts"]
    return f"{first or 'whole fleet'}\n{f'and {len(others):,} more' if others else ''}"


def _drowned(groups: list[Facts]) -> Iterator[str]:
    """How many cells and roll-ups each statistic is drowned in, where the tables leave any out."""
    if sum(len(_some_sizes(grouping)) for grouping in _groupings(groups)) == len(groups):
        return
    for level in ("roll-up", "cell"):
        own = [group for group in groups if group["level"] == level]
        hidden: dict[str, int] = {}
        for group in own:
            for error in group["errors"]:
                if error["view"] == "window" and not error["shown"]:
                    name = error["statistic"]
                    hidden[name] = hidden.get(name, 0) + len(group["cohorts"])
        if hidden:
            counts = [f"{name} in {count:,}" for name, count in hidden.items()]
            more = ", ..." if len(counts) > _NAMES_LISTED else ""
            total = sum(len(group["cohorts"]) for group in own)
            groups_named = f"{total:,} {level}{'s' * (total > 1)}"
            yield f"Drowned, of {groups_named}: {', '.join(counts[:_NAMES_LISTED])}{more}."


def _priors(missing: dict[str, list[str]]) -> Iterator[str]:
    if missing:
        yield (
            "\nThese errors rest on generic priors, and can be far off. For better ones, and "
            "better tables, give rough figures from public data or an earlier release:"
        )
    for name, keys in missing.items():
        yield f"  [signals.{name}] {', '.join(keys)}"


def _advice(facts: Facts) -> Iterator[RenderableType]:
    error = facts["leading"]
    unit = f" {error['unit']}" if error["unit"] else ""
    form: Callable[[float], str]
    if facts["version"] == 1 and error["statistic"] == "mean_bpm":
        subject, form = "One window's mean", "{:.2f}".format
    else:
        subject, form = f"In {_cohort(facts)}, {error['statistic']}", _figure
    local = f"local noise {form(error['local'])}, "
    if _adds_no_noise(facts):
        local = f"rounding {form(error['local'])}, " * (error["local"] > error["rmse"] / 100)
    release = "both aggregators' noise" if "secure" in facts["guarantee"] else "release noise"
    parts = f"sampling {form(error['sampling'])}, {local}{release} {form(error['release'])}"
    yield _heading("What would help most")
    yield f"{subject} is off by {_figure(error['rmse'])}{unit} ({parts})."
    for lever in facts["would_help"]:
        yield f"  {_figure(lever['rmse']):>6}{unit} with {lever['change']}"
    if facts["small_fleet"]:
        yield f"\n{facts['small_fleet']}"
    if target := facts["target"]:
        yield _heading(f"For {target['rmse']:g}{unit}, change any one of these")
        for key, setting, spelling in (
            ("expected_devices", "expected_devices", "= {:_}"),
            ("window", "time.window", '= "{}"'),
            ("reports_per_period", "device.reports_per_period", "= {}")
            if _adds_no_noise(facts)
            else ("device_epsilon", "device.epsilon_per_period", "= {:g}"),
            ("release_epsilon", "release.epsilon_per_period", "= {:g}"),
        ):
            found = target[key]
            answer = "cannot reach it alone" if found is None else spelling.format(found)
            yield f"  {setting} {answer}"


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2f}" if value >= 0.1 else f"{value:.2g}"
