"""The number that a device makes of a signal's readings, against plain Python."""

import statistics

import numpy as np
import pytest

from hushbeat_privacy.measurements import Measurement
from hushbeat_privacy.observations import Observations, SignalMinutes
from hushbeat_privacy.questions.conditions import Condition
from hushbeat_privacy.signals import BUILT_IN, HEART_RATE, RESTING_BPM, STEPS
from support.plans import DAY_ONE

pytestmark = pytest.mark.filterwarnings("error")
NAN, HOUR, DAY = np.nan, 3600, 86_400
PLAIN = {
    "mean": statistics.fmean,
    "sum": sum,
    "least": min,
    "greatest": max,
    "last": lambda values: values[-1],
    "median": statistics.median,
    "p12.5": lambda values: np.percentile(values, 12.5),
}


def readings(by_time, counts=1):
    """One person's, by seconds from midnight."""
    times, means = np.array(list(by_time), int), np.array([list(by_time.values())], float)
    return SignalMinutes(DAY_ONE, DAY_ONE + times, means, np.broadcast_to(counts, times.shape))


def one(measurement, minutes, earlier=()):
    days = {measurement.daily_key: np.array([earlier], float)}
    return measurement.observe(Observations(1, {measurement.signal.name: minutes}, {}, days))[0]


@pytest.mark.parametrize("reduce", PLAIN)
@pytest.mark.parametrize("hours", [None, (0, 6), (22, 6), (5.5, 5.75), (0, 24)])
def test_every_reduction_within_any_hours(reduce, hours):
    random = np.random.default_rng(0)
    bpm = np.where(random.random((20, 1440)) < random.random((20, 1)) ** 4, 0, NAN)
    bpm += random.uniform(40, 180, bpm.shape)
    bpm[0] = NAN
    since, until = (60 * hour for hour in hours or (0, 24))
    inside = [
        (since <= m < until) if since < until else not until <= m < since for m in range(1440)
    ]
    kept = [[value for value in row[inside] if value == value] for row in bpm]

    measurement = Measurement(signal=HEART_RATE, reduce=reduce, hours=hours)
    values = measurement.reduced(SignalMinutes.steady(DAY_ONE, DAY_ONE + DAY, bpm))

    np.testing.assert_allclose(values, [PLAIN[reduce](row) if row else NAN for row in kept])


def test_a_mean_and_a_sum_count_each_reading_and_the_rest_go_by_minutes():
    minutes = readings({0: 60, 60: 90}, counts=[3, 1])
    values = [one(Measurement(signal=HEART_RATE, reduce=way), minutes) for way in list(PLAIN)[:4]]
    assert values == [67.5, 270, 60, 90]
    assert one(Measurement(signal=STEPS, reduce="greatest"), minutes) == 180


def test_the_mean_of_an_additive_signal_is_that_of_the_days_that_have_a_total():
    week = readings({HOUR: 1000, 2 * HOUR: 3000, DAY: 0, 2 * DAY: NAN, 5 * DAY: 8000})
    assert one(Measurement(signal=STEPS), week) == 4000
    assert one(Measurement(signal=STEPS, reduce="sum"), week) == 12_000
    assert one(Measurement(signal=STEPS), readings({0: 0})) == 0
    assert np.isnan(one(Measurement(signal=STEPS), readings({})))


@pytest.mark.parametrize(
    ("today", "earlier", "change"),
    [
        (70, [60, 90, 62, 61], 8.5),
        (70, [NAN, 64, NAN, 60], 8),
        (70, [NAN, 64, NAN, NAN], NAN),
        (NAN, [60, 60, 60, 60], NAN),
        (67.1, [62.1] * 4, 5),
    ],
)
def test_a_baseline_is_the_median_of_half_of_the_days_or_more(today, earlier, change):
    measurement = Measurement(signal=RESTING_BPM, baseline_days=4)
    np.testing.assert_equal(one(measurement, readings({0: today}), earlier), change)
    assert measurement.baseline_days_of(10 * DAY + HOUR) == range(6, 10)


def test_minutes_that_are_left_out_break_a_run():
    def held(times, **keys):
        people = Observations(1, {"heart_rate": readings(dict.fromkeys(times, 130))}, {})
        condition = Condition(above=120, below=None, minutes=3, **keys)
        return condition.holds(Measurement(signal=HEART_RATE, hours=(23, 1)), people)[0]

    across_the_gap = [HOUR - 120, HOUR - 60, 23 * HOUR]
    assert [held([0, 60, 120]), held([0, 60]), held(across_the_gap)] == [1, 0, 0]
    assert held(across_the_gap, consecutive=False) == 1
    assert np.isnan(held([12 * HOUR]))


def test_zero_is_a_reading_of_steps_alone():
    zero = {name for name, signal in BUILT_IN.items() if signal.is_reading(np.zeros(1))[0]}
    assert zero == {"steps"}
    assert not STEPS.is_reading(np.array([NAN, np.inf, -1])).any()


@pytest.mark.parametrize(("mean", "spread"), [(66, 7), (8000, 5500), (40, 20), (96, 1)])
def test_a_prior_has_the_mean_and_spread_that_it_is_given(mean, spread):
    assert STEPS.with_prior(mean, spread).prior_moments() == pytest.approx((mean, spread), rel=0.02)
