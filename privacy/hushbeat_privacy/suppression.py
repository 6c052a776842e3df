"""Which rows of a ratio are shown.

A ratio's error is correlated with that of its denominator. A rule that looks at the row's own
denominator therefore passes just the rows whose noise went one way, and biases what it shows. So
the decision is taken on a *forecast*: the estimate that the row would give if its sums were those
of earlier windows with independent noise, or at first those of the plan's sizes. The row's own
sums overrule the forecast only where they contradict it by far, as when a fleet arrives or leaves.

Decisions go by `Estimate.clarity`, which is 1 for a row that is just worth showing.
"""

import numpy as np

from hushbeat_core.arrays import Bools, Floats

# A denominator must stand this many deviations clear of the noise. The ratio's own bias falls with
# the square of that, and here is under 1.5% of the value's range.
_CLEAR_OF_NOISE = 5.0
# One deviation of a denominator's noise, in units of clarity.
_DEVIATION = 1 / _CLEAR_OF_NOISE
# A forecast from earlier windows is marked down by this many deviations of its own noise.
_FORECAST_MARGIN = 2.0
# A forecast goes by earlier windows of up to this many times the row's length. A second goes by
# the same hours on up to this many earlier days.
HISTORY, EARLIER_DAYS = 8, 4
# A row is hidden whatever the forecast if it falls this many deviations short of it, and is also
# fewer than `_EMPTY` clear of the noise, which an empty cohort passes once in 30,000 rows.
_SHORTFALL, _EMPTY = 3.0, 4.0
# A row of this clarity is shown whatever the forecast.
BEYOND_DOUBT = 3.0


def clarity_of_total(total: Floats, variance: Floats) -> Floats:
    """The clarity of a ratio whose denominator is this count of devices."""
    return np.where(total > 0.5, clarity_above_zero(total, variance), 0)


def clarity_above_zero(value: Floats, variance: Floats) -> Floats:
    """The clarity of a ratio with this denominator."""
    clarity: Floats = _DEVIATION * value / np.sqrt(np.maximum(variance, 1e-30))
    return clarity


def marked_down(forecast: Floats, history: Floats) -> Floats:
    """A forecast's clarity, less a margin for its own noise.

    `history` is the length of the earlier windows behind each forecast, as a multiple of the
    row's length. It is infinite for a forecast from the plan, which has no noise.
    """
    return forecast - _FORECAST_MARGIN * _DEVIATION / np.sqrt(history)


def shown(own: Floats, expected: Floats) -> Bools:
    """Which rows to show, given their own clarity and the least of their marked-down forecasts."""
    least = np.minimum(_EMPTY * _DEVIATION, expected - _SHORTFALL * _DEVIATION)
    return ((expected >= 1) & (own >= least)) | (own >= BEYOND_DOUBT)


def usually_shown(clarity: Floats) -> Bools:
    """Whether most rows of this mean clarity are shown, in a steady fleet with a full history."""
    return shown(clarity, marked_down(clarity, np.full(len(clarity), float(EARLIER_DAYS))))
