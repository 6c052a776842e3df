"""The exact zCDP cost of one device's reports in one period.

Neighbours differ by adding or removing all of one conforming device's reports in a period.
Discrete Gaussian noise of variance σ² on integers that move by Δ costs Δ²/(2σ²), summed over
nodes and features (Canonne, Kamath and Steinke, 2020). Weights are never negative, so the worst
device sends its longest feature vector every time, on one question, in one cohort and one
revision: splitting its reports only turns a square of sums into a sum of squares.
"""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from hushbeat_privacy import schedule
from hushbeat_privacy.release.square_root import SquareRoot
from hushbeat_privacy.release.tree import Tree

Strategy = Tree | SquareRoot


def window_costs(
    strategy: Strategy, prices: Sequence[Fraction], windows: int, reports: int
) -> list[Fraction]:
    """The worst cost of j of a device's reports, for j from 0 to `reports`.

    `prices[level]` is Δ²/(2σ²) for one report alone in a node. The last cost, of all the reports,
    is the exact maximum over every permitted schedule. The others are upper bounds, and matter
    only when the remaining reports go to questions about the whole period.
    """

    def costs(schedules: np.ndarray) -> list[Fraction]:
        loads = np.unique(strategy.loads(schedules, windows), axis=0).tolist()
        return [sum(map(Fraction.__mul__, prices, row), Fraction(0)) for row in loads]

    worst = max(max(costs(block)) for block in schedule.permitted(windows, reports))
    alone = costs(np.arange(windows)[:, None])
    least, most = min(alone), max(alone)
    return [min(worst - (reports - j) * least, j * j * most) for j in range(reports + 1)]


def period_cost(costs: Sequence[Fraction], period_price: Fraction) -> Fraction:
    """The worst cost when any number of the reports may share one node for the whole period."""
    return max(cost + moved**2 * period_price for moved, cost in enumerate(reversed(costs)))


def affordable_period_price(costs: Sequence[Fraction], rho: Fraction) -> Fraction:
    """The highest price at which `period_cost` stays within ρ."""
    return min((rho - cost) / moved**2 for moved, cost in enumerate(reversed(costs)) if moved)
