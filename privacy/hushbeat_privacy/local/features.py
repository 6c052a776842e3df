"""The integers that the job sums for each symbol, chosen so that release noise hurts least.

Every feature of a node gets noise of one scale, set by the longest feature vector. So the budget
is shared out by stretching: the features are a linear map of the wanted estimators that fits
them into a ball, with the most room given to what matters most.
"""

from dataclasses import dataclass

import numpy as np

from hushbeat_core.arrays import Floats

# Rounding features of this length to integers biases a mean by about 1/10,000 of its spread.
FEATURE_LENGTH = 2**16


@dataclass(frozen=True)
class Goal:
    """The totals that a table must estimate, and how much the error of each one counts."""

    targets: Floats  # inputs by totals. The first is all ones: the number of reports
    workload: Floats  # totals by statistics: weighted combinations, whose variances are summed
    prior: Floats  # a guess at each input's share. A wrong guess costs accuracy, never bias
    # Release noise per expected report: a node's variance at sensitivity 1, over the reports.
    noise_load: float


@dataclass(frozen=True)
class Readout:
    """How a table's symbols become estimates and features, and the variance that results."""

    estimators: Floats  # symbols by totals, unbiased for the targets at every input
    stretch: Floats  # totals by features, with every symbol's features in the unit ball
    cost: float  # the workload's variance per report, release noise included


def best_readout(probabilities: Floats, goal: Goal) -> Readout:
    """The cheapest of a few estimators that trade local variance against sensitivity."""
    frequencies = goal.prior @ probabilities
    unbiased, readouts = [], []
    for evenness in (0.0, 0.03, 0.3, 3.0):
        root = np.sqrt(frequencies + evenness / len(frequencies))
        estimators = np.linalg.pinv(probabilities / root, rcond=1e-10) @ goal.targets
        estimators /= root[:, None]
        estimators[:, 0] = 1
        if np.abs(probabilities @ estimators - goal.targets).max() <= 1e-5:
            unbiased.append(estimators)
    if not unbiased:
        return Readout(np.empty(0), np.empty(0), np.inf)
    stretches = _fit_in_ball(np.array(unbiased), goal.workload)
    for estimators, stretch in zip(unbiased, stretches, strict=True):
        local = frequencies @ ((estimators @ goal.workload) ** 2).sum(axis=1)
        release = goal.noise_load * (np.linalg.solve(stretch, goal.workload) ** 2).sum()
        readouts.append(Readout(estimators, stretch, float(local + release)))
    return min(readouts, key=lambda readout: readout.cost)


def _fit_in_ball(estimators: Floats, workload: Floats) -> Floats:
    """Solve the matrix mechanism's program by multiplicative steps on its dual.

    The first axis holds separate problems. They are so small that numpy's calls cost more than
    their arithmetic, so all take each step together.
    """
    basis = np.linalg.cholesky(workload @ workload.T)
    points = estimators @ basis
    duals = np.full((len(points), 1, points.shape[1]), 1 / points.shape[1])
    for _ in range(100):
        values, vectors = np.linalg.eigh((points.swapaxes(1, 2) * duals) @ points)
        whitening = vectors * np.maximum(values, 1e-12 * values[:, -1:])[:, None] ** -0.25
        lengths = ((points @ whitening) ** 2).sum(axis=2, keepdims=True)
        duals *= lengths.swapaxes(1, 2) / (duals @ lengths)
    stretches: Floats = basis @ whitening / np.sqrt(lengths.max(axis=1, keepdims=True))
    return stretches
