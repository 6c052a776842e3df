"""Learns each series' scales from its own releases, and gives its smoothed curve."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from hushbeat_core.arrays import Bools, Floats
from hushbeat_core.times import DAY
from hushbeat_privacy.between_people import widest_spread
from hushbeat_privacy.statistics import Statistic
from hushbeat_releases.smoothing.evidence import Evidence
from hushbeat_releases.smoothing.process import Component, Process
from hushbeat_releases.smoothing.timescales import Timescales

# Round first guesses at the scales, in standard deviations between people. Each weighs as much as
# `_GUESS_WEIGHT` observations, which keeps a scale from falling to zero on scant evidence.
_GUESSES = {
    Component.LEVEL: 10.0,
    Component.BROAD: 0.5,
    Component.MIDDLE: 0.2,
    Component.FINE: 0.05,
    Component.SLOW: 0.1,
    Component.QUICK: 0.1,
    Component.FRESH: 0.03,
}
_GUESS_WEIGHT, _WEEKLY_AGAINST_DAILY = 1.0, 0.2
_UNSEEN_ROUGHNESS = 0.1
_ROUNDS = 8
# Where the quick component lies more than this many of its scales from zero, its scale grows.
_UNUSUAL = 1.5
_LEAST_CHANGES_A_SPREAD, _LEAST_SHARE = 10, 0.01
# Bounds on a window's noise, in the same unit as the guesses, that keep the inverses accurate.
_LEAST_NOISE, _MOST_NOISE = 1e-6, 1e3


def fit(process: Process, evidence: Evidence, statistic: Statistic) -> tuple[Floats, Floats]:
    """The value and its variance, each as groups by windows.

    Every round moves the scales towards the likeliest (MacKay, 1992), lets unusual hours vary more
    than the rest, and takes the ratio's linear form at the newest curve.
    """
    noise = evidence.report_variance + evidence.release_gain**2 * process.window_noise
    level = np.average(evidence.rough, 1, 1 / np.clip(noise, 1e-30, 1e30), keepdims=True)
    unit = _spread(statistic, level[:, 0])[:, None]
    heard = noise < (unit * _MOST_NOISE) ** 2
    variance = np.where(heard, evidence.report_variance / unit**2, _MOST_NOISE**2) + _LEAST_NOISE**2
    gain = heard * evidence.release_gain / unit
    noise = variance + gain**2 * process.window_noise

    scales, guesses = _guesses(process.timescales, noise, heard)
    surge, curve = np.ones(heard.shape), evidence.rough
    for _ in range(_ROUNDS):
        observed = heard * (curve + evidence.top - curve * evidence.bottom - level) / unit
        found = process.posterior(observed, variance, gain, scales, surge)
        curve = np.clip(level + unit * found.mean, *statistic.limits or (-np.inf, np.inf))
        squares = scales**2 * found.energy + _GUESS_WEIGHT * guesses**2
        scales = np.sqrt(squares / (np.maximum(found.freedom, 0) + _GUESS_WEIGHT))
        scales[:, Component.LEVEL] = _GUESSES[Component.LEVEL]
        surge = _surge(found.quick / scales[:, Component.QUICK, None], process.timescales)
    # Roughness well below the noise cannot be seen, so the interval allows for one standard error
    # more of it than was learnt, as far as the value rests on other windows.
    unseen = (found.fresh_information[:, None] + _UNSEEN_ROUGHNESS**-4) ** -0.5
    borrowed = 1 - found.variance / noise
    return level + unit * found.mean, unit**2 * (found.variance + unseen * borrowed**2)


def _guesses(timescales: Timescales, noise: Floats, heard: Bools) -> tuple[Floats, Floats]:
    """For each series, the scales to start from and those to lean towards.

    The second are no larger than a window's noise, or precise releases would never be smoothed.
    """
    first = np.tile([_GUESSES[one] for one in Component], (len(noise), 1))
    if timescales.cycle > DAY:
        first[:, Component.BROAD : Component.FINE + 1] *= _WEEKLY_AGAINST_DAILY
    typical = np.sqrt(np.maximum(heard.sum(axis=1), 1) / (1 / noise).sum(axis=1))[:, None]
    capped = np.arange(len(Component)) > Component.BROAD
    return first, np.where(capped, np.minimum(first, typical), first)


def _surge(quick: Floats, timescales: Timescales) -> Floats:
    """How much more than usual each window may depart, given its departure in usual scales."""
    excess = np.maximum(quick**2 - _UNUSUAL**2, 0)
    around = uniform_filter1d(excess, timescales.quick // timescales.span | 1, mode="nearest")
    surge: Floats = np.sqrt(1 + np.maximum(around, 0))
    return surge


def _spread(statistic: Statistic, level: Floats) -> Floats:
    """The standard deviation between people that the plan expects, or that a share implies."""
    if statistic.least_change is not None:
        return np.full(len(level), _LEAST_CHANGES_A_SPREAD * statistic.least_change)
    shares = np.clip(level, _LEAST_SHARE, 1 - _LEAST_SHARE)
    return np.array([widest_spread((0, 1), share) for share in shares])
