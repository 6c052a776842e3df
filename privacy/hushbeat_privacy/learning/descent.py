"""From the running sum of gradients to weights, as in DP-FTRL (Kairouz and others, 2021).

The weights are the initial ones less a multiple of that sum, which is dual averaging. They depend
on nothing else, so noise that the tree cancels in the running sum never reaches them.
"""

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

# These were chosen on the built-in people. They reach a model only through its lock.
# The basis: the newest mean and the latest change, each in spreads, and the other features.
_LEVEL, _CHANGE, _MISSING, _TIME_OF_DAY = 1.4, 0.25, 0.6, 0.2
_FADING = 1.4  # a change counts less by this power of its age
_CLIP, _STEP, _NOISE_LIMIT, _PATIENCE = 1.4, 3.0, 0.4, 96.0
# A hidden layer's slopes are spread over more weights, so the clip leaves less of each.
_HIDDEN_GAIN = 2.0
_HIDDEN_REACH = 1.5  # the outermost units start this far from the centre
_UNIT_SCALE, _UNIT_SCALE_FOR_SQUARED_ERROR = 1.5, 0.4
# Squared error curves far more sharply than the log loss of a good classifier.
_SQUARED_ERROR_GAIN = 0.12
_ERROR_SPREADS = 2.0
_HARMLESS_ROUNDS = 3.0


class Descent(Section):
    """How gradients are scaled and clipped on a device, and how far they move the weights."""

    initial: tuple[Number, ...]
    # Features by features. Gradients travel in the coordinates of `features @ basis`.
    basis: tuple[tuple[Number, ...], ...]
    unit_scale: Positive  # and those of the output's weights on hidden units, times this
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
        slopes = self._in_basis(slopes, np.array(self.basis))
        lengths = np.maximum(np.linalg.norm(slopes, norm, axis=1), self.clip)
        gradients: Floats = slopes * (np.clip(errors / self.error_clip, -1, 1) / lengths)[:, None]
        return gradients

    def weights(self, sums: Floats, variances: Floats, reports: Floats, rounds: Ints) -> Floats:
        """From sums of `gradients`, the variance of their noise, and the reports behind them."""
        # A fleet far larger than expected would otherwise overshoot in every round.
        in_round = np.maximum(self.round_reports, reports / np.maximum(2 * rounds, 1))
        steady = in_round * (in_round + reports / self.patience) / self.step**2
        moves = sums / np.sqrt(steady + variances / self.noise_limit**2)[:, None]
        weights = self.initial - self._in_basis(moves, np.transpose(self.basis))
        return np.clip(weights, -MAX_WEIGHT, MAX_WEIGHT)

    def _in_basis(self, rows: Floats, basis: Floats) -> Floats:
        """Each block of weights on the features times the basis, and the rest times the scale."""
        blocks = (rows.shape[1] + 1) // (len(basis) + 1)
        *on_features, on_units = np.hsplit(rows, len(basis) * np.arange(1, blocks + 1))
        return np.hstack([*(block @ basis for block in on_features), self.unit_scale * on_units])


def design(
    features: Features,
    target: Target,
    network: Network,
    spreads: list[float],
    reports: float,
    stale_rounds: float,
) -> Descent:
    """From public facts alone.

    They are the signals' expected spreads, the target's last; a round's expected reports; and by
    how many rounds the devices' models lag.
    """
    basis = _basis(features, spreads[:-1])
    error_clip, gain = 1.0, _HIDDEN_GAIN if network.hidden_units else 1.0
    if target.range:
        half = (target.range[1] - target.range[0]) / 2
        error_clip = min(max(_ERROR_SPREADS * spreads[-1] / half, 0.1), 2.0)
        gain *= _SQUARED_ERROR_GAIN * error_clip
    # A step is taken again in each round until its effect shows, so it must shrink with the lag.
    harmless = _HARMLESS_ROUNDS / (_HIDDEN_GAIN if network.hidden_units else 1)
    return Descent(
        initial=_initial(features, network, basis).tolist(),
        basis=basis.tolist(),
        unit_scale=_UNIT_SCALE_FOR_SQUARED_ERROR if target.range else _UNIT_SCALE,
        clip=_CLIP,
        error_clip=error_clip,
        step=_STEP * gain * harmless / max(harmless, stale_rounds),
        round_reports=max(reports, 1),
        patience=_PATIENCE,
        noise_limit=_NOISE_LIMIT * gain,
    )


def _basis(features: Features, spreads: list[float]) -> Floats:
    """Successive means of a signal are all but equal, and descent crawls along their differences.

    So the coordinates are the newest mean and the changes between steps, which are uncorrelated in
    a random walk. Older changes count for less, and leave more of the clip to the rest.
    """
    basis = np.diag([1.0] + [_TIME_OF_DAY] * (len(features.names) - 1))
    for lags, spread, newest in zip(features.lags, spreads, features.newest, strict=True):
        unit = (lags.range[1] - lags.range[0]) / 2 / spread
        basis[newest, newest] = _LEVEL * unit
        basis[0, newest] = -_LEVEL * unit * scaled(np.array(lags.centre), lags.range)
        for lag in range(1, lags.count):
            size = _CHANGE * unit / lag**_FADING
            basis[newest + lag - 1 : newest + lag + 1, newest + lag] = -size, size
        basis[newest + lags.count, newest + lags.count] = _MISSING
    return basis


def _initial(features: Features, network: Network, basis: Floats) -> Floats:
    """A model whose output is 0.

    Hidden units must differ, or all would learn the same. Each starts as a step at its own level
    of one signal's newest mean, and the signals take turns.
    """
    units = network.hidden_units
    inner = np.zeros((units, network.features))
    inner[:, 0] = np.linspace(-_HIDDEN_REACH, _HIDDEN_REACH, units)
    inner[np.arange(units), np.resize(np.array(features.newest), units)] = 1
    return np.append(inner @ basis.T, np.zeros(network.features + units))
