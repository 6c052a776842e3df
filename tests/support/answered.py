"""Stores filled from answers that a test chooses, by the real client and the lock's strategy.

To be quick there is no log and no job, and the release noise is numpy's at the lock's scale.
The client draws from the test's generator too, so a seeded test raises no false alarm.
"""

from types import SimpleNamespace
from unittest import mock

import numpy as np

from hushbeat_privacy import randomness
from hushbeat_releases.store import Level, Store
from support.plans import DAY_ONE


def answered_store(path, lock, answers, periods, random):
    """An open store. See `release`."""
    store = Store.create(path, lock)
    store.begin(DAY_ONE)
    release(store, answers, periods, random)
    return store


def release(store, answers, periods, random, *, number=0, revision=0, last_spans=None):
    """The next periods of one question, the last of them perhaps only in part.

    `answers(start)` gives, for each cell, the answers of those who report on that span.
    """
    lock, series = store.lock, (number, revision)
    question, span, period = (
        lock.questions[number],
        lock.span_seconds(number),
        lock.plan.time.period,
    )
    since, client, features = (
        store.progress().next_span[series],
        question.client,
        question.aggregator.features,
    )
    deviations, levels = np.sqrt(lock.noise_variances(number)), []
    until = since + (periods - 1) * period + (last_spans * span if last_spans else period)
    for first in range(since, until, period):
        by_span = [answers(start) for start in range(first, min(first + period, until), span)]
        each = [np.asarray(some, float) for by_cell in by_span for some in by_cell]
        groups = np.repeat(np.arange(len(each)), list(map(len, each)))
        with mock.patch.object(randomness, "os", SimpleNamespace(urandom=random.bytes)):
            symbols = client.perturb(np.concatenate(each)[:, None])
        leaves = features.tally(symbols, groups, len(each)).reshape(len(by_span), -1)
        for level, due, sums in lock.strategy_of(number).nodes(leaves, 0):
            noisy = np.rint(random.normal(sums, deviations[level])).astype(np.int64)
            levels.append(Level(level, first + due * span, noisy))
    store.write(series, since, until, levels)


def sample(values, lock, random, number=0):
    """The values of those people who report on one span."""
    return values[random.random(len(values)) < lock.plan.sampling_rate(number)]
