"""Which period a report's token must be of, and which periods have tokens at a given time.

A period is named by its start on the plan's clock. `now` and all other times are Unix time.
"""

from hushbeat_privacy.clock import Time
from hushbeat_privacy.design import Design

# A device learns and confirms a key during one period, and fetches its tokens during the next.
PERIODS_AHEAD = 2


def period_of(time: Time, window: int) -> int:
    """The period that holds the window whose number a report carries."""
    return time.period_start(time.window_start(window))


def last_deadline(design: Design, question: int, window: int) -> int:
    """A report counts only if it arrives before this. Its span may be a whole period."""
    time, length = design.plan.time, design.span_seconds(question)
    return time.floor(time.window_start(window), length) + length + time.delays[-1]


def opens(time: Time, period: int) -> int:
    """When the period begins in the first zone."""
    return period - time.offsets[1]


def closes(time: Time, period: int) -> int:
    """The last deadline of its last window. From then on its tokens admit nothing."""
    return period + time.period + time.delays[-1]


def open_periods(time: Time, now: int) -> range:
    """Those that have opened and not closed."""
    return _periods(time, now, 0)


def served_periods(time: Time, now: int) -> range:
    """Those for which the issuer gives tokens: the open ones, and the next `PERIODS_AHEAD`."""
    return _periods(time, now, PERIODS_AHEAD)


def _periods(time: Time, now: int, ahead: int) -> range:
    first = max(time.period_start(now - time.delays[-1]), time.origin)
    return range(first, now + time.offsets[1] + ahead * time.period + 1, time.period)
