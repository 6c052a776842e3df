"""Stores of a plan that trains a model, which are quick to make."""

import numpy as np

from hushbeat_releases.store import Store
from support.browser import release
from support.learning import WITH_LOSS
from support.plans import DAY_ONE, make_lock


def model_store(path, seconds, **changes):
    """Released for so long, as if every report pulled the weights the same way."""
    lock = make_lock(**{**WITH_LOSS, **changes})
    with Store.create(path, lock) as store:
        store.begin(DAY_ONE)
        train_until(store, DAY_ONE + seconds)
    return path


def train_until(store, until):
    lock, features = store.lock, {}
    for number, question in enumerate(lock.questions):
        if learner := question.collector.learner:
            features[number] = question.reference.typical_features()
            features[number][: len(learner.initial)] = np.linspace(1, -1, len(learner.initial))
    each = lock.plan.expected_reports(0)
    release(store, until, reports=lambda start, cohort: each, seed=1, features=features)
