"""Training with no privacy, as the yardstick for rehearsals and benchmarks."""

import numpy as np
from scipy.optimize import minimize

from hushbeat_core.arrays import Floats
from hushbeat_privacy.learning.features import Target
from hushbeat_privacy.learning.network import Network


def fit(
    network: Network, target: Target, weights: Floats, features: Floats, targets: Floats
) -> Floats:
    """The least mean loss near these weights, by Gauss-Newton steps in a trust region."""
    known = ~np.isnan(targets)
    features, targets = features[known], targets[known]
    if not len(targets):
        return weights

    def loss_and_gradient(at: Floats) -> tuple[float, Floats]:
        outputs = network.outputs(at, features)
        gradient = (target.means(outputs) - targets) @ network.slopes(at, features) / len(targets)
        return float(target.losses(outputs, targets).mean()), gradient

    def curvature(at: Floats) -> Floats:
        slopes, means = network.slopes(at, features), target.means(network.outputs(at, features))
        curved = slopes.T if target.range else slopes.T * (means * (1 - means))
        mean: Floats = curved @ slopes / len(targets)
        return mean

    options = {"maxiter": 200, "gtol": 1e-6}
    found = minimize(
        loss_and_gradient, weights, method="trust-ncg", jac=True, hess=curvature, options=options
    )
    return np.asarray(found.x, np.float64)
