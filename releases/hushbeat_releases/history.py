"""The earlier ranges from which a row's sums are forecast, to decide on its suppression.

They are read at the row's revision, end before anything that shares its noise, and stop at a gap.
So they are released before the row is, and a row is decided once for all.
"""

from dataclasses import dataclass

import numpy as np

from hushbeat_core.arrays import Ints
from hushbeat_core.times import DAY
from hushbeat_privacy import suppression
from hushbeat_releases.progress import Progress
from hushbeat_releases.ranges import Ranges


@dataclass(frozen=True)
class History:
    """Earlier ranges for some rows. A row may have none, or several."""

    ranges: Ranges
    rows: Ints  # the row that each is for
    multiples: Ints  # for each row, their total length as a multiple of its own


def just_before(progress: Progress, question: int, rows: Ranges) -> History:
    """For each row, the latest stretch that is a few times its length."""
    since, ends = _usable(progress, question, rows)
    lengths, most = rows.stops - rows.starts, suppression.HISTORY
    wanted = np.clip(most * progress.lock.plan.time.period // lengths, 1, most)
    multiples = np.minimum(wanted, (ends - since) // lengths)
    known = np.flatnonzero(multiples > 0)
    stretches = Ranges(ends - multiples * lengths, ends, rows.revisions)
    return History(stretches[known], known, multiples)


def on_earlier_days(progress: Progress, question: int, rows: Ranges) -> History:
    """For each row shorter than a day, the same hours of a few days: wear has a daily rhythm."""
    since, ends = _usable(progress, question, rows)
    nearest = -((ends - rows.stops) // DAY)
    back = DAY * (nearest[:, None] + np.arange(suppression.EARLIER_DAYS))
    usable = (rows.starts[:, None] - back >= since[:, None]) & (rows.stops - rows.starts < DAY)[
        :, None
    ]
    known, day = np.nonzero(usable)
    same, shift = rows[known], back[known, day]
    earlier = Ranges(same.starts - shift, same.stops - shift, same.revisions)
    return History(earlier, known, usable.sum(axis=1))


def _usable(progress: Progress, question: int, rows: Ranges) -> tuple[Ints, Ints]:
    """For each row, the start and the end of the time that its history may cover."""
    since = np.full(len(rows.starts), progress.since)
    for gap in progress.gaps:
        if gap.series[0] == question:
            behind = (gap.series[1] <= rows.revisions) & (gap.stop <= rows.starts)
            since[behind] = np.maximum(since[behind], gap.stop)
    lock = progress.lock
    period, span = lock.plan.time.period, lock.span_seconds(question)
    period_starts = lock.plan.time.period_start(rows.starts)
    ends = period_starts + span * lock.strategy_of(question).independent_before(
        (rows.starts - period_starts) // span,
        np.minimum(rows.stops - period_starts, period) // span,
    )
    return since, ends
