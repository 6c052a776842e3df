"""A signal's curves, and their simplification to a few points where the trend turns."""

import numpy as np
from numpy.typing import NDArray

from hushbeat_core.arrays import Bools, Floats, Ints

_PEOPLE_A_BLOCK = 256
# One more point must lower the squared error by this much, so that rounding decides no tie.
_WORTHWHILE = 1e-6


def step_means(minutes: NDArray[np.float32], steps: int) -> Floats:
    """People by equal steps of the span. NaN means no reading."""
    starts = np.arange(steps) * minutes.shape[1] // steps
    worn = np.isfinite(minutes)
    sums = np.add.reduceat(np.where(worn, minutes, 0), starts, axis=1, dtype=np.float64)
    counts = np.add.reduceat(worn, starts, axis=1, dtype=np.int64)
    return np.where(counts > 0, sums / np.maximum(counts, 1), np.nan)


def simplify(curves: Floats, points: int) -> Ints:
    """The steps of each curve's salient points, in order. Repeats fill the unused places.

    They are its first and last readings and at most `points - 2` of its local peaks and troughs:
    those whose straight lines leave the least squared error over the steps with a reading.
    """
    blocks = range(0, len(curves), _PEOPLE_A_BLOCK)
    chosen = [_simplify(curves[start : start + _PEOPLE_A_BLOCK], points) for start in blocks]
    return np.concatenate([np.zeros((0, points), np.int64), *chosen])


def height_at(steps: Floats, heights: Floats, step: Ints) -> Floats:
    """Each row's simplified curve at that row's `step`."""
    rows = np.arange(len(step))
    right = np.clip((steps < step[:, None]).sum(axis=1), 1, steps.shape[1] - 1)
    start, stop = steps[rows, right - 1], steps[rows, right]
    way = np.clip((step - start) / np.maximum(stop - start, 1), 0, 1)
    height: Floats = (1 - way) * heights[rows, right - 1] + way * heights[rows, right]
    return height


def turns(heights: Floats) -> NDArray[np.int8]:
    """1 at a peak of each simplified curve, -1 at a trough, else 0. A plateau turns at its start.

    The two ends are never turns: nothing is known of what lies beyond them.
    """
    rises = np.diff(heights, axis=1)
    slopes = (rises > 0).astype(np.int8) - (rises < 0)
    onward, kinds = slopes[:, -1], np.zeros(heights.shape, np.int8)
    for point in range(heights.shape[1] - 2, 0, -1):
        into = slopes[:, point - 1]
        kinds[:, point] = np.where(into * onward < 0, into, 0)
        onward = np.where(into != 0, into, onward)
    return kinds


def _simplify(curves: Floats, points: int) -> Ints:
    """Dynamic programming over the last point so far, for all the curves at once."""
    worn, (people, steps) = ~np.isnan(curves), curves.shape
    rows, time = np.arange(people), np.arange(steps)
    first, last = worn.argmax(axis=1), steps - 1 - worn[:, ::-1].argmax(axis=1)
    y = np.where(worn, curves, 0)
    terms = np.array([worn, worn * time, worn * time**2, y, y * time, y**2])
    running = np.cumsum(terms, axis=2)
    allowed = _local_extremes(curves, worn)

    # With at most 1, 2, ... points, of which the last is at this step.
    least = np.full((points, people, steps), np.inf)
    least[:, rows, first] = 0
    previous = np.broadcast_to(time, least.shape).copy()
    for stop in range(1, steps):
        who = np.flatnonzero(allowed[:, stop] & (first < stop))
        n, t, tt, sy, ty, yy = running[:, who, stop, None] - running[:, who, :stop]
        b = (y[who, stop, None] - y[who, :stop]) / (stop - time[:stop])
        a = y[who, :stop] - b * time[:stop]
        error = yy - 2 * (a * sy + b * ty) + a * a * n + 2 * a * b * t + b * b * tt
        options = least[:-1, who, :stop] + (error + _WORTHWHILE)
        least[1:, who, stop], previous[1:, who, stop] = options.min(axis=2), options.argmin(axis=2)

    chosen = np.empty((people, points), np.int64)
    chosen[:, -1] = np.where(worn.any(axis=1), last, 0)
    for point in range(points - 1, 0, -1):
        chosen[:, point - 1] = previous[point, rows, chosen[:, point]]
    return chosen


def _local_extremes(curves: Floats, worn: Bools) -> Bools:
    """Readings that do not lie strictly between the readings before and after them."""

    def before(values: Floats, present: Bools) -> Floats:
        latest = np.maximum.accumulate(np.where(present, np.arange(values.shape[1]), 0), axis=1)
        held = np.take_along_axis(values, latest, axis=1)
        return np.column_stack([np.full(len(values), np.nan), held[:, :-1]])

    after = before(curves[:, ::-1], worn[:, ::-1])[:, ::-1]
    passing: Bools = (curves - before(curves, worn)) * (after - curves) > 0
    return worn & ~passing
