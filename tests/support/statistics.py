"""Statistical checks. Each fails a correct implementation with a chance of `FALSE_ALARM`."""

import numpy as np
from scipy import stats

FALSE_ALARM = 1e-9


def has_variance(samples, variance):
    """Whether zero-mean Gaussian samples fit the variance, by a two-sided chi-squared test."""
    samples = np.asarray(samples, float).ravel()
    statistic = (samples**2).sum() / variance
    low, high = stats.chi2.ppf([FALSE_ALARM / 2, 1 - FALSE_ALARM / 2], len(samples))
    return low < statistic < high


def fits(counts, probabilities):
    """Whether counts fit the probabilities, by an exact binomial test on each."""
    counts, tail = np.asarray(counts), FALSE_ALARM / 2 / len(counts)
    cell = stats.binom(counts.sum(), np.clip(probabilities, 0, 1))
    return bool(np.all((cell.cdf(counts) > tail) & (cell.sf(counts - 1) > tail)))


def uncorrelated(first, second):
    return stats.pearsonr(np.ravel(first), np.ravel(second)).pvalue > FALSE_ALARM
