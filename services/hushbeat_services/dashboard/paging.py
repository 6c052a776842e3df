"""The rows of an export, a page at a time."""

import math
import re
from collections import Counter
from dataclasses import replace
from datetime import datetime

from pydantic import BaseModel, Field

from hushbeat_core.errors import UserError
from hushbeat_releases.rows import Query, chain_groups, read_rows, weights_of
from hushbeat_releases.views import SMOOTHED, SMOOTHED_NOTE, views_of
from hushbeat_services.dashboard.eras import Era
from hushbeat_services.dashboard.limits import ReadTooLargeError, within_limit
from hushbeat_services.dashboard.parameters import MAX_WINDOWS, windows_of
from hushbeat_services.dashboard.source import Source


class Row(BaseModel):
    cohort: str = Field(description="Empty for the whole fleet.")
    window_start: datetime
    window_end: datetime
    statistic: str
    value: float | None = Field(description="Null where the noise would drown it.")
    low: float | None = Field(description="The 95% interval's lower end.")
    high: float | None
    revision: int
    final: bool = Field(description="False while late reports may still revise it.")


class Page(BaseModel):
    rows: list[Row]
    next: str | None = Field(description="Send it as `cursor`, with all else the same, until null.")
    note: str | None = Field(
        default=None,
        description="Only smoothed rows have one, which says that they are estimates.",
        exclude_if=lambda note: note is None,
    )


def parse_cursor(cursor: str | None) -> tuple[int, int]:
    """Where a stretch of time starts, and how many of its rows were already sent."""
    if not (match := re.fullmatch(r"([0-9]{1,10})-([0-9]{1,9})", cursor or "0-0")):
        raise UserError("That is not a cursor. Send the `next` of the page before, unchanged.")
    return int(match[1]), int(match[2])


def read_page(source: Source, query: Query, limit: int, cursor: tuple[int, int]) -> Page:
    progress, note = source.progress(), SMOOTHED_NOTE if query.view == SMOOTHED else None
    if progress.since is None:
        return Page(rows=[], next=None, note=note)
    start, sent = max(cursor[0], query.since or 0, source.since or 0), cursor[1]
    end = min(max(progress.next_span.values()), 2**32 if query.until is None else query.until)
    if start >= end:
        return Page(rows=[], next=None, note=note)
    era = source.era_at(start)
    edge = min(end, era.later.since) if era.later else end
    steps, step = _stretch(source, era, query, limit) or (1, edge - start)
    while not within_limit(
        source, progress, replace(query, since=start, until=min(edge, start + steps * step))
    ):
        if steps == 1:
            raise ReadTooLargeError(query.view)
        steps //= 2
    stop = min(edge, start + steps * step)
    table = read_rows(source.chain, replace(query, since=start, until=stop))
    following = f"{stop}-0" if stop < end else None
    if len(table) > sent + limit:
        following = f"{start}-{sent + limit}"
    rows = table.slice(sent, limit).to_pylist()
    return Page.model_validate({"rows": rows, "next": following, "note": note})


def _stretch(source: Source, era: Era, query: Query, limit: int) -> tuple[int, int] | None:
    """About how many steps of time fill one page, and the seconds of a step. None for no rows."""
    lock, index = era.lock, source.eras.index(era)
    view = views_of(source.chain, windows_of(query.view))[index]
    groups = chain_groups(source.chain, query.cohorts, query.by, query.fleet_name)[index]
    if view is None or not groups:
        return None
    rows: Counter[int] = Counter()
    for number, names in enumerate(era.statistic_names):
        step = view.seconds if view.kind == "every" else lock.span_seconds(number)
        for name in names:
            if query.statistics is None or name in query.statistics:
                rows[step] += len(groups)
        if weights := weights_of(lock.questions[number], query, groups):
            rows[step] += len(weights)
    if not rows:
        return None
    step = min(rows)
    steps = math.floor(limit / sum(count * step / seconds for seconds, count in rows.items()))
    return max(1, min(steps, MAX_WINDOWS * lock.plan.time.window // step)), step
