"""Estimates are unbiased, and their variances are honest. benchmarks/questions.py is stricter."""

from dataclasses import replace

import numpy as np
import pytest

from hushbeat_privacy.estimates import Totals
from support.plans import DAILY, EXACT, RESTING, make_lock
from support.questions import KINDS, by_name, lock_of, some_people, summed, surveyed

pytestmark = pytest.mark.slow

RUNS = 300


def scores(question, totals, truth):
    """Statistics by runs: each error in units of its stated deviation."""
    read = question.collector.estimate(totals)
    return np.array([(read[n].value - v) / np.sqrt(read[n].variance) for n, v in truth.items()])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("budget", [{}, EXACT], ids=["noisy", "exact"])
def test_errors_are_as_large_as_stated(kind, budget):
    """The bounds lie 5.5 standard errors out or more: a false alarm once in 100,000 runs."""
    each = 15
    if not budget and kind == "number":
        each = 100
    elif not budget and kind in ("heart-rate", "regression", "salient-points", "two-signals"):
        # A ratio needs a clear denominator, and more ε gives one for less work than more reports.
        each, budget = 30, {"device__epsilon_per_period": 6.0, "release__epsilon_per_period": 3.0}
    lock = lock_of(kind, expected_devices=400 * each, **budget)
    question = lock.questions[-1]
    answers = question.client.observe(some_people())
    truth = question.reference.truth(answers, np.ones(200))

    errors = scores(question, surveyed(lock, answers, each, RUNS), truth)

    assert np.abs(errors.mean(axis=1)).max() < 0.4
    assert errors.std(axis=1).min() > 0.68
    assert errors.std(axis=1).max() < 1.3


@pytest.mark.parametrize("kind", ["yes-no", "direct", "threshold", "bands"])
def test_leaving_out_the_sampling_error_would_show(kind):
    lock = lock_of(kind, device__epsilon_per_period=8.0, release__epsilon_per_period=8.0)
    question = lock.questions[-1]
    answers = question.client.observe(some_people())
    census = replace(surveyed(lock, answers, 15, RUNS), sampling_rate=1.0)
    assert scores(question, census, question.reference.truth(answers, np.ones(200))).std() > 2


@pytest.mark.parametrize("kind", ["yes-no", "direct", "threshold", "bands", "codes"])
def test_without_noise_a_census_is_exact(kind):
    question = lock_of(kind, **EXACT).questions[-1]
    answers = question.client.observe(some_people())
    sums = summed(question, answers, np.zeros(200), 1)
    totals = replace(surveyed(lock_of(kind, **EXACT), answers, 1), sums=sums * 1.0)
    for name, value in question.reference.truth(answers, np.ones(200)).items():
        assert question.collector.estimate(totals)[name].value == pytest.approx(value, abs=1e-9)


@pytest.mark.parametrize("outputs", [["sd"], ["sd", "histogram"]], ids=["alone", "with bins"])
@pytest.mark.parametrize("values", [[64.0, 64.0], [61.3, 62.9], [40.0, 100.0]], ids=str)
def test_an_optimal_table_gives_the_sd_without_bias_however_values_bunch(outputs, values):
    """Rounding between two knots would add up to 3.5 to the variance."""
    asked = [{**RESTING, "statistics": outputs, "histogram_bins": 3}]
    (question,) = make_lock(**{**DAILY, "question": asked}, device__mechanism="optimal").questions
    encoding, inputs = question.encoding, question.grid.rounding(np.array(values)).mean(axis=0)
    sums = 1e9 * inputs @ encoding.table.probabilities @ encoding.feature_matrix

    read = by_name(question.collector.estimate(Totals(sums[None], np.zeros(1), 1.0)))

    assert read["resting.mean"].value[0] == pytest.approx(np.mean(values), abs=0.005)
    assert read["resting.sd"].value[0] ** 2 == pytest.approx(np.var(values), abs=0.1)


def test_a_census_counts_the_error_of_rounding():
    """At a huge ε little else is left. The bounds are as above."""
    asked = [{**RESTING, "statistics": ["sd"]}]
    lock = make_lock(**{**DAILY, "question": asked}, **EXACT)
    (question,), answers = lock.questions, np.random.default_rng(0).normal(65, 8, (200, 1))
    truth = question.reference.truth(answers.clip(40, 100), np.ones(200))
    errors = scores(question, surveyed(lock, answers.clip(40, 100), 1, RUNS), truth)
    assert 0.68 < errors.std(axis=1).min() <= errors.std(axis=1).max() < 1.3
