"""Scenarios. Seeds are fixed, and shares are allowed five standard errors or more."""

from pathlib import Path

import numpy as np
import pytest

from hushbeat_core.errors import UserError
from hushbeat_core.times import parse_time
from hushbeat_device_sim.people import Scenario, load_scenario, populate
from hushbeat_schemas.documents import parse_toml

EXAMPLES = Path(__file__).parents[2] / "examples" / "scenarios"
COHORTS = ["18-39", "40-64", "65+"]
HOUR, DAY = 3600, 86_400
START = parse_time("2026-03-28")
MINUTE = START // 60
MANY = np.arange(60_000)


def people(text="", devices=60):
    scenario = parse_toml(text.encode(), Scenario, "test.toml")
    return populate(COHORTS, devices, start=START, seed=1, scenario=scenario)


def added(text, minutes=2880):
    return people(text).minutes(MINUTE, minutes) - people().minutes(MINUTE, minutes)


@pytest.mark.parametrize("name", ["fever", "heat-wave", "global-launch"])
def test_the_examples_run(name):
    scenario = load_scenario(EXAMPLES / f"{name}.toml")
    fleet = populate(COHORTS, 90, start=START, seed=1, scenario=scenario)
    assert scenario.devices >= 100_000
    assert 65 < np.nanmean(fleet.minutes(MINUTE + 1440, 1440)) < 90
    assert fleet.active(START).any()
    assert np.isfinite(fleet.delays(np.arange(90), START + 39 * HOUR)).all()


def test_the_fever_raises_one_cohort_by_five_and_changes_nothing_else():
    rise = added((EXAMPLES / "fever.toml").read_text())
    expected = np.zeros_like(rise)
    expected[people().cohort_of_profile == 2, 34 * 60 : 42 * 60] = 5
    assert np.nanmax(np.abs(rise - expected)) < 1e-4


@pytest.mark.parametrize("since", ['"2h"', '"2026-03-28T03:00+01:00"', "2026-03-28T02:00:00Z"])
def test_times_are_relative_or_absolute(since):
    rise = np.nanmean(added(f"[[events]]\nsince={since}\nuntil=2026-03-29\nbpm=3"), axis=0)
    assert np.flatnonzero(rise).tolist() == list(range(120, 1440))


def test_an_event_ramps_within_its_local_hours_for_its_share():
    event = "[[events]]\nsince='0s'\nuntil='9d'\nbpm=6\nramp='1h'\nlocal_hours=[22,4]\nshare=0.5"
    rise = added(event)
    touched = np.nanmax(rise, axis=1) > 0
    curve = np.nanmean(rise[touched], axis=0)
    assert touched.sum() == 30
    assert curve[[1319, 1350, 1380, 1500, 1650, 1680]] == pytest.approx([0, 3, 6, 6, 3, 0], abs=0.1)


def test_cohort_sizes_and_differences():
    fleet = people("[cohorts]\n'18-39'.weight=700\n'40-64'.weight=0\n'65+'.weight=301", 1001)
    assert np.bincount(fleet.cohort_of_profile[fleet.profile_of_device]).tolist() == [700, 0, 301]
    rise = np.nanmean(added("[cohorts.'40-64']\nbpm=-4", 1440), axis=1)
    assert rise == pytest.approx(-4.0 * (people().cohort_of_profile == 1), abs=1e-4)


def test_local_time_follows_a_clock_change():
    at_home = people().minutes(MINUTE, 3000)
    berlin = people("time_zones={'Europe/Berlin'=1}").minutes(MINUTE, 2880)
    change = 25 * 60
    np.testing.assert_array_equal(berlin[:, :change], at_home[:, 60 : change + 60])
    np.testing.assert_array_equal(berlin[:, change:], at_home[:, change + 120 :])


def test_a_cohort_on_the_other_side_of_the_world_sleeps_at_another_time():
    fleet = people("[cohorts.'65+']\ntime_zones={'+12:00'=1}", 300)
    bpm, away = fleet.minutes(MINUTE + 180, 60), fleet.cohort_of_profile == 2
    assert np.nanmean(bpm[away]) > np.nanmean(bpm[~away]) + 10
    morning, evening = (fleet.attributes(START + h * HOUR)["workout"] for h in (11, 13))
    assert (morning == evening)[~away].all()
    assert not (morning == evening)[away].all()


def test_growth():
    fleet = people("[membership]\ninitial_share=0.4\nfull_by='2d'", len(MANY))
    active = [fleet.active(START + day * DAY) for day in (-1, 0, 1, 2)]
    assert [own.mean() for own in active] == pytest.approx([0.4, 0.4, 0.7, 1], abs=0.012)
    assert active[2][active[1]].all()
    assert active[3].all()


def test_churn():
    fleet = people("[membership]\nchurn_per_day=0.1", len(MANY))
    active = [fleet.active(START + day * DAY) for day in (0, 1, 5)]
    assert [own.mean() for own in active] == pytest.approx([1, 0.9, 0.9**5], abs=0.012)
    assert active[1][active[2]].all()


def test_a_device_keeps_its_sync_habit():
    fleet = people("[[sync]]\nshare=0.3\nevery='4h'", len(MANY))
    now, later = fleet.delays(MANY, START), fleet.delays(MANY, START + HOUR)
    slow = now > 0
    assert slow.mean() == pytest.approx(0.3, abs=0.012)
    assert now[slow].mean() == pytest.approx(2 * HOUR, rel=0.03)
    np.testing.assert_allclose(later[slow], (now[slow] - HOUR) % (4 * HOUR), atol=1e-3)
    assert not later[~slow].any()
    np.testing.assert_array_equal(fleet.delays(MANY[::-7], START), now[::-7])
    assert fleet.delays(MANY[:0], START).shape == (0,)


def test_clocks_are_off_either_way_and_drift():
    fleet = people("[clocks]\nshare=0.5\noffset_sd='3s'\ndrift_sd_per_day='2s'", len(MANY))
    first, later = fleet.delays(MANY, START), fleet.delays(MANY, START + 2 * DAY)
    assert (first < 0).mean() == pytest.approx(0.25, abs=0.012)
    assert [own[own != 0].std() for own in (first, later)] == pytest.approx([3, 5], rel=0.03)


def test_an_outage_holds_reports_until_it_ends():
    outage = "[[outages]]\nsince='1h'\nuntil='3h'\ncohorts=['65+']\nshare=0.5\ncatch_up='10m'"
    fleet = people(outage, len(MANY))
    oldest = fleet.cohort_of_profile[fleet.profile_of_device] == 2
    delay = fleet.delays(MANY, START + HOUR)
    assert not delay[~oldest].any()
    assert (delay[oldest] > 0).mean() == pytest.approx(0.5, abs=0.02)
    assert 2 * HOUR <= delay[delay > 0].min() < delay.max() <= 2 * HOUR + 600
    assert not fleet.delays(MANY, START + HOUR - 1).any()
    assert not fleet.delays(MANY, START + 3 * HOUR).any()


def test_nothing_arrives_during_outages_that_follow_each_other():
    fleet = people(
        "sync=[{share=1,every='4h'}]\noutages=[{since='2h',until='3h'},{since='1h',until='2h'}]"
    )
    delay = fleet.delays(np.arange(60), START)
    assert not ((delay >= HOUR) & (delay < 3 * HOUR)).any()
    assert (delay == 3 * HOUR).sum() > 15


def test_attributes_and_workouts():
    text = """
        workouts = { none = 3, rowing = 1 }
        attributes.bmi = { mean = 25, sd = 4, range = [18, 40], missing = 0.2, bpm_per_unit = 0.5 }
        attributes.diet.values = { vegan = 1, other = 9 }
        [cohorts.'65+']
        age_years = [70, 75]
        workouts = { none = 1 }
        attributes.bmi = { mean = 29 }
    """
    fleet = people(text, 300)
    own, oldest = fleet.attributes(START), fleet.cohort_of_profile == 2
    assert (own["workout"][~oldest] == "rowing").mean() == 0.25
    assert set(own["workout"][oldest]) == {"none"}
    assert (own["diet"] == "vegan").mean() == 0.1
    assert np.isnan(own["bmi"][~oldest]).mean() == 0.2
    assert np.nanmin(own["bmi"]) == 18
    assert set(own["bmi"][oldest]) == {29}
    assert 70 <= own["age"][oldest].min() < own["age"].max() <= 75
    flat = people(text.replace("0.5", "0"), 300)
    rise = (fleet.minutes(MINUTE + 720, 1) - flat.minutes(MINUTE + 720, 1))[:, 0]
    assert np.nanmax(np.abs(rise - 0.5 * (own["bmi"] - 25))) < 1e-4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("version=2", "version"),
        ("devices=0", "devices"),
        ("[[event]]\nbpm=1", "Did you mean `events`"),
        ("[cohorts.'65+']\nwieght=1", "Did you mean `cohorts.*weight`"),
        ("[cohorts.old]\nbpm=1", r"'old', which the plan lacks.*'65\+'"),
        ("outages=[{since='1h',until='2h',cohorts=['old']}]", "'old', which the plan lacks"),
        ("events=[{since='2h',until='1h',bpm=1}]", "Put until after since"),
        ("events=[{since='2h',until='2020-01-01',bpm=1}]", "Put until after since"),
        ("events=[{since='noon',until='1h',bpm=1}]", "'noon' is not a time"),
        ("events=[{since=3,until='1h',bpm=1}]", "3 is not a time"),
        ("events=[{since='0s',until='1h',bpm=nan}]", "bpm"),
        ("events=[{since='0s',until='1h',bpm=1,local_hours=[0,24]}]", "whole day"),
        ("time_zones={'Mars/Olympus'=1}", "not a time zone"),
        ("time_zones={'Europe'=1}", "not a time zone"),
        ("time_zones={''=1}", "not a time zone"),
        ("workouts={none=0}", "no weight is above zero"),
        ("cohorts={'18-39'.weight=0,'40-64'.weight=0,'65+'.weight=0}", "Raise at least one"),
        ("cohorts.'65+'.age_years=[80,70]", "youngest first"),
        ("sync=[{share=0.6,every='1h'},{share=0.6,every='2h'}]", "more than 1"),
        ("sync=[{share=0.6,every='0s'}]", "it is zero"),
        ("membership.initial_share=0.5", "full_by"),
        ("attributes.age.mean=40", "built in"),
        ("attributes.bmi.sd=4", "no distribution"),
        ("attributes.bmi={mean=4,values={a=1}}", "mixes a text with a number"),
        ("attributes.bmi={mean=4,range=[5,1]}", "lower end first"),
        ("cohorts.'65+'.attributes.bmi.mean=4", r"\[attributes.bmi\]"),
    ],
)
def test_mistakes_are_explained(text, message):
    with pytest.raises(UserError, match=message):
        people(text)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_a_windows_editor_loads(tmp_path, encoding):
    original = EXAMPLES / "fever.toml"
    (tmp_path / "copy.toml").write_text(original.read_text(), encoding, newline="\r\n")
    assert load_scenario(tmp_path / "copy.toml") == load_scenario(original)


def test_a_missing_or_huge_file_is_explained(tmp_path):
    (tmp_path / "huge.toml").write_text("#" * 2_000_000)
    for name, message in ("no.toml", "Cannot read"), (".", "Cannot read"), ("huge.toml", "1 MB"):
        with pytest.raises(UserError, match=message):
            load_scenario(tmp_path / name)
