"""Stores of many windows from a known population, for judging which rows are shown.

The reports come from the real client and the rows from the real reader. To be quick, a window's
sums resample a pool of reports, and the noise is numpy's at the lock's scale. Resampling suits
questions that few of the devices answer in any one span, not a census.
"""

import numpy as np

from hushbeat import read_releases
from hushbeat_releases.store import Level, Store
from support.plans import DAY_ONE

POOL = 400_000


def named(question, name):
    """The record of the statistic that is exported under this name."""
    return next(one for one in question.collector.statistics if one.name == name)


def report_features(question, observations):
    """The distinct features that reports from these people have, and each one's chance."""
    symbols = question.client.perturb(observations[np.arange(POOL) % len(observations)])
    distinct, counts = np.unique(symbols, axis=0, return_counts=True)
    return question.aggregator.features.tally(
        distinct, np.arange(len(distinct)), len(distinct)
    ), counts / POOL


def filled_store(path, lock, observations, devices, *, number=0, random=None):
    """`devices[period]` is the size of each cohort in that period."""
    random, store = random or np.random.default_rng(), Store.create(path, lock)
    store.begin(DAY_ONE)
    span, period = lock.span_seconds(number), lock.plan.time.period
    features, chances = report_features(lock.questions[number], observations)
    shape = (period // span, len(lock.plan.cohorts))
    for index, size in enumerate(devices):
        reports = random.binomial(size, lock.plan.sampling_rate(number), shape)
        leaves = (random.multinomial(reports, chances) @ features).reshape(shape[0], -1)
        start, levels = DAY_ONE + index * period, []
        for level, due, sums in lock.strategy_of(number).nodes(leaves, 0):
            noisy = np.rint(random.normal(sums, lock.noise_scales[number][level]))
            levels.append(Level(level, start + due * span, noisy.astype(np.int64)))
        store.write((number, 0), start, start + period, levels)
    store.close()
    return path


def cohort_rows(store, statistic, view="window", **filters):
    """The value, low and high of each row but the fleet's. NaN where it is suppressed."""
    table = read_releases(store, view, **filters).to_pandas()
    rows = table[(table.statistic == statistic) & (table.cohort != "")]
    return rows[["value", "low", "high"]].to_numpy().T


def judge(rows, truth):
    """The share of rows shown, and the bias and coverage of those."""
    value, low, high = rows[:, ~np.isnan(rows[0])]
    if not len(value):
        return 0.0, np.nan, np.nan
    covered = (low <= truth + 1e-4) & (truth - 1e-4 <= high)
    return len(value) / rows.shape[1], value.mean() - truth, covered.mean()
