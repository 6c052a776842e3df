import numpy as np

from hushbeat_device_sim.importers import Readings
from hushbeat_device_sim.people import Scenario, populate
from hushbeat_device_sim.people.recorded import MAX_PERSON_DAYS

DAY = 86_400
START = 20_000 * DAY
MINUTE = START // 60


def readings(*rows):
    person, time, bpm = np.array(rows, float).T
    return Readings(tuple(map(str, np.unique(person))), person.astype(np.int64), time, bpm)


# One person has three days with a hole between them, the other has one, before 1970.
FOUR_DAYS = readings(
    (0, 60, 61), (0, DAY + 60, 62), (0, 9 * DAY + 60, 63), (1, -5 * DAY + 60, 90)
)  # fmt: skip


def test_a_device_lives_minute_means_by_time_of_day_with_the_gaps():
    day = readings((0, 3600, 60), (0, 3659.9, 70), (0, 3660, 80), (0, DAY - 1, 99))
    bpm = populate(["all"], 1, start=START + 5000, readings=day).minutes(MINUTE, 1440)[0]
    assert {int(at): bpm[at] for at in np.flatnonzero(np.isfinite(bpm))} == {
        60: 65,
        61: 80,
        1439: 99,
    }


def test_person_days_are_spread_evenly_over_each_cohorts_devices():
    people = populate(["a", "b"], 80_000, start=START, readings=FOUR_DAYS)
    bpm = people.minutes(MINUTE + 1, 1)[people.profile_of_device, 0]
    for cohort in 0, 1:
        own = bpm[people.cohort_of_profile[people.profile_of_device] == cohort]
        values, counts = np.unique(own, return_counts=True)
        assert values.tolist() == [61, 62, 63, 90]
        assert set(counts) == {10_000}


def test_a_profile_goes_round_its_own_persons_days():
    people = populate(["all"], 4, start=START, readings=FOUR_DAYS)
    assert sorted(people.minutes(MINUTE, 4 * 1440)[:, 1::1440].tolist()) == [
        [61, 62, 63, 61],
        [62, 63, 61, 62],
        [63, 61, 62, 63],
        [90, 90, 90, 90],
    ]


def test_real_people_have_attributes():
    people = populate(["65+"], 4000, start=START, readings=FOUR_DAYS)
    attributes = people.attributes(START)
    second_person = people.minutes(MINUTE + 1, 1)[:, 0] == 90
    assert attributes["age"].min() >= 65
    assert set(attributes["resting_bpm"][second_person]) == {90}
    assert attributes["resting_bpm"][~second_person].max() < 62
    assert len(set(attributes["workout"])) == 7


def test_a_scenario_applies_on_top():
    scenario = Scenario.model_validate(
        {
            "time_zones": {"-01:00": 1},
            "cohorts": {"all": {"bpm": 2}},
            "events": [{"since": "1d", "until": "2d", "bpm": 5}],
        }
    )
    people = populate(["all"], 1, start=START, readings=readings((0, 60, 70)), scenario=scenario)
    bpm = people.minutes(MINUTE, 3 * 1440)[0]
    assert bpm[61::1440].tolist() == [72, 77, 72]
    assert np.isfinite(bpm).sum() == 3


def test_a_huge_input_is_sampled_and_each_day_stays_whole():
    days = MAX_PERSON_DAYS + 1000
    day, minute = np.divmod(np.arange(days * 111), 111)
    huge = Readings(
        tuple(map(str, range(days // 10))), day // 10, day * DAY + minute * 60.0, 50 + day / 64
    )
    bpm = populate(["all"], 10_000, start=START, seed=1, readings=huge).minutes(MINUTE, 112)
    assert (bpm[:, :111] == bpm[:, :1]).all()
    assert np.isnan(bpm[:, 111]).all()
    assert len(np.unique(bpm[:, 0])) == len(bpm) <= MAX_PERSON_DAYS
    assert abs(bpm[:, 0].mean() - huge.bpm.mean()) < 2
