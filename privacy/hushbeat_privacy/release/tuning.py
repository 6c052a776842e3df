"""The nodes and budget shares for each `release.mechanism`."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import product

import numpy as np

from hushbeat_core.arrays import Floats, Ints
from hushbeat_privacy import schedule
from hushbeat_privacy.plan import Plan
from hushbeat_privacy.release.sensitivity import Strategy
from hushbeat_privacy.release.square_root import SquareRoot
from hushbeat_privacy.release.tree import Tree

# How much the tuned tree cares for the relative error of a window, an hour and the period so far.
# Longer views average more reports, so the single window is where release noise shows.
_VIEW_WEIGHTS = (0.6, 0.1, 0.3)
_LEAF_SHARES = (0.5, 0.6, 0.7, 0.8, 0.9)


def choose_strategy(plan: Plan) -> tuple[Strategy, tuple[float, ...]]:
    """The nodes, and each level's share of the budget."""
    windows = plan.time.windows
    match plan.release.mechanism:
        case "independent":
            return Tree(sizes=(1,)), (1.0,)
        case "sqrt":
            return SquareRoot.over(windows), (1.0,)
        case "binary-tree":
            levels = windows.bit_length()
            return Tree(sizes=tuple(2**level for level in range(levels))), (1 / levels,) * levels
        case "tree":
            hour = max(2, 3600 // plan.time.window)
            return _tune(windows, plan.device.reports_per_period, hour, flat=bool(plan.secure))


def range_variances(
    strategy: Strategy, variances: Sequence[float], starts: Ints, stops: Ints
) -> Floats:
    """Variances of the sums of windows [start, stop), given each level's noise."""
    nodes = [np.zeros((int(stops.max()) // size, 1)) for size in strategy.sizes]
    return strategy.read(nodes, variances, starts, stops)[1]


@lru_cache(maxsize=256)  # the planner tries many plans that share a tree
def _tune(windows: int, reports: int, hour: int, *, flat: bool) -> tuple[Tree, tuple[float, ...]]:
    """The tree and shares with the least noise in a window, an hour and the period so far.

    With `flat` it may have one level, which wins when devices report in most windows.
    """
    # Steps of the golden ratio sample the period evenly without lining up with any level.
    spread = np.arange(256) * 0.6180339887 % 1 * windows
    stops = np.arange(1, windows + 1) if windows <= 256 else spread.astype(np.int64) + 1
    starts = np.concatenate([stops - 1, np.maximum(stops - hour, 0), 0 * stops])
    schedules = schedule.windows_of(stops[:: max(1, len(stops) // 16)] - 1, windows, reports)

    def score(candidate: tuple[Tree, tuple[float, ...]]) -> float:
        tree, shares = candidate
        cost = (tree.loads(schedules, windows) @ np.array(shares)).max()
        variances = range_variances(tree, [cost / s for s in shares], starts, np.tile(stops, 3))
        return float(np.log(variances.reshape(3, -1).mean(axis=1)) @ _VIEW_WEIGHTS)

    return min(_candidates(windows, flat), key=score)


def _candidates(windows: int, flat: bool) -> Iterator[tuple[Tree, tuple[float, ...]]]:
    if flat or windows < 8:
        yield Tree(sizes=(1,)), (1.0,)
    fans = [fan for fan in (2, 3, 4, 5, 6, 8, 10, 12, 15, 16, 20, 24, 30) if fan < windows]
    chains = [[fan] for fan in fans] + [[a, b] for a in fans for b in fans if 4 <= a <= b]
    chains += [[fan] * 3 for fan in fans[2:]]
    trees = [(1, *np.cumprod(chain).tolist()) for chain in chains]
    trees = [sizes for sizes in trees if sizes[-1] < windows]
    # Levels that divide the period let long ranges be read from a few coarse nodes.
    dividing = [sizes for sizes in trees if windows % sizes[-1] == 0]
    for sizes, leaf in product(dividing if len(dividing) > 3 else trees, _LEAF_SHARES):
        parents = len(sizes) - 1
        yield Tree(sizes=sizes), (leaf, *[(1 - leaf) / parents] * parents)
