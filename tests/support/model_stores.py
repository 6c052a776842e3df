"""Plans that train a model, and stores of them that are quick to make."""

import numpy as np

from hushbeat_releases.store import Store
from support.browser import release
from support.plans import DAY_ONE, make_lock

HIGH = {
    "name": "high",
    "kind": "model",
    "model": "logistic",
    "above": 100,
    "features": [{"last": "15m", "every": "5m", "range": [40, 160]}],
    "loss_share": 0.1,
}
LEARNING = {"version": 2, "heart_rate": None, "expected_devices": 200_000, "question": [HIGH]}


def model_store(path, seconds, **changes):
    """Released for so long, as if every report pulled the weights the same way."""
    lock = make_lock(**{**LEARNING, **changes})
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
