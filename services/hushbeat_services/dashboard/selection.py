"""From the page's controls to a span and a view that fit on a chart."""

from dataclasses import dataclass

from hushbeat_core.errors import UserError
from hushbeat_core.times import DAY, format_duration, parse_duration
from hushbeat_privacy.plan import Time
from hushbeat_releases.progress import Progress
from hushbeat_releases.rows import FLEET
from hushbeat_releases.status import newest_window_end
from hushbeat_schemas.locks import Lock
from hushbeat_services.dashboard.parameters import (
    MAX_POINTS,
    MAX_WINDOWS,
    check_length,
    check_names,
    parse_span,
    parse_view,
)

_ROUND_SECONDS = (10, 60, 300, 900, 3600, 3 * 3600, 6 * 3600, DAY)
_ROUND_PERIODS = (1, 7, 30, 120)


@dataclass(frozen=True)
class Selection:
    cohort: str
    asked_view: str
    view: str  # coarser than the one asked for, where that has too many points
    since: int
    until: int


def default_range_seconds(time: Time) -> int:
    """A day, where that makes a chart with neither too many points nor too few."""
    most, least = MAX_POINTS * time.window, 4 * time.window
    if least > DAY:
        return 30 * time.window
    return max(seconds for seconds in _ROUND_SECONDS if seconds <= most)


def select(
    progress: Progress,
    cohort: str,
    view: str,
    length: str | None,
    since: str | None,
    until: str | None,
) -> Selection:
    """`length` counts back from `until`, and that is the newest release unless it is given."""
    lock, time = progress.lock, progress.lock.plan.time
    check_names("cohort", [cohort], [*lock.plan.cohorts, FLEET])
    parsed, (start, end) = parse_view(view, time), parse_span(since, until)
    seconds = MAX_WINDOWS * time.window if length == "all" else default_range_seconds(time)
    if length not in (None, "all") and not (seconds := parse_duration(length or "")):
        raise UserError("The range is empty. Give one such as 6h or 7d.")
    if end is None:
        end = max(newest_window_end(progress) or 0, (start or 0) + time.window)
    if start is None:
        start = max(end - seconds, min(progress.since or 0, end - time.window), 0)
    start, end = start // time.window * time.window, end + -end % time.window
    check_length(end - start, time)
    step = parsed.seconds if parsed.kind == "every" else time.window
    fits = end - start <= MAX_POINTS * step
    return Selection(cohort, view, view if fits else _coarse_view(lock, end - start), start, end)


def _coarse_view(lock: Lock, seconds: int) -> str:
    """The shortest round block that fits. The tree's own nodes are read fastest, so they count."""
    time = lock.plan.time
    blocks = {
        *(block for block in _ROUND_SECONDS if block % time.window == 0),
        *(size * time.window for size in lock.strategy.sizes if time.windows % size == 0),
        *(count * time.period for count in _ROUND_PERIODS if count * time.period <= 366 * DAY),
    }
    plain = -(-seconds // (MAX_POINTS * time.window)) * time.window
    fitting = [block for block in blocks if plain <= block <= 8 * plain]
    return f"every:{format_duration(min(fitting, default=plain))}"
