"""Estimates are unbiased, and their variances are honest. benchmarks/questions.py is stricter."""

from dataclasses import replace

import numpy as np
import pytest

from support.plans import EXACT
from support.questions import KINDS, lock_of, some_people, summed, surveyed

pytestmark = pytest.mark.slow

RUNS = 300


def scores(question, totals, truth):
    """Statistics by runs: each error in units of its stated deviation."""
    read = question.collector.estimate(totals)
    return np.array([(read[n].value - v) / np.sqrt(read[n].variance) for n, v in truth.items()])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("budget", [{}, EXACT], ids=["usual", "exact"])
def test_errors_are_as_large_as_stated(kind, budget):
    """The bounds lie 5.5 standard errors out or more: a false alarm once in 100,000 runs."""
    each = 100 if kind in ("heart-rate", "regression", "salient-points") and not budget else 15
    lock = lock_of(kind, expected_devices=400 * each, **budget)
    question = lock.questions[-1]
    answers = question.client.observe(some_people())
    truth = question.reference.truth(answers, np.ones(200))

    errors = scores(question, surveyed(lock, answers, each, RUNS), truth)

    assert np.abs(errors.mean(axis=1)).max() < 0.4
    assert errors.std(axis=1).min() > 0.68
    assert errors.std(axis=1).max() < 1.3


@pytest.mark.parametrize("kind", ["yes-no", "direct"])
def test_leaving_out_the_sampling_error_would_show(kind):
    lock = lock_of(kind, device__epsilon_per_period=8.0, release__epsilon_per_period=8.0)
    question = lock.questions[-1]
    answers = question.client.observe(some_people())
    census = replace(surveyed(lock, answers, 15, RUNS), sampling_rate=1.0)
    assert scores(question, census, question.reference.truth(answers, np.ones(200))).std() > 2


@pytest.mark.parametrize("kind", ["yes-no", "direct"])
def test_without_noise_a_census_is_exact(kind):
    question = lock_of(kind, **EXACT).questions[-1]
    answers = question.client.observe(some_people())
    sums = summed(question, answers, np.zeros(200), 1)
    totals = replace(surveyed(lock_of(kind, **EXACT), answers, 1), sums=sums * 1.0)
    for name, value in question.reference.truth(answers, np.ones(200)).items():
        assert question.collector.estimate(totals)[name].value == pytest.approx(value, abs=1e-9)
