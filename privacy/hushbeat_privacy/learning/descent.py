"""From the running sum of gradients to weights, as in DP-FTRL (Kairouz and others, 2021).

The weights are the initial ones less a multiple of that sum, which is dual averaging. They depend
on nothing else, so noise that the tree cancels in the running sum never reaches them.
"""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import Field

from hushbeat_core.arrays import Floats, Ints
from hushbeat_privacy.fields import Section
from hushbeat_privacy.learning.features import Features, Target, scaled
from hushbeat_privacy.learning.network import Network

MAX_WEIGHT = 1e6

Number = Annotated[float, Field(ge=-MAX_WEIGHT, le=MAX_WEIGHT)]
Positive = Annotated[float, Field(ge=1e-12, le=1e15)]

# These numbers go into the lock, so changing them leaves deployed models as they are.
K = dict(
    level=1.2,
    change=0.25,
    fade=1.2,
    missing=0.8,
    time=0.15,
    clip=1.5,
    step=2.0,
    rounds=96.0,
    noise=0.3,
    hclip=2.0,
    hstep=4.0,
    hnoise=0.3,
    hin=1.0,
    hout=1.0,
    hbias=1.0,
    resid=2.0,
    lin=0.25,
)


class Descent(Section):
    """How gradients are scaled and clipped on a device, and how far they move the weights."""

    initial: tuple[Number, ...]
    # Features by features. Gradients travel in the coordinates of `features @ basis`.
    basis: tuple[tuple[Number, ...], ...]
    clip: Positive  # slopes longer than this are shortened to it
    error_clip: Positive  # and so are errors of prediction
    step: Positive  # for each unit of a round's mean gradient, at first
    round_reports: Positive  # as many as a round is expected to have
    patience: Positive  # after this many rounds' reports, the step has fallen by √2
    noise_limit: Positive  # noise in the running sum moves a weight by no more than about this

    def gradients(self, slopes: Floats, errors: Floats, norm: int) -> Floats:
        """For each person, a gradient whose length in that norm is at most 1.

        The factor that shortens it depends on the features and not on the target. Clipping the
        gradient itself would shorten the rare surprises most, and so bias the predicted chances.
        """
        slopes = self._in_basis(slopes, self._basis)
        lengths = np.maximum(np.linalg.norm(slopes, norm, axis=1), self.clip)
        gradients: Floats = slopes * (np.clip(errors / self.error_clip, -1, 1) / lengths)[:, None]
        return gradients

    def weights(self, sums: Floats, variances: Floats, reports: Floats, rounds: Ints) -> Floats:
        """From sums of `gradients`, the variance of their noise, and the reports behind them."""
        # A fleet far larger than expected would otherwise overshoot in every round.
        in_round = np.maximum(self.round_reports, reports / np.maximum(2 * rounds, 1))
        steady = in_round * (in_round + reports / self.patience) / self.step**2
        moves = sums / np.sqrt(steady + variances / self.noise_limit**2)[:, None]
        weights = self.initial - self._in_basis(moves, self._basis.T)
        return np.clip(weights, -MAX_WEIGHT, MAX_WEIGHT)

    @cached_property
    def _basis(self) -> Floats:
        return np.array(self.basis)

    def _in_basis(self, rows: Floats, basis: Floats) -> Floats:
        """Each unit's block of a row times the basis. A hidden layer's output weights stay."""
        size, features = rows.shape[1], len(basis)
        inner = size if size == features else (size - 1) // (features + 1) * features
        changed = rows[:, :inner].reshape(-1, features) @ basis
        return np.hstack([changed.reshape(len(rows), inner), rows[:, inner:]])


def design(
    features: Features, target: Target, network: Network, spreads: list[float], reports: float
) -> Descent:
    """From public facts alone: each signal's expected spread, the target's last, and the reports."""
    basis = _basis(features, spreads[:-1])
    error_clip = scale = 1.0
    if target.range:
        error_clip = min(2.0, K["resid"] * 2 * spreads[-1] / (target.range[1] - target.range[0]))
        scale = error_clip * K["lin"]
    h = "h" if network.hidden_units else ""
    return Descent(
        initial=_initial(network, basis, scale).tolist(),
        basis=basis.tolist(),
        clip=K[h + "clip"],
        error_clip=error_clip,
        step=K[h + "step"] * scale,
        round_reports=max(reports, 1),
        patience=K["rounds"],
        noise_limit=K[h + "noise"] * scale,
    )


def _basis(features: Features, spreads: list[float]) -> Floats:
    """Successive means of a signal are all but equal, and descent crawls along their differences.

    So the coordinates are the newest mean and the changes between steps, which are uncorrelated in
    a random walk. Older changes count for less, and leave more of the clip to the rest.
    """
    basis = np.diag(np.full(len(features.names), K["time"]))
    basis[0, 0], first = 1, 1
    for lags, spread in zip(features.lags, spreads, strict=True):
        unit = (lags.range[1] - lags.range[0]) / 2 / spread
        basis[first, first] = K["level"] * unit
        basis[0, first] = -K["level"] * unit * scaled(np.array(lags.centre), lags.range)
        for lag in range(1, lags.count):
            size = K["change"] * unit / lag ** K["fade"]
            basis[first + lag - 1 : first + lag + 1, first + lag] = -size, size
        first += lags.count + 1
        basis[first - 1, first - 1] = K["missing"]
    return basis


def _initial(network: Network, basis: Floats, scale: float) -> Floats:
    """Zeros; but hidden units must differ, or they would all learn the same."""
    units = network.hidden_units
    if not units:
        return np.zeros(network.size)
    inner = np.random.default_rng(0).normal(0, K["hin"], (units, network.features))
    inner[:, 0] = K["hbias"] * np.linspace(-1, 1, units)
    outer = K["hout"] * scale / math.sqrt(units) * (-1.0) ** np.arange(units)
    return np.concatenate([(inner @ basis.T).ravel(), [0], outer])
