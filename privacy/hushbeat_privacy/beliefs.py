"""What a guarantee means for an observer's belief: by Bayes' rule, a bound on the posterior."""

import math


def loss_bound(rho: float, delta: float) -> float:
    """The privacy loss that ρ-zCDP exceeds with a chance of at most δ (Bun and Steinke, 2016).

    It is a little above the ε of (ε, δ)-DP, which does not itself bound that chance.
    """
    return rho + 2 * math.sqrt(rho * math.log(1 / delta))


def highest_belief(prior: float, loss: float) -> float:
    """After evidence that is at most e^loss times as likely if the claim is true."""
    return prior / (prior + (1 - prior) * math.exp(-loss))
