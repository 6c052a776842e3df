"""From the page's controls to a span and a view that fit on a chart."""

from dataclasses import dataclass, replace

from hushbeat_core.errors import UserError
from hushbeat_core.times import DAY, format_duration, parse_duration
from hushbeat_privacy.clock import Time
from hushbeat_releases.progress import Progress
from hushbeat_releases.rows import Query
from hushbeat_releases.status import newest_window_end
from hushbeat_schemas.locks import Lock
from hushbeat_services.dashboard.comparison import Comparison, compare, usual_name
from hushbeat_services.dashboard.limits import within_limit
from hushbeat_services.dashboard.parameters import (
    MAX_POINTS,
    MAX_WINDOWS,
    check_length,
    parse_span,
    parse_view,
)
from hushbeat_services.dashboard.source import Source

_ROUND_SECONDS = (10, 60, 300, 900, 3600, 3 * 3600, 6 * 3600, DAY)
_ROUND_PERIODS = (1, 7, 30, 120)


@dataclass(frozen=True)
class Selection:
    cohort: str
    asked_view: str
    view: str  # longer blocks, where the one asked for has too many points and is not thinned
    since: int
    until: int
    rows_until: int  # past `until`, where that falls inside a block
    comparison: Comparison
    stride: int = 1  # as in `Query`


def step_seconds(lock: Lock) -> int:
    """How often anything is released: each window, unless every question covers a period."""
    return lock.span_seconds(lock.leading_question)


def default_range_seconds(lock: Lock) -> int:
    """A day, where that makes a chart with neither too many points nor too few."""
    span = step_seconds(lock)
    if 4 * span > DAY:
        return 30 * span
    return max(seconds for seconds in _ROUND_SECONDS if seconds <= MAX_POINTS * span)


def select(
    source: Source,
    progress: Progress,
    cohort: str,
    view: str,
    length: str | None,
    since: str | None,
    until: str | None,
    by: str = "",
) -> Selection:
    """`length` counts back from `until`, and that is the newest release unless it is given."""
    lock, time = progress.lock, source.time
    comparison = compare(lock.plan.cells, cohort, by)
    cohort, span = usual_name(lock.plan.cells, cohort), step_seconds(lock)
    parsed, (start, end) = parse_view(view, time), parse_span(since, until)
    if span > time.window and (parsed.seconds % span or not parsed.seconds):
        view, parsed = "window", parse_view("window", time)  # no question can be pooled that way
    seconds = MAX_WINDOWS * time.window if length == "all" else default_range_seconds(lock)
    if length not in (None, "all") and not (seconds := parse_duration(length or "")):
        raise UserError("The range is empty. Give one such as 6h or 7d.")
    newest, step = newest_window_end(progress) or 0, parsed.step(span)
    if end is None:
        end = max(newest, (start or 0) + span)
    if start is None:
        start = max(end - seconds, min(source.since or 0, end - span), 0)
        last_whole = time.floor(newest, step) - step
        if start >= last_whole + step and end <= newest and last_whole >= (source.since or 0):
            start = last_whole  # the range alone lies within a block that has not ended
    check_length(end - start, time)
    start, end = time.floor(start, span), time.ceil(end, span)
    chosen = Selection(cohort, view, view, start, end, end, comparison)
    steps = (step_seconds(era.lock) for era in source.eras if era.since < end and start < era.until)
    if end - start <= MAX_POINTS * parsed.step(min(steps, default=span)):
        return to_block_end(time, chosen, step)
    block = _coarse_seconds(lock, end - start)
    if parsed.kind in ("trailing", "to-date"):
        reads = (
            Query(view, start, end, statistics=names)
            for number, names in enumerate(source.statistic_names)
            if lock.span_seconds(number) == span
        )
        if all(within_limit(source, progress, query, thinned=True) for query in reads):
            return replace(chosen, stride=block)
    # Blocks are never shorter than the view that they stand in for, which would be noisier.
    block = max(block, parsed.seconds)
    return to_block_end(time, replace(chosen, view=f"every:{format_duration(block)}"), block)


def to_block_end(time: Time, chosen: Selection, step: int) -> Selection:
    """Take in the block that the span ends in, if the chart has room for it."""
    whole = time.ceil(chosen.until, step)
    fits = whole - time.floor(chosen.since, step) <= MAX_POINTS * step
    return replace(chosen, rows_until=whole) if fits else chosen


def _coarse_seconds(lock: Lock, seconds: int) -> int:
    """The shortest round block that fits. The tree's own nodes are read fastest, so they count."""
    time, span = lock.plan.time, step_seconds(lock)
    blocks = {
        *_ROUND_SECONDS,
        *(size * time.window for size in lock.strategy.sizes if time.windows % size == 0),
        *(count * time.period for count in _ROUND_PERIODS if count * time.period <= 366 * DAY),
    }
    plain = -(-seconds // (MAX_POINTS * span)) * span
    fitting = [block for block in blocks if plain <= block <= 8 * plain and block % span == 0]
    return min(fitting, default=plain)
