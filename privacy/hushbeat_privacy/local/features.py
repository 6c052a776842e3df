"""The integers that the job sums for each symbol, chosen so that release noise hurts least.

Every feature of a node gets noise of one scale, set by the longest feature vector. So the budget
is shared out by stretching: the features are a linear map of the wanted estimators that fits
them into a ball, with the most room given to what matters most.
"""

from dataclasses import dataclass

import numpy as np

from hushbeat_core.arrays import Floats

# Rounding features of this length to integers biases a mean by about a thousandth of a bpm.
FEATURE_LENGTH = 2**16


@dataclass(frozen=True)
class Goal:
    """What a table is for."""

    targets: Floats  # inputs by totals. The first is all ones: the number of reports
    workload: Floats  # totals by statistics: weighted combinations, whose variances are summed
    prior: Floats  # a guess at each input's share. A wrong guess costs accuracy, never bias
    # Release noise per expected report: a node's variance at sensitivity 1, over the reports.
    noise_load: float


@dataclass(frozen=True)
class Readout:
    estimators: Floats  # symbols by totals, unbiased for the targets at every input
    stretch: Floats  # totals by features, with every symbol's features in the unit ball
    cost: float  # the workload's variance per report, release noise included


def best_readout(probabilities: Floats, goal: Goal) -> Readout:
    """The cheapest of a few estimators that trade local variance against sensitivity."""
    frequencies = goal.prior @ probabilities
    readouts = []
    for evenness in (0.0, 0.03, 0.3, 3.0):
        root = np.sqrt(frequencies + evenness / len(frequencies))
        estimators = np.linalg.pinv(probabilities / root, rcond=1e-10) @ goal.targets
        estimators /= root[:, None]
        estimators[:, 0] = 1
        if np.abs(probabilities @ estimators - goal.targets).max() > 1e-5:
            continue
        stretch = _fit_in_ball(estimators, goal.workload)
        local = frequencies @ ((estimators @ goal.workload) ** 2).sum(axis=1)
        release = goal.noise_load * (np.linalg.solve(stretch, goal.workload) ** 2).sum()
        readouts.append(Readout(estimators, stretch, float(local + release)))
    unusable = Readout(np.empty(0), np.empty(0), np.inf)
    return min(readouts, key=lambda readout: readout.cost, default=unusable)


def _fit_in_ball(estimators: Floats, workload: Floats) -> Floats:
    """Solve the matrix mechanism's program by multiplicative steps on its dual."""
    basis = np.linalg.cholesky(workload @ workload.T)
    points = estimators @ basis
    duals = np.full(len(points), 1 / len(points))
    for _ in range(100):
        values, vectors = np.linalg.eigh((points.T * duals) @ points)
        whitening = vectors * np.maximum(values, 1e-12 * values.max()) ** -0.25
        lengths = ((points @ whitening) ** 2).sum(axis=1)
        duals *= lengths / (duals @ lengths)
    stretch: Floats = basis @ whitening / np.sqrt(lengths.max())
    return stretch
