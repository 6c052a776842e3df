"""Chains of stores, filled with the sums that a simulated fleet would give."""

import numpy as np

from hushbeat_releases.store import Level, Store
from hushbeat_releases.succession import create_successor
from support.plans import DAY_ONE, RESTING, make_lock

DAY, HOUR = 86_400, 3600
_PEOPLE = np.linspace(-15, 15, 301)
AT = DAY_ONE + 4 * DAY
OLD = {"version": 2, "name": "old", "time__window": "3h", "heart_rate__zone_edges_bpm": [60, 80]}
NEW = {**OLD, "name": "new"}
GROWN = {**NEW, "cohorts": ["a", "b", "c"], "question": [{**RESTING, "span": "period"}]}


def steady(cohort, start):
    return 70.0


def fever(cohort, start):
    """All but cohort a run high through the day of the hand-over."""
    return 70.0 + 8 * (cohort != "a" and AT <= start < AT + DAY)


def across(folder, new, old=OLD, bpm=fever, **options):
    """Four days under one plan, and three under the next."""
    return make_chain(folder, [(make_lock(**old), 4), (make_lock(**new), 3)], bpm, **options)


def make_chain(folder, plans, bpm=steady, devices=200_000, seed=1):
    """The addresses of a store for each pair of a lock and its days, from `DAY_ONE` on.

    Each cohort has so many devices. They are spread evenly within 15 of `bpm(cohort, start)`, and
    that is their answer to every question, which must be a number.
    """
    random, stores, at = np.random.default_rng(seed), [], DAY_ONE
    for number, (lock, days) in enumerate(plans):
        path = folder / f"{number}.db"
        store = create_successor(stores[-1], path, lock, at) if stores else Store.create(path, lock)
        store.begin(at)
        at = store.progress().since
        fill(store, at, at := at + days * DAY, bpm, devices, random)
        stores.append(store)
    for store in stores:
        store.close()
    return [store.address for store in stores]


def fill(store, since, until, bpm, devices, random):
    """Releases revision 0 of whole periods."""
    lock, period = store.lock, store.lock.plan.time.period
    for number, question in enumerate(lock.questions):
        span, rate = lock.span_seconds(number), lock.plan.sampling_rate(number)
        for first in range(since, until, period):
            starts = range(first, first + period, span)
            means = np.array([[bpm(one, at) for one in lock.plan.cohorts] for at in starts])
            distinct, places = np.unique(means, return_inverse=True)
            shares = np.array([_symbol_shares(question, mean) for mean in distinct])[places]
            counts = random.multinomial(random.binomial(devices, rate, means.shape), shares)
            leaves = (counts @ question.encoding.feature_matrix).reshape(len(starts), -1)
            scales = lock.noise_scales[number]
            levels = [
                Level(level, first + due * span, random.normal(sums, scales[level]).round())
                for level, due, sums in lock.strategy_of(number).nodes(leaves.astype(np.int64), 0)
            ]
            store.write((number, 0), first, first + period, levels)


def _symbol_shares(question, mean):
    """A third of devices have no value."""
    grid = question.grid
    inputs = 2 / 3 * grid.rounding(np.clip(mean + _PEOPLE, *question.options.range)).mean(axis=0)
    inputs[-1] = 1 / 3
    return inputs @ question.encoding.table.probabilities
