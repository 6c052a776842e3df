"""When a device reports, and on which question. Neither depends on anything it has measured.

A device with k reports in a period of n windows draws one `phase` below n, and reports in the
windows (phase + i·n) // k. They are evenly spaced, every window is equally likely, and there are
few enough schedules to find the worst one by trying them all.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from hushbeat_core.arrays import Ints
from hushbeat_privacy import randomness

_BLOCK_CELLS = 2_000_000


def draw_phases(windows: int, devices: int) -> Ints:
    return randomness.below(windows, devices)


def windows_of(phases: Ints, windows: int, reports: int) -> Ints:
    """Each phase's windows, in order, counted from the start of the period."""
    return (phases[:, None] + np.arange(reports) * windows) // reports


def phases_holding(window: int, windows: int, reports: int) -> Ints:
    """The phases whose schedule includes `window`."""
    return (window * reports + np.arange(reports)) % windows


def permitted(windows: int, reports: int) -> Iterator[Ints]:
    """Every schedule that a device can draw, in blocks of rows."""
    phases = np.arange(0, windows, math.gcd(windows, reports))
    step = max(1, _BLOCK_CELLS // reports)
    for start in range(0, len(phases), step):
        yield windows_of(phases[start : start + step], windows, reports)


def draw_questions(weights: Sequence[int], count: int) -> Ints:
    draws = randomness.below(sum(weights), count)
    return np.searchsorted(np.cumsum(weights), draws, side="right").astype(np.int64)
