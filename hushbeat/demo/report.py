"""The released day beside the truth, for a terminal."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from hushbeat.demo.city import LATE_SHARE, City
from hushbeat_core.times import DAY, describe_duration, format_time
from hushbeat_privacy.guarantee import guarantee
from hushbeat_releases.rows import FLEET, Query, read_rows

_ROWS = 12
_STRIP = 34
_WIDE_BPM = 5


class _Point(NamedTuple):
    cohort: str
    start: int
    value: float  # NaN where suppressed, like the interval
    low: float
    high: float
    truth: float  # NaN where nobody wore a device


def show_day(city: City, devices: int, console: Console) -> None:
    plan, points = city.store.lock.plan, _points(city)
    console.print(
        f"\nOne day of {devices:,} simulated devices, released every "
        f"{describe_duration(plan.time.window)}",
        style="bold",
    )
    console.print(
        "Each device sent a report in every window, split between two aggregators.\n"
        if plan.secure
        else f"Each device sent one randomized report; {LATE_SHARE:.0%} of them arrived late.\n"
    )
    console.print(_day([point for point in points if point.cohort == FLEET]), "")
    parts = plan.cohorts if len(plan.cohorts) > 1 else ()
    console.print(_errors(points, (FLEET, *parts)), "")
    for remark in _remarks(points, devices):
        console.print(remark + "\n", style="yellow")
    words = guarantee(city.store.lock)["words"]
    for key in filter(words.__contains__, ("local", "aggregator", "release")):
        lead, _, rest = words[key].partition(":")
        console.print(Text.assemble((f"{lead}:", "bold"), rest, "\n"))
    console.print(words["totals"] + "\n")


def _points(city: City) -> list[_Point]:
    query = Query(until=city.start + DAY, statistics=[city.truth.statistic.name])
    points = []
    for row in read_rows(city.store, query).to_pylist():
        start, end = (int(row[key].timestamp()) for key in ("window_start", "window_end"))
        truth = city.truth.mean(row["cohort"], start, end)
        numbers = (row["value"], row["low"], row["high"], truth)
        points.append(
            _Point(row["cohort"], start, *(math.nan if x is None else x for x in numbers))
        )
    return points


def _compared(points: Sequence[_Point]) -> list[_Point]:
    return [point for point in points if not math.isnan(point.value + point.truth)]


def _table(*headers: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for index, header in enumerate(headers):
        table.add_column(header, justify="right" if index else "left", no_wrap=True)
    return table


def _day(fleet: Sequence[_Point]) -> Table:
    worn = [point for point in fleet if not math.isnan(point.truth)] or fleet
    points = worn[:: math.ceil(len(worn) / _ROWS)]
    reach = [x for point in _compared(points) for x in (point.low, point.high, point.truth)]
    least, most = math.floor(min(reach, default=0)), math.floor(max(reach, default=0)) + 1
    table = _table("UTC", "released", "95% interval", "truth")
    legend = "● released  ○ truth".center(_STRIP - len(f"{least}{most}"))
    table.add_column(f"{least}{legend}{most}" if reach else "", no_wrap=True)
    for point in points:
        clock = format_time(point.start)[11:16]
        truth = "none" if math.isnan(point.truth) else f"{point.truth:.1f}"
        if math.isnan(point.value):
            table.add_row(clock, "suppressed", "", truth)
        else:
            interval, strip = f"{point.low:.1f} to {point.high:.1f}", _strip(point, least, most)
            table.add_row(clock, f"{point.value:.1f} bpm", interval, truth, strip)
    return table


def _strip(point: _Point, least: float, most: float) -> Text:
    def place(bpm: float) -> int:
        return min(max(round((bpm - least) / (most - least) * (_STRIP - 1)), 0), _STRIP - 1)

    cells = [(" ", "")] * _STRIP
    for index in range(place(point.low), place(point.high) + 1):
        cells[index] = ("─", "cyan")
    if not math.isnan(point.truth):
        cells[place(point.truth)] = ("○", "")
    cells[place(point.value)] = ("●", "bold cyan")
    return Text.assemble(*cells)


def _errors(points: Sequence[_Point], cohorts: Sequence[str]) -> Table:
    table = _table("mean heart rate", "with a mean", "error (RMSE)", "truth in interval")
    for cohort in cohorts:
        own = [point for point in points if point.cohort == cohort]
        both = _compared(own)
        cells = [cohort or "whole fleet", f"{len(both)} of {len(own)}"]
        if both:
            error = math.sqrt(sum((p.value - p.truth) ** 2 for p in both) / len(both))
            covered = sum(p.low <= p.truth <= p.high for p in both) / len(both)
            cells += [f"{error:.2f} bpm", f"{covered:.0%}"]
        table.add_row(*cells)
    return table


def _remarks(points: Sequence[_Point], devices: int) -> list[str]:
    fleet = [point for point in points if point.cohort == FLEET]
    worn = [point for point in points if not math.isnan(point.truth)]
    remarks = []
    if empty := sum(math.isnan(point.truth) for point in fleet):
        remarks.append(
            f"The readings hold too little for a whole day: nobody wears a device in {empty} of "
            f"{len(fleet)} windows, so those have no mean."
        )
    if 2 * sum(point.high - point.low < 2 * _WIDE_BPM for point in worn) < len(worn):
        remarks.append(
            "The noise drowns much of this. It is sized to hide any one device, whatever the "
            f"fleet, and of {devices:,} devices too few report a reading in each cohort and "
            "window to rise above it. Try more --devices."
        )
    return remarks
