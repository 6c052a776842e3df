"""Flags on any statistic and group: their power, their false alarms, and the command."""

import json
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from hushbeat import UserError, read_flags
from hushbeat.cli import app
from hushbeat_core.times import DAY, format_time
from hushbeat_releases import changes, flags
from hushbeat_releases.changes import Method, flaggable
from hushbeat_releases.store import Store
from support.daily_stores import daily_store, symbol_shares
from support.plans import DAILY, DAY_ONE, ELEVATED, RESTING, make_lock

ALONE = {**DAILY, "question": [ELEVATED], "expected_devices": 50_000}


def elevated(lock, share):
    """The symbols' shares when this share says yes, among the 70% who have an answer."""
    return [0.7 * share, 0.7 * (1 - share), 0.3] @ lock.questions[-1].table.probabilities


def fevered(path, lock, days, **options):
    """The share of each day's wearers whose rate is elevated."""
    return daily_store(path, lock, [[elevated(lock, one) for one in days]], 50_000, **options)


def command(*arguments):
    return CliRunner().invoke(app, ["flags", *arguments], catch_exceptions=False).stdout


def test_each_statistic_has_its_least_change():
    def least(lock):
        return {one.name: method.smallest_change for one, method in flaggable(lock).items()}

    usual = least(make_lock(**DAILY))
    assert usual == {
        "resting.mean": 0.9,
        "resting.sd": usual["resting.mean"],
        "steps.mean": 500,
        "elevated.share_yes": 0.01,
        "elevated.share_with_value": 0.01,
    }
    own = {"steps.mean": 50, "steps.reports": 900}
    assert least(make_lock(**DAILY, flags={"least_change": own})) == usual | own


def test_the_mean_of_a_first_version_plan_keeps_a_chance_of_its_own(tmp_path):
    lock = make_lock(heart_rate__zone_edges_bpm=[60, 100])
    mean, *zones = flaggable(lock).values()
    assert mean == Method.of(lock.plan, 1.0)
    assert [zone.statistics for zone in zones] == [3, 3, 3]
    Store.create(path := tmp_path / "store.db", lock).close()
    assert read_flags(path)["false_alarm_chance"] == 0.02
    assert read_flags(path, statistic="mean_bpm")["false_alarm_chance"] == 0.01


@pytest.mark.parametrize("earlier_days", [1, 2, 7])
def test_a_rise_of_two_and_a_half_points_is_flagged_within_two_days(tmp_path, earlier_days):
    lock, flagged = make_lock(**ALONE), 0
    for seed in range(10):
        days = [0.03] * earlier_days + [0.055] * 2
        with fevered(tmp_path / f"{seed}.db", lock, days, seed=seed) as store:
            found = read_flags(store.address, statistic="elevated.share_yes", cohort="")
        flagged += any(flag["change"] > 0 for flag in found["flags"])
    assert flagged >= 9


@pytest.mark.slow
def test_false_flags_stay_under_the_rate_for_all_statistics_and_groups(tmp_path, monkeypatch):
    # With no least change to hide behind. At 1% a day, 26 days of 500 have a chance under 1e-10.
    resting = {**RESTING, "statistics": ["mean", "sd", "quantiles"], "histogram_bins": 6}
    plan = {**ALONE, "question": [resting, ELEVATED]}
    names = [one.name for one in flaggable(make_lock(**plan))]
    lock = make_lock(**plan, flags={"least_change": dict.fromkeys(names, 0)})
    rates = np.random.default_rng(1).normal(64, 8, 100_000).clip(40, 100)
    shares = [[symbol_shares(lock.questions[0], rates)] * 500, [elevated(lock, 0.001)] * 500]

    def days_flagged():
        return len({flag["start"] for flag in read_flags(store.address)["flags"]})

    with daily_store(tmp_path / "store.db", lock, shares, 50_000) as store:
        assert days_flagged() < 26
        halved = {one: replace(way, z=way.z / 2) for one, way in flaggable(lock).items()}
        monkeypatch.setattr(flags, "flaggable", lambda _: halved)
        assert days_flagged() >= 26


def test_a_share_rises_from_zero(tmp_path):
    with fevered(tmp_path / "store.db", make_lock(**ALONE), [0, 0, 0, 0.05]) as store:
        (flag,) = read_flags(store.address, cohort="")["flags"]
    assert flag["change"] == pytest.approx(0.05, abs=0.01)


@pytest.mark.parametrize("days", [1, 7, 180])
def test_a_flag_has_its_own_start_and_end_however_long_the_windows(tmp_path, days, monkeypatch):
    monkeypatch.setattr(changes, "_VALUES_A_BATCH", 40)
    time = {"time__window": f"{days}d", "time__period": f"{days}d", "time__origin": "2026-03-01"}
    starts = [format_time(DAY_ONE + number * days * DAY) for number in range(12)]
    shares = [0.03] * 7 + [0.1] * 3 + [0.03]
    with fevered(tmp_path / "store.db", make_lock(**ALONE | time), shares) as store:
        found = read_flags(store.address, since=starts[8], until=starts[9])
    spans = {flag["cohort"]: (flag["start"], flag["end"]) for flag in found["flags"]}
    assert found["groups"] == 12
    assert [spans[name] for name in ("north/old", "south/*", "*/young", "")] == [
        (starts[7], starts[10])
    ] * 4


def test_weeks_in_a_long_period_are_set_against_the_weeks_before():
    time = {"time__window": "7d", "time__period": "182d"}
    lock = make_lock(**ALONE | time | {"question": [RESTING]})
    assert {(way.cycle_seconds, way.block_seconds) for way in flaggable(lock).values()} == {
        (7 * DAY, 7 * DAY)
    }


def test_the_command_lists_flags_or_says_what_could_have_been_seen(tmp_path):
    with fevered(tmp_path / "store.db", make_lock(**ALONE), [0.03, 0.03, 0.13]) as store:
        path = store.address
    assert json.loads(command(path, "--by", "region", "--json")) == read_flags(path, by="region")
    assert "2026-03-04T00:00:00Z  north/*: elevated.share_yes rose by 0." in command(path)
    quiet = command(path, "--until", "2026-03-03", "--statistic", "elevated.share_yes")
    assert quiet.startswith("No flags.")
    assert "for changes over 0.01. The smallest that is seen 99 times in 100 is 0.0" in quiet
    assert "at most 1% per day" in quiet
    assert "nothing to compare" in command(path, "--until", "2026-03-02")
    for name, message in (("elevated.yes", "Did you mean"), ("elevated.reports", "least_change")):
        with pytest.raises(UserError, match=message):
            read_flags(path, statistic=name)
