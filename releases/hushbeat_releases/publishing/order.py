"""The order in which a store's spans are published: by deadline, however the job cut its work.

The job commits a backlog series by series, in pieces whose size depends on exact counts. A target
that took whatever was there would record those pieces in its row order, transaction ids or record
batches. So each deadline is one step, and waits until every series has passed it.
"""

from collections.abc import Iterator
from typing import NamedTuple

from hushbeat_privacy.deadlines import SeriesKey, release_series
from hushbeat_releases.progress import Gap, Progress
from hushbeat_releases.publishing.place import StorePlace, gap_at

_NEVER = 2**62


class Move(NamedTuple):
    """One series goes on from `start` to `stop`: by one span, or to the end of a gap."""

    series: SeriesKey
    start: int
    stop: int
    shows: int | None  # the revision at which the span's rows are written, if they are
    final: bool
    gap: Gap | None = None


def moves_due(now: Progress, seen: StorePlace) -> Iterator[tuple[int, list[Move]]]:
    """Each step that can be taken, with the latest deadline that is published after it."""
    series, last = release_series(now.lock), len(now.lock.plan.time.revisions)
    position, clock, open_deadline = seen.next_span, seen.clock, _first_open_deadline(now)

    def release(key: SeriesKey) -> Move:
        (question, revision), start = key, position[key]
        following = question, revision + 1
        final = revision == last or bool(
            position[following] > start and gap_at(now, following, start)
        )
        return Move(key, start, start + series[key].span_seconds, revision, final)

    def give_up(gap: Gap) -> Move:
        """Rows that are published at the revision before become final."""
        (question, revision), start = gap.series, position[gap.series]
        if revision and start < position[question, revision - 1]:
            stop = start + series[gap.series].span_seconds
            return Move(gap.series, start, stop, revision - 1, True, gap)
        return Move(gap.series, start, gap.stop, None, True, gap)

    while waiting := [key for key, span in position.items() if span < now.next_span[key]]:
        if gap := next(filter(None, (gap_at(now, key, position[key]) for key in waiting)), None):
            moves = [give_up(gap)]
        else:
            deadline = min(series[key].deadline(position[key]) for key in waiting)
            if deadline >= open_deadline:
                return
            moves = [release(k) for k in waiting if series[k].deadline(position[k]) == deadline]
            clock = max(clock, deadline)
        position.update((move.series, move.stop) for move in moves)
        yield clock, moves


def _first_open_deadline(now: Progress) -> int:
    """The earliest deadline that some series has still to pass.

    At the end of a log every revision is released up to the same time, and nothing is to come.
    """
    end = max((_released_until(now, key) for key in now.next_span), default=0)
    level = all(end - span < now.lock.span_seconds(q) for (q, _), span in now.next_span.items())
    return _NEVER if level else now.next_deadline or _NEVER


def _released_until(now: Progress, series: SeriesKey) -> int:
    end = now.next_span[series]
    while gap := gap_at(now, series, end - 1):
        end = gap.start
    return end
