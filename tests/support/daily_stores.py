"""Stores of plans with one window a period, filled with the sums that a fleet would give."""

import numpy as np

from hushbeat_releases.store import Level, Store
from support.plans import DAY_ONE


def symbol_shares(question, answers):
    """How often the real client sends each symbol for these answers."""
    symbols = question.client.perturb(np.asarray(answers, float)[:, None])[:, 0]
    return np.bincount(symbols, minlength=question.aggregator.features.alphabet[0]) / len(symbols)


def daily_store(path, lock, shares, devices, *, since=DAY_ONE, seed=1):
    """`shares` has for each question the symbols' shares, by day and then perhaps by cell."""
    store, random, plan = Store.create(path, lock), np.random.default_rng(seed), lock.plan
    store.begin(since)
    sizes = np.rint(devices * plan.cells.shares).astype(int)
    for number, by_day in enumerate(map(np.array, shares)):
        days = len(by_day)
        reports = random.binomial(sizes, plan.sampling_rate(number), (days, len(sizes)))
        counts = random.multinomial(reports, by_day.reshape(days, -1, by_day.shape[-1]))
        symbols = np.arange(counts.shape[-1], dtype=np.uint8)
        features = lock.questions[number].aggregator.features
        sums = counts @ features.tally(symbols[:, None], symbols.astype(int), len(symbols))
        noisy = np.rint(random.normal(sums, lock.noise_scales[number][0])).reshape(days, -1)
        starts = since + plan.time.period * np.arange(days)
        store.write((number, 0), since, since + days * plan.time.period, [Level(0, starts, noisy)])
    return store
