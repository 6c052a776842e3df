"""From noisy histograms to distributions that can be drawn from.

Most bins of a heart-rate histogram are all but empty, and lie above the mean. Keeping the positive
half of their noise would add several bpm. So a long span's histogram decides which bins hold
anyone, a short span's is drawn towards it as far as its noise demands, and the released mean,
which is free of that bias, has the last word.
"""

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.special import ndtr, softmax

from hushbeat_core.arrays import Floats

# Distributions are kept as their quantiles at these standard-normal scores.
SCORES = np.linspace(-4, 4, 161)
_POINTS = 320
_BEYOND_DOUBT = 4.0  # deviations of noise
_DRIFT = 0.4  # how far a bin's share may be expected to differ from the usual, as a part of it
_LEAST_SD = 1e-4  # rows are rounded to this


def usual_shares(shares: Floats, sds: Floats) -> Floats:
    """Keep the run of bins around the likeliest that stand above their noise, and any clear one."""
    clearance = shares / np.maximum(sds, _LEAST_SD)
    peak = clearance.argmax()
    breaks = np.cumsum(clearance < min(1, clearance[peak]))
    kept = shares * (((breaks == breaks[peak]) & (clearance >= 1)) | (clearance > _BEYOND_DOUBT))
    kept[peak] = max(shares[peak], _LEAST_SD)
    usual: Floats = kept / kept.sum()
    return usual


def quantiles(edges: Floats, usual: Floats, shares: Floats, sds: Floats, means: Floats) -> Floats:
    """Rows by `SCORES`, from rows of noisy bin shares and means. NaN is not released."""
    steps = np.linspace(edges[0], edges[-1], _POINTS + 1)
    bpm = (steps[1:] + steps[:-1]) / 2

    def smooth(rows: Floats) -> Floats:
        cdf = np.cumsum(np.pad(rows, ((0, 0), (1, 0))), axis=1)
        masses: Floats = np.maximum(np.diff(PchipInterpolator(edges, cdf, axis=1)(steps)), 0)
        return masses

    def blended(prior: Floats) -> Floats:
        noise = np.maximum(sds, _LEAST_SD)
        trust = (_DRIFT * prior) ** 2 / ((_DRIFT * prior) ** 2 + noise**2)
        trust[np.abs(shares - prior) > _BEYOND_DOUBT * noise] = 1
        rows = np.where(np.isnan(shares), prior, prior + trust * (shares - prior)) + 1e-9 * usual
        return smooth(rows / rows.sum(axis=1, keepdims=True))

    prior = np.tile(usual, (len(shares), 1))
    tilted = _tilted(smooth(prior), bpm, np.where(np.isnan(means), blended(prior) @ bpm, means))
    bins = np.eye(len(usual))[np.searchsorted(edges, bpm) - 1]
    masses = blended(tilted @ bins)
    masses = _tilted(masses, bpm, np.where(np.isnan(means), masses @ bpm, means))
    cdfs = np.cumsum(np.pad(masses, ((0, 0), (1, 0))), axis=1)
    return np.array([np.interp(ndtr(SCORES), cdf, steps) for cdf in cdfs])


def widened(rows: Floats, factor: float) -> Floats:
    """Quantiles with the same mean and `factor` times the spread, in ratios to stay positive."""
    weights = softmax(-(SCORES**2) / 2)
    wide = np.maximum(rows, 1) ** factor
    scaled: Floats = wide * (rows @ weights / (wide @ weights))[:, None]
    return scaled


def _tilted(masses: Floats, bpm: Floats, means: Floats) -> Floats:
    """The nearest distributions, in relative entropy, that have these means. By bisection."""
    logs = np.log(np.maximum(masses, 1e-300))
    slopes, step = np.zeros((len(masses), 1)), 1.0
    for _ in range(20):
        slopes += step * np.sign(means - softmax(logs + slopes * bpm, axis=1) @ bpm)[:, None]
        step /= 2
    tilted: Floats = softmax(logs + slopes * bpm, axis=1)
    return tilted
