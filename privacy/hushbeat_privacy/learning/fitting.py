"""Training with no privacy, as the yardstick for rehearsals and benchmarks."""

import numpy as np

from hushbeat_core.arrays import Floats
from hushbeat_privacy.learning.features import Target
from hushbeat_privacy.learning.network import Network

_MOST_STEPS = 200
_TOLERANCE = 1e-6  # of the loss, for each step


def fit(
    network: Network, target: Target, weights: Floats, features: Floats, targets: Floats
) -> Floats:
    """The least mean loss near these weights, by Levenberg and Marquardt's damped Gauss-Newton."""
    known = ~np.isnan(targets)
    features, targets = features[known], targets[known]
    if not len(targets):
        return weights

    def loss(at: Floats) -> float:
        return float(target.losses(network.outputs(at, features), targets).mean())

    least, damping = loss(weights), 1e-3
    for _ in range(_MOST_STEPS):
        slopes = network.slopes(weights, features)
        means = target.means(network.outputs(weights, features))
        gradient = (means - targets) @ slopes / len(targets)
        curved = slopes.T if target.range else slopes.T * (means * (1 - means))
        curvature = curved @ slopes / len(targets)
        while damping < 1e6:
            tried = weights - np.linalg.solve(curvature + damping * np.eye(len(weights)), gradient)
            if (reached := loss(tried)) < least:
                break
            damping *= 4
        else:
            break
        gain, weights, least, damping = least - reached, tried, reached, max(damping / 5, 1e-10)
        if gain < _TOLERANCE * least:
            break
    return weights
