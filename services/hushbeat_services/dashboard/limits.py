"""How much of the store one request may read, worked out before anything is read."""

import numpy as np

from hushbeat_core.errors import UserError
from hushbeat_releases.changes import Method
from hushbeat_releases.groups import Groups
from hushbeat_releases.progress import Progress
from hushbeat_releases.rows import Query, groups_of
from hushbeat_releases.sums import finest_level
from hushbeat_releases.views import View
from hushbeat_schemas.locks import Lock
from hushbeat_services.dashboard.parameters import MAX_FLAG_MEANS, MAX_NUMBERS, MAX_POINTS
from hushbeat_services.dashboard.source import Source

# Two days to search, and the week that they are compared with.
_FEWEST_CYCLES = 9


class ReadTooLargeError(UserError):
    def __init__(self) -> None:
        super().__init__(
            f"That reads over {MAX_NUMBERS:,} stored numbers. Ask for a shorter view or span, "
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
    lock, time = source.lock, source.lock.plan.time
    if progress.since is None:
        return True
    view = View.parse(query.view, time)
    end = min(max(progress.next_span.values()), 2**32 if query.until is None else query.until)
    start = time.period_start(max(progress.since, (query.since or 0) - view.seconds))
    no_rows = max(progress.since + view.seconds, (query.since or 0) + 1) > end
    one_chart = not thinned and end - start <= MAX_POINTS * time.window + 2 * time.period
    if no_rows or one_chart:
        return True
    cohorts = _cells_read(groups_of(lock, query))
    revisions = len(time.delays[: None if query.revision is None else query.revision + 1])
    numbers = 0
    for number, names in enumerate(source.statistic_names):
        span = lock.span_seconds(number)
        wanted = query.statistics is None or set(names).intersection(query.statistics)
        if wanted and view.seconds % span == 0:
            level = finest_level(lock, number, view.seconds if view.kind == "every" else span)
            sizes = lock.strategy_of(number).sizes[level:]
            nodes = sum((end - start) // (size * span) for size in sizes)
            numbers += nodes * revisions * cohorts * lock.questions[number].aggregator.width
    return numbers <= MAX_NUMBERS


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
