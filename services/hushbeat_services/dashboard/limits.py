"""How much of the store one request may read, worked out before anything is read."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hushbeat_core.errors import UserError
from hushbeat_releases.changes import Method
from hushbeat_releases.groups import Groups, has_group
from hushbeat_releases.progress import Progress
from hushbeat_releases.ratio_noise import means_and_shares
from hushbeat_releases.rows import FLEET, Query, weights_of
from hushbeat_releases.smoothing.timescales import Timescales
from hushbeat_releases.sums import finest_level
from hushbeat_releases.views import SMOOTHED, View, views_of
from hushbeat_schemas.locks import Lock
from hushbeat_services.dashboard.eras import Era
from hushbeat_services.dashboard.parameters import (
    MAX_FLAG_MEANS,
    MAX_NUMBERS,
    MAX_POINTS,
    MAX_SMOOTHED_VALUES,
)
from hushbeat_services.dashboard.source import Source

# Two days to search, and the week that they are compared with.
_FEWEST_CYCLES = 9


class ReadTooLargeError(UserError):
    def __init__(self, view: str = "window") -> None:
        super().__init__(
            f"That smooths over {MAX_SMOOTHED_VALUES:,} values, or reads over {MAX_NUMBERS:,} "
            "stored numbers. Choose fewer with `cohort` and `statistic`, or use `hushbeat export`."
            if view == SMOOTHED
            else f"That reads over {MAX_NUMBERS:,} stored numbers. Ask for a shorter view or span, "
            "for `every:` in place of `trailing:`, or for single cohorts without the fleet. "
            "`hushbeat export` has no limit."
        )


def within_limit(
    source: Source, progress: Progress, query: Query, *, thinned: bool = False
) -> bool:
    """Whether the nodes under the query's rows hold few enough numbers.

    One chart of single windows always passes, so that the largest plan still has its page. A
    `thinned` view reads more than a chart's worth, and is always counted.
    """
    if query.view == SMOOTHED:
        fits = list(_fits(source, progress, query))
        numbers = sum(numbers for _, numbers in fits)
        return sum(values for values, _ in fits) <= MAX_SMOOTHED_VALUES and numbers <= MAX_NUMBERS
    stores, views = [*source.earlier_progress(), progress], views_of(source.chain, query.view)
    numbers, newest = 0, max(progress.next_span.values(), default=0)
    end = min(newest, 2**32 if query.until is None else query.until)
    for era, now, view in zip(source.eras, stores, views, strict=True):
        if view is None or now.since is None:
            continue
        time, stop = era.time, min(end, max(now.next_span.values()))
        start = time.period_start(max(now.since, (query.since or 0) - view.seconds))
        no_rows = max((source.since or 0) + view.seconds, (query.since or 0) + 1) > end
        one_chart = not thinned and stop - start <= MAX_POINTS * time.window + 2 * time.period
        if not (no_rows or one_chart or stop <= start):
            numbers += _numbers(era, query, view, stop - start)
    return numbers <= MAX_NUMBERS


def smoothed_values(source: Source, progress: Progress, query: Query) -> int:
    """Groups times statistics times the windows that are fitted for a smoothed query."""
    return sum(values for values, _ in _fits(source, progress, query))


def _fits(source: Source, progress: Progress, query: Query) -> Iterator[tuple[int, int]]:
    """For each plan and question, the values that are fitted and the stored numbers under them.

    However few rows are asked for, each stretch that they touch is fitted whole, and it may reach
    back into earlier plans.
    """
    stores = [*source.earlier_progress(), progress]
    for index, (era, now) in enumerate(zip(source.eras, stores, strict=True)):
        groups, wanted = _groups(era, query), _wanted(era, query)
        for number, question in enumerate(era.lock.questions):
            names = [one.name for one in means_and_shares(question)]
            names = [name for name in names if query.statistics is None or name in wanted]
            newest, begun = now.next_span.get((number, 0), 0), now.since or 0
            since = max(begun, query.since or 0)
            until = min(newest, 2**32 if query.until is None else query.until)
            if since >= until or not names or not groups:
                continue
            scales = Timescales(era.lock.span_seconds(number))
            own = replace(query, cohorts=groups.names, statistics=names, by=())
            for stretch in range(since - (since - begun) % scales.stretch, until, scales.stretch):
                start, stop = scales.fitted(stretch, newest)
                start, numbers = max(start, source.since or 0), 0
                for read in source.eras[: index + 1]:
                    seconds = min(stop, read.until) - max(start, read.since)
                    numbers += _numbers(read, own, View("window"), seconds) if seconds > 0 else 0
                yield (stop - start) // scales.span * len(names) * len(groups), numbers


def _groups(era: Era, query: Query) -> Groups:
    """The query may use the page's names or the era's own, so both count."""
    cells, cohorts = era.lock.plan.cells, [FLEET] if query.by else None
    if query.cohorts is not None:
        asked = [FLEET if name == query.fleet_name else name for name in query.cohorts]
        cohorts = [one for one in (*asked, *era.groups(asked).values()) if has_group(cells, one)]
    return Groups.chosen(cells, cohorts, [x.name for x in cells.dimensions if x.name in query.by])


def _wanted(era: Era, query: Query) -> set[str | None]:
    return {own for name in query.statistics or () for own in (name, era.names.get(name))}


def _numbers(era: Era, query: Query, view: View, seconds: int) -> int:
    lock, groups, wanted = era.lock, _groups(era, query), _wanted(era, query)
    revisions = len(era.time.delays[: None if query.revision is None else query.revision + 1])
    numbers = 0
    for number, names in enumerate(era.statistic_names):
        span, read = lock.span_seconds(number), 0
        if query.statistics is None or wanted.intersection(names):
            read += _cells_read(groups)
        if weights_of(lock.questions[number], query, groups):
            read += len(lock.plan.cohorts)
        if read and view.seconds % span == 0:
            level = finest_level(lock, number, view.seconds if view.kind == "every" else span)
            sizes = lock.strategy_of(number).sizes[level:]
            nodes = sum(seconds // (size * span) for size in sizes)
            numbers += nodes * revisions * read * lock.questions[number].aggregator.width
    return numbers


def searchable_blocks(
    lock: Lock, question: int, method: Method, groups: Groups, statistics: int
) -> int:
    """How many blocks of these groups' first releases one search for changes may read."""
    span, block = lock.span_seconds(question), method.block_seconds
    sizes = lock.strategy_of(question).sizes[finest_level(lock, question, block) :]
    nodes = sum(block / (size * span) for size in sizes)
    numbers = nodes * _cells_read(groups) * lock.questions[question].aggregator.width
    most = min(int(MAX_NUMBERS / numbers), MAX_FLAG_MEANS // (len(groups) * statistics))
    return max(_FEWEST_CYCLES * method.cycle_seconds // block, most)


def _cells_read(groups: Groups) -> int:
    return len(np.unique(groups.places))
