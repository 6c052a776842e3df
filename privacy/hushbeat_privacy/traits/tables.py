"""From a trained mechanism to the integer table and the features of a lock."""

from functools import lru_cache

import numpy as np

from hushbeat_core.arrays import Floats
from hushbeat_core.errors import UserError
from hushbeat_privacy.local.encoding import Encoding
from hushbeat_privacy.local.features import Goal
from hushbeat_privacy.local.grid import Grid
from hushbeat_privacy.local.number_tables import workload_for
from hushbeat_privacy.local.table import Table
from hushbeat_privacy.question import DesignInputs
from hushbeat_privacy.traits import game
from hushbeat_privacy.traits.people import Histogram, leakage_bits
from hushbeat_privacy.traits.problem import Problem

_SHARE_GENERIC = 0.02  # of the prior, so that no value is thought impossible


@lru_cache(maxsize=8)
def learn_encoding(
    grid: Grid, training: Histogram, bound_bits: float, inputs: DesignInputs
) -> Encoding:
    problem = Problem.of(training.shares, grid.knots)
    trained = game.train(problem, float(inputs.epsilon), bound_bits, inputs.noise_load)
    # A device that does not know its trait answers as if it had drawn one at the trained share.
    # That needs no offset, so any number of such devices leaves the mean unbiased.
    without, within = np.split(trained.table, 2)
    share = -problem.contrasts[: len(without)].sum(axis=1, keepdims=True)
    rows = np.vstack([trained.table, (1 - share) * without + share * within])
    table = Table.rounded(rows, inputs.epsilon)
    if leakage_bits(training.shares, table.probabilities) > bound_bits:
        raise UserError("Training missed `device.trait.leakage_bits`. Raise it.")

    worn, distance = (rows @ trained.estimates).T
    distance = problem.spread * distance + (problem.centre - grid.centre) * worn
    targets = np.column_stack([np.ones(len(rows)), worn, distance / grid.signal.spread])
    # Forecasts and intervals start from the trained values, at the plan's share with a reading.
    generic = grid.prior(grid.signal.share_with_value or 1)
    prior = training.shares.mean(axis=0)
    prior[:, :-1] *= (1 - generic[-1]) / prior[:, :-1].sum()
    prior[:, -1] = generic[-1] * np.array([1 - share[-1, 0], share[-1, 0]])
    by_row = np.r_[(1 - _SHARE_GENERIC) * prior.ravel(), _SHARE_GENERIC * generic]
    goal = Goal(targets, workload_for(grid, (), generic, False), by_row, inputs.noise_load)
    return Encoding.design(
        table, goal, inputs.expected_reports, plain_counts=inputs.plain_counts, spread_of=-1
    )


def problem_and_estimates(
    grid: Grid, training: Histogram, encoding: Encoding
) -> tuple[Problem, Floats]:
    """What a locked table was trained for, and what its symbols stand for in those terms."""
    problem = Problem.of(training.shares, grid.knots)
    _, worn, distance = (encoding.feature_matrix @ encoding.decoder_matrix).T
    distance = grid.signal.spread * distance + (grid.centre - problem.centre) * worn
    return problem, np.column_stack([worn, distance / problem.spread])
