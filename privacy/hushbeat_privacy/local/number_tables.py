"""The table and features for a number, under each `device.mechanism`."""

import math
from functools import lru_cache
from itertools import pairwise

import numpy as np

from hushbeat_core.arrays import Floats
from hushbeat_privacy.local import classic, optimal
from hushbeat_privacy.local.encoding import Encoding
from hushbeat_privacy.local.features import Goal, best_readout
from hushbeat_privacy.local.grid import Grid
from hushbeat_privacy.local.table import MAX_SYMBOLS, Table, useful_epsilon
from hushbeat_privacy.question import DesignInputs
from hushbeat_privacy.signals import Signal

# Above this, randomized response on a fine grid is as good as any table.
_SOLVER_EPSILON = 12.0
_STEPS_A_SPREAD = 15  # of that fine grid
_STEPS_OF_RESPONSE_WITH_SD = 6
_SHARED_STEPS = 16
# How much each error counts, against that of the mean in units of the typical spread.
_WEIGHT_OF_SHARE = 1.0
_WEIGHT_OF_SD = 0.5
_WEIGHT_OF_REPORTS = 0.1
# A window's mean lies about half a spread from the centre, and the count of worn devices enters
# its error in that proportion.
_WEIGHT_OF_DENOMINATOR = 0.5


@lru_cache(maxsize=32)  # plans that differ elsewhere share a table, which takes seconds to solve
def design_encoding(
    signal: Signal,
    cell_bounds: tuple[float, ...],
    partitions: tuple[tuple[float, ...], ...],
    inputs: DesignInputs,
    *,
    mean: bool,
    share_worn: bool,
    sd: bool = False,
) -> tuple[Grid, Encoding]:
    """Of the tables that the mechanism allows, the one with the least error for the outputs."""
    loss = useful_epsilon(inputs.epsilon)
    steps = _steps(signal, cell_bounds, loss) if mean else 1
    if inputs.shared_as_is:
        steps = min(steps, _SHARED_STEPS)
    if sd and inputs.mechanism != "optimal" and loss <= _SOLVER_EPSILON:
        steps = _STEPS_OF_RESPONSE_WITH_SD
    grid = Grid.over(signal, cell_bounds, steps, mean=mean, squares=sd)
    prior = grid.prior(inputs.expected_share_worn)
    workload = workload_for(grid, partitions, prior, share_worn)
    goal = Goal(grid.targets(), workload, prior, inputs.noise_load)
    candidates = {
        "optimal": _optimal,
        "laplace": _laplace,
        "one-bit": _one_bit,
        "randomized-response": _randomized_response,
    }[inputs.mechanism](grid, goal, loss)
    best = min(candidates, key=lambda matrix: best_readout(matrix, goal).cost)
    encoding = Encoding.design(
        Table.rounded(best, inputs.epsilon),
        goal,
        inputs.expected_reports,
        plain_counts=inputs.plain_counts,
        spread_of=-1 if mean and not sd and grid.cells < 8 else None,
    )
    return grid, encoding


def _steps(signal: Signal, cell_bounds: tuple[float, ...], epsilon: float) -> int:
    """Fine enough that rounding adds little to the table's own noise."""
    if epsilon > _SOLVER_EPSILON:
        fine = math.ceil((cell_bounds[-1] - cell_bounds[0]) * _STEPS_A_SPREAD / signal.spread)
        return min(fine, MAX_SYMBOLS - 3 * len(cell_bounds))
    return 32 if epsilon > 6 and len(cell_bounds) == 2 else 16


def workload_for(
    grid: Grid, partitions: tuple[tuple[float, ...], ...], prior: Floats, share_worn: bool
) -> Floats:
    worn = grid.between(grid.knots[0], grid.knots[-1])
    typical = prior @ grid.targets()
    columns = [_WEIGHT_OF_REPORTS * grid.everyone(), _WEIGHT_OF_DENOMINATOR * worn]
    if grid.mean:
        columns.append((grid.sum_of_values() - grid.centre * worn) / grid.signal.spread)
    if grid.squares:
        # The sd's error is half that of the variance, in spreads.
        columns.append(_WEIGHT_OF_SD * (grid.moment(2) - worn) / 2)
    if share_worn:
        columns.append(_WEIGHT_OF_SHARE * (worn - typical @ worn * grid.everyone()))
    for bounds in partitions:
        for part in (grid.between(low, high) for low, high in pairwise(bounds)):
            columns.append(_WEIGHT_OF_SHARE * (part - typical @ part / (typical @ worn) * worn))
    # The slight weight on every total keeps each one estimable.
    return np.column_stack([*columns, 1e-2 * np.eye(len(worn))])


def _on_grid(grid: Grid, matrix: Floats) -> Floats:
    """A table for evenly spaced values and no reading, as one for the grid's inputs."""
    even = Grid.over(grid.signal, (grid.knots[0], grid.knots[-1]), len(matrix) - 2, mean=True)
    return even.rounding(np.array([*grid.knots, np.nan])) @ matrix


def _on_cells(grid: Grid, matrix: Floats) -> Floats:
    """A table for cells and, in its last row, no reading, as one for the grid's inputs."""
    return matrix.take(np.append(grid.cell_of_knot, -1), axis=0)


def _with_cells(grid: Grid, for_mean: list[Floats], for_cells: Floats) -> list[Floats]:
    """Let a public coin choose between a table for the mean and one for the cells."""
    if not grid.mean:
        return [for_cells]
    if grid.cells == 1:
        return for_mean
    return [np.hstack([matrix, for_cells]) / 2 for matrix in for_mean]


def _randomized_response(grid: Grid, goal: Goal, epsilon: float) -> list[Floats]:
    if not grid.mean:
        return [_on_cells(grid, classic.randomized_response(grid.cells + 1, epsilon))]
    if grid.squares:
        return [classic.randomized_response(len(grid.knots) + 1, epsilon)]
    bounds = (grid.knots[0], *(a for a, b in pairwise(grid.knots) if a == b), grid.knots[-1])
    values = np.array([*grid.knots, np.nan])
    values[:-2][np.diff(grid.knots) == 0] -= 1e-11
    coarser = [Grid.over(grid.signal, bounds, steps, mean=True) for steps in (1, 2, 4, 8)]
    return [classic.randomized_response(len(values), epsilon)] + [
        coarse.rounding(values) @ classic.randomized_response(len(coarse.knots) + 1, epsilon)
        for coarse in coarser
        if epsilon <= _SOLVER_EPSILON
    ]


def _laplace(grid: Grid, goal: Goal, epsilon: float) -> list[Floats]:
    for_cells = _on_cells(grid, classic.laplace_with_absence(max(3, grid.cells | 1), epsilon))
    return _with_cells(grid, [_on_grid(grid, classic.laplace_with_absence(17, epsilon))], for_cells)


def _one_bit(grid: Grid, goal: Goal, epsilon: float) -> list[Floats]:
    """Ding, Kulkarni and Yekhanin's (2017) bit for the mean, with a third symbol for no reading."""
    for_mean = _on_grid(grid, classic.randomized_response(3, epsilon))
    for_cells = _on_cells(grid, classic.one_bit_histogram(grid.cells + 1, epsilon))
    return _with_cells(grid, [for_mean], for_cells)


def _optimal(grid: Grid, goal: Goal, epsilon: float) -> list[Floats]:
    """The program's tables, for the prior and for ones that lean towards the range's ends.

    A table that expects more of the ends has smaller extreme outputs, and so a lower sensitivity,
    which is what a small fleet needs.
    """
    simple = _randomized_response(grid, goal, epsilon)
    if epsilon > _SOLVER_EPSILON:
        return simple
    starts = [simple[0], min(simple, key=lambda matrix: best_readout(matrix, goal).cost)]
    ends = np.zeros(len(goal.prior))
    ends[[0, -2]] = 0.5
    workload = goal.targets @ goal.workload
    return simple + [
        optimal.refine(starts, workload, (1 - lean) * goal.prior + lean * ends, epsilon)
        for lean in ((0.0, 0.1, 0.4) if grid.cells < 8 else (0.03,))
    ]
