"""With no local noise and every device reporting, rounding is most of a large fleet's error."""

import numpy as np

from hushbeat_privacy.estimates import Totals
from support.plans import make_lock
from support.secure import KEYS

RUNS, DEVICES = 2000, 10**8
CENSUS = {"version": 2, "secure": KEYS, "time__window": "6h", "device": {"reports_per_period": 4}}


def coverage(lock, question):
    """Of the mean's interval, for devices spread evenly between 50 and 110 bpm."""
    random, encoding = np.random.default_rng(1), question.encoding
    people = np.linspace(50, 110, 200)
    chances = question.grid.rounding(people) @ encoding.table.probabilities
    counts = random.multinomial(DEVICES // len(people), chances, (RUNS, len(people))).sum(axis=1)
    variance = lock.noise_variances(0)[0]
    sums = random.normal(counts @ encoding.feature_matrix, variance**0.5)
    estimates = question.collector.estimate(Totals(sums, np.full(RUNS, variance), 1.0))
    (mean,) = (one for key, one in estimates.items() if key.name == "mean_bpm")
    return np.mean((mean.low <= 80) & (mean.high >= 80))


def test_a_secure_plans_heart_rate_intervals_allow_for_rounding():
    """Right intervals fail this for fewer than one seed in a million."""
    lock = make_lock(**CENSUS)
    (question,) = lock.questions
    assert 0.92 < coverage(lock, question) < 0.98
    assert coverage(lock, question.model_copy(update={"counts_rounding": False})) < 0.7
