"""The built-in people. Seeds are fixed, so no test here can raise a false alarm by chance."""

import numpy as np
import pytest

from hushbeat_core.errors import UserError
from hushbeat_device_sim.people import persistent_normals, populate
from hushbeat_device_sim.people.traits import age_range

COHORTS = ["18-39", "40-64", "65+"]
START = 20_000 * 86_400
MINUTE = START // 60


@pytest.fixture(scope="module")
def million():
    return populate(COHORTS, 1_000_000, start=START, seed=1)


@pytest.fixture(scope="module")
def two_days(million):
    return million.minutes(MINUTE, 2880)


@pytest.mark.parametrize("devices", [1, 2, 7, 1000, 100_001])
def test_devices_are_split_evenly_over_cohorts_and_profiles(devices):
    people = populate(COHORTS, devices, start=START)
    sizes = np.bincount(people.cohort_of_profile[people.profile_of_device], minlength=3)
    wearers = np.bincount(people.profile_of_device)
    assert sizes.sum() == devices
    assert np.ptp(sizes) <= 1
    assert len(wearers) == len(people.cohort_of_profile) <= min(devices, 4000)
    assert wearers.min() >= 1
    assert np.ptp(wearers) <= 1
    assert people.profile_of_device.dtype == np.int32
    assert people.active(START).sum() == devices
    assert not people.delays(np.arange(devices), START).any()


@pytest.mark.parametrize("devices", [0, -1, 10**12])
def test_an_impossible_fleet_is_refused(devices):
    with pytest.raises(UserError, match="Ask for 1 to"):
        populate(COHORTS, devices, start=START)


def test_answers_depend_on_seed_and_time_but_not_on_order():
    one, same, other = (populate(COHORTS, 9, start=START, seed=seed) for seed in (1, 1, 2))
    whole = one.minutes(MINUTE - 100, 4000)
    for first, count in (3000, 1000), (90, 20), (1539, 2), (5, 0):
        part = same.minutes(MINUTE - 100 + first, count)
        np.testing.assert_array_equal(part, whole[:, first : first + count])
    assert whole.dtype == np.float32
    assert not np.array_equal(other.minutes(MINUTE - 100, 4000), whole, equal_nan=True)


def test_changing_an_answer_does_not_change_the_next():
    people = populate(COHORTS, 9, start=START, seed=1)
    people.minutes(MINUTE, 1440)[:] = 0
    assert np.nanmin(people.minutes(MINUTE, 1440)) >= 35


def test_midnight_is_no_more_abrupt_than_the_minutes_around_it(two_days):
    near = two_days[:, 1430:1450]
    steps = np.nanmean(np.abs(np.diff(near)), axis=0)
    flips = np.diff(np.isnan(near)).mean(axis=0)
    unrelated = np.nanmean(np.abs(two_days[:, 1439] - two_days[:, 0]))
    assert steps[9] < 1.15 * np.median(steps) < unrelated / 2
    assert flips[9] < 2 * np.median(flips)


def test_people_sleep_and_take_the_device_off(two_days):
    assert np.nanmean(two_days[:, 600:1200]) - np.nanmean(two_days[:, 180:300]) > 15
    assert 0.05 < np.isnan(two_days).mean() < 0.2


def test_a_cohorts_mean_hardly_changes_from_day_to_day(million, two_days):
    oldest = two_days[million.cohort_of_profile == 2]
    means = np.nanmean(oldest.reshape(-1, 2, 96, 15), axis=(0, 3))
    assert np.sqrt(np.mean(np.diff(means, axis=0) ** 2)) < 0.45


def test_ages_fit_their_cohorts_and_lower_heart_rate_a_little(million, two_days):
    age = million.attributes(START)["age"]
    for cohort, (youngest, oldest) in enumerate([(18, 39), (40, 64), (65, 85)]):
        own = age[million.cohort_of_profile == cohort]
        assert youngest <= own.min() < youngest + 1
        assert oldest - 1 < own.max() <= oldest
    np.testing.assert_array_equal(age, million.attributes(START + 10**7)["age"])
    slope, _ = np.polyfit(age, np.nanmean(two_days, axis=1), 1)
    assert slope == pytest.approx(-0.1, abs=0.03)


@pytest.mark.parametrize(
    ("name", "years"),
    [
        ("Age 20–29", (20, 29)),
        ("30 to 49 years", (30, 49)),
        ("80+", (80, 90)),
        ("under 30", (18, 29)),
        ("over 60", (60, 85)),
        ("north", (18, 85)),
        ("2023-2024", (18, 85)),
        ("40-20", (18, 85)),
    ],
)
def test_cohort_names_that_look_like_ages(name, years):
    assert age_range(name) == years


def test_the_resting_rate_shows_at_night(million, two_days):
    night = two_days[:, 240]
    worn = np.isfinite(night)
    assert np.corrcoef(million.attributes(START)["resting_bpm"][worn], night[worn])[0, 1] > 0.5


def test_the_days_workout_shows_in_its_heart_rate(million, two_days):
    workout = million.attributes(START)["workout"]
    high = (two_days[:, :1440] > 120).sum(axis=1) >= 10
    kinds = {"none", "walking", "running", "cycling", "swimming", "strength", "yoga"}
    assert set(workout) == kinds
    assert high[workout == "running"].mean() > 0.7 > high[workout == "yoga"].mean()
    assert high[workout == "none"].mean() < 0.2
    assert (workout != million.attributes(START + 86_400)["workout"]).mean() > 0.5


def test_persistent_normals_are_standard_persistent_and_independent():
    series = persistent_normals(2500, 1500, seed=3)
    assert series.shape == (2500, 1500)
    assert np.abs(series.mean(axis=0)).max() < 0.1
    assert np.abs(series.std(axis=0) - 1).max() < 0.07
    by_lag = [np.corrcoef(series[:, 1439], series[:, at])[0, 1] for at in (1440, 1454, 0)]
    assert 0.95 > by_lag[0] > 0.85 > by_lag[1] > 0.5 > by_lag[2] > 0.3
    for others in series[1:1001:2], series[2000:]:
        assert abs(np.corrcoef(series[:1000:2, 7], others[:, 7])[0, 1]) < 0.2
    np.testing.assert_array_equal(*(persistent_normals(3, 5, seed=1) for _ in range(2)))
