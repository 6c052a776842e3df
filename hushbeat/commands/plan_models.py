"""The part of `hushbeat plan`'s page that sets the two trust models side by side."""

from collections.abc import Callable, Iterator
from typing import Any

from rich import box
from rich.console import RenderableType
from rich.filesize import decimal
from rich.table import Column, Table

from hushbeat_core.times import describe_duration
from hushbeat_privacy.guarantee_words import format_epsilon

Facts = dict[str, Any]
_STATISTICS_LISTED = 6
_NAMES = {"local": "the local model", "secure": "secure aggregation"}


def trust_models(facts: Facts, figure: Callable[[float], str]) -> Iterator[RenderableType]:
    models = facts["trust_models"]
    if models["local"] and models["secure"]:
        yield _table(models, describe_duration(facts["guarantee"]["period_seconds"]), figure)
    verb = "Keep" if models["recommended"] == models["current"] else "Pick"
    yield f"{verb} {_NAMES[models['recommended']]}. {models['reason']}"
    if (models["current"], models["recommended"]) == ("local", "secure"):
        yield (
            "To do so, in a plan of version 2, add [secure] with both keys, and leave only "
            f"reports_per_period = {models['secure']['reports_per_period']} in [device]. Its "
            "cryptography has had no outside review."
        )


def _table(models: Facts, period: str, figure: Callable[[float], str]) -> Table:
    heads = (f"{name}{' (this plan)' * (name == models['current'])}" for name in _NAMES)
    table = Table(
        Column(overflow="fold"),
        *(Column(head, justify="right") for head in heads),
        box=box.SIMPLE_HEAD,
        pad_edge=False,
    )
    options = [models[name] for name in _NAMES]

    def row(label: str, cell: Callable[[Facts], str]) -> None:
        table.add_row(label, *map(cell, options))

    by_name = [{error["statistic"]: error for error in one["errors"]} for one in options]
    names = dict.fromkeys([models["statistic"], *by_name[0], *by_name[1]])
    compared = [name for name in names if name.rpartition(".")[2] != "reports"]
    for name in compared[:_STATISTICS_LISTED]:
        errors = [own.get(name) for own in by_name]
        cells = (
            f"{figure(one['rmse'])} {one['unit']}".rstrip() if one and one["shown"] else "drowned"
            for one in errors
        )
        table.add_row(f"RMSE of {name}", *cells)
    row(f"reports per device per {period}", lambda one: f"{one['reports_per_period']:,}")
    row(f"ε per device per {period}, one operator", _against_one)
    row("  and in 365 days", lambda one: _against_one(one["in_a_year"]))
    table.add_row("  and if two collude", "", _against_both(models["secure"]))
    row("a device sends, a day", lambda one: decimal(round(one["device_bytes_per_day"])))
    row("the report log grows, a day", lambda one: decimal(round(one["log_bytes_per_day"])))
    row("aggregators' CPU for reports, a day", lambda one: _cpu(one["cpu_seconds_per_day"]))
    return table


def _against_one(losses: Facts) -> str:
    return format_epsilon(losses.get("aggregator_epsilon") or losses["local_epsilon"])


def _against_both(secure: Facts) -> str:
    return "no bound" if secure["local_epsilon"] is None else f"{secure['local_epsilon']:g}"


def _cpu(seconds: float) -> str:
    if seconds < 1:
        return "under 1 s"
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.0f} h"
