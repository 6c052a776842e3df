"""Random rounding that keeps both a number and its square unbiased.

Rounding between two knots adds variance, which would flatten a regression line. Here a number
in [-1, 1] goes to one of three nearby inputs with the weights of quadratic B-splines, and each
input stands for a pair whose means are exactly x and x² (Marsden's identity).
"""

import numpy as np

from hushbeat_core.arrays import Floats, Ints


def powers(intervals: int) -> tuple[Floats, Floats]:
    """What each of the `intervals + 2` inputs stands for: the number, and its square."""
    knots = 2 * np.clip(np.arange(-1, intervals + 2), 0, intervals) / intervals - 1
    return (knots[:-1] + knots[1:]) / 2, knots[:-1] * knots[1:]


def bracket(x: Floats, intervals: int | Ints) -> tuple[Ints, Floats, Floats]:
    """The middle input for each number, and the chances of the ones before and after it."""
    position = (np.clip(x, -1, 1) + 1) / 2 * intervals
    interval = np.minimum(position.astype(np.int64), intervals - 1)
    way = position - interval
    before = (1 - way) ** 2 / np.where(interval == 0, 1, 2)
    after = way**2 / np.where(interval == intervals - 1, 1, 2)
    return interval + 1, before, after


def rounding(x: Floats, intervals: int) -> Floats:
    """For each number, the chance of each input."""
    middle, before, after = bracket(x, intervals)
    matrix, rows = np.zeros((len(x), intervals + 2)), np.arange(len(x))
    for offset, chance in ((-1, before), (0, 1 - before - after), (1, after)):
        matrix[rows, middle + offset] = chance
    return matrix
