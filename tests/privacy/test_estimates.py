"""Estimators on many simulated windows at once, with Gaussian noise at the lock's scale."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from hushbeat_privacy import advice
from hushbeat_privacy.derive import derive
from hushbeat_privacy.estimates import Totals
from hushbeat_privacy.forecast import forecast
from hushbeat_privacy.suppression import EARLIER_DAYS, HISTORY, marked_down, shown
from support.plans import make_lock, make_plan
from support.questions import by_name

pytestmark = pytest.mark.slow

RUNS = 2500
EVERYTHING = {
    "heart_rate__zone_edges_bpm": [60, 100, 140],
    "heart_rate__statistics": ["mean_bpm", "share_worn", "zones", "histogram", "quantiles"],
}


def people(mean, spread, worn):
    bpm = stats.norm.ppf(np.linspace(0.005, 0.995, 100), mean, spread).clip(40, 200)
    return np.append(bpm, np.full(round(100 / worn) - 100, np.nan))[:, None]


def release(lock, observations, copies, rate, *, noise_factor=1.0):
    """Each person stands for `copies` devices, of which each reports with a chance of `rate`."""
    random, question = np.random.default_rng(7), lock.questions[0]
    chances = question.grid.rounding(observations[:, 0]) @ question.encoding.table.probabilities
    counts = sum(random.multinomial(random.binomial(copies, rate, RUNS), row) for row in chances)
    scale = lock.noise_scales[0][0]
    noise = random.normal(0, scale * noise_factor, (RUNS, question.aggregator.width))
    sums = counts @ question.encoding.feature_matrix + noise
    return by_name(question.collector.estimate(Totals(sums, np.full(RUNS, scale**2), rate)))


def coverage(estimate, truth):
    return np.mean((estimate.low <= truth + 1e-9) & (truth - 1e-9 <= estimate.high))


# The runs are seeded; over other seeds, 92% and 98% lie seven deviations from a true 95%.
@pytest.mark.parametrize(
    ("changes", "population", "copies", "rate"),
    [
        ({}, people(78, 15, 0.65), 5000, 1 / 96),
        ({}, people(150, 20, 1.0), 5000, 1 / 96),
        ({}, people(55, 3, 0.3), 5000, 1 / 96),
        ({"device__mechanism": "optimal"}, people(62, 8, 0.5), 500, 1 / 96),
        ({"device__epsilon_per_period": 1.0}, people(78, 15, 0.65), 5000, 1 / 96),
        ({"device__epsilon_per_period": 12.0}, people(90, 30, 0.65), 5000, 1 / 96),
        ({"device__epsilon_per_period": 12.0}, people(70, 5, 0.65), 5000, 1 / 96),
        ({"time__window": "1d", "device__epsilon_per_period": 8.0}, people(78, 15, 0.9), 500, 1),
        (EVERYTHING, people(85, 20, 0.65), 5000, 1 / 96),
    ],
)
def test_intervals_cover_populations_unlike_the_prior(changes, population, copies, rate):
    lock = make_lock(**changes)
    estimates = release(lock, population, copies, rate)
    truths = lock.questions[0].reference.truth(population, np.ones(len(population)))
    for statistic, truth in truths.items():
        name, share = statistic.name, not statistic.unit
        cautious = statistic.measure == "quantile" or (share and min(truth, 1 - truth) < 0.01)
        assert 0.92 <= coverage(estimates[name], truth) <= (1 if cautious else 0.98), name
        if share:
            assert 0 <= estimates[name].low.min() <= estimates[name].high.max() <= 1


def test_the_coverage_test_rejects_twice_the_noise():
    estimates = release(make_lock(), people(78, 15, 0.65), 500, 1 / 96, noise_factor=2)
    assert coverage(estimates["mean_bpm"], 78) < 0.85


def test_an_empty_cohort_has_a_count_and_no_mean():
    estimates = release(make_lock(**EVERYTHING), people(78, 15, 1), 0, 1 / 96)
    for name in ("mean_bpm", "p50_bpm"):
        forecast_of_many = np.full(RUNS, 10.0)
        assert shown(estimates[name].clarity, forecast_of_many).mean() < 0.001
    assert 0.45 < np.mean(estimates["reports"].value < 0) < 0.55
    assert 0.92 < coverage(estimates["reports"], 0) < 0.98


def test_the_forecast_matches_a_simulation():
    lock = make_lock(cohorts=["all"], release__mechanism="independent")
    measured = np.std(release(lock, people(78, 15, 0.65), 6500, 1 / 96)["mean_bpm"].value)
    window, hour = (error for error in forecast(lock)[:4] if error.statistic == "mean_bpm")
    assert window.rmse == pytest.approx(measured, rel=0.1)
    assert hour.rmse == pytest.approx(window.rmse / 2, rel=0.05)
    assert window.sampling**2 + window.local**2 + window.release**2 == pytest.approx(window.rmse**2)


@pytest.mark.parametrize(
    ("changes", "source"),
    [
        ({}, "local"),
        ({"expected_devices": 50_000}, "release"),
        ({"device__epsilon_per_period": 10.0, "expected_devices": 10**7}, "sampling"),
    ],
)
def test_the_forecast_names_the_main_source(changes, source):
    assert forecast(make_lock(**changes))[0].dominant == source


def test_each_setting_that_a_target_needs_reaches_it():
    needs = advice.needs(make_lock(), advice.leading(make_lock()), 0.5)
    for change in (
        {"expected_devices": needs.expected_devices},
        {"time__window": needs.window},
        {"device__epsilon_per_period": needs.device_epsilon},
    ):
        assert 0.35 < forecast(make_lock(**change))[0].rmse <= 0.505
    assert needs.release_epsilon is None  # local noise alone is above the target


def test_only_small_fleets_are_steered_to_daily_windows():
    def advised(**changes):
        lock = make_lock(**changes)
        return advice.small_fleet_advice(lock, advice.leading(lock))

    assert "study.toml" in advised(expected_devices=5000)
    assert advised() is None
    assert advised(expected_devices=5000, time__window="1d") is None


def test_the_mean_is_found_wherever_its_question_stands():
    design = derive(make_plan(question=[{"name": "q", "kind": "salient-points"}]))
    curve_first = replace(design, questions=design.questions[::-1])
    assert advice.leading(design).question == 0
    assert advice.leading(curve_first).question == 1
    assert advice.leading(design, "steps") is None


@pytest.mark.parametrize(("devices", "usual"), [(7_700, False), (10_000, True)])
def test_the_forecast_says_shown_where_most_rows_are(devices, usual):
    """Both fleets are clear of the noise, and only the larger one by the forecast's margin."""
    lock = make_lock(cohorts=["all"], expected_devices=devices, release__mechanism="independent")
    question, scale, random = lock.questions[0], lock.noise_scales[0][0], np.random.default_rng(1)
    typical = question.reference.typical_features() * lock.plan.expected_reports(0)

    def clarity(noise):
        sums = random.normal(typical, noise, (RUNS, len(typical)))
        read = question.collector.estimate(Totals(sums, np.full(RUNS, scale**2), 1 / 96))
        return by_name(read)["mean_bpm"].clarity

    forecasts = [
        marked_down(clarity(scale / n**0.5), np.full(RUNS, n)) for n in (HISTORY, EARLIER_DAYS)
    ]
    share = shown(clarity(scale), np.min(forecasts, axis=0)).mean()
    assert clarity(0)[0] > 1
    assert forecast(lock)[0].shown == usual == (share > 0.5)
