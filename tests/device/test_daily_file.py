"""Baselines and once-a-day readings: what lasts over a restart, and what is erased."""

import json
from pathlib import Path

import numpy as np
import pytest

from hushbeat import Device, UserError
from hushbeat_core.times import DAY
from hushbeat_privacy import schedule
from support.devices import HOUR, make_lock, number_lock
from support.plans import DAY_ONE

RESTING = {"signal": "resting_bpm", "baseline": "4d"}


@pytest.fixture
def daily(ledger):
    return Path(f"{ledger}-daily")


def at(day, hour=0):
    return DAY_ONE + day * DAY + hour * HOUR


def seeded(ledger, asked=RESTING, **options):
    """It has a baseline of 62 for its first day, and has saved a reading of 70 on that day."""
    device = Device(number_lock(asked), "a", ledger, **options)
    for day, value in enumerate([10, 10, 60, 61, 63, 64, 70], -6):
        device.record_signal(asked["signal"], at(day, 8), value)
    device.reports(at(0, 9))
    return device


def saved_days(daily):
    (days,) = json.loads(daily.read_text())["days"].values()
    return {int(day) - DAY_ONE // DAY: value for day, (value, _) in days.items()}


def test_history_and_the_days_reading_outlive_a_restart(ledger, daily, heard):
    seeded(ledger)
    assert saved_days(daily) == {-4: 60, -3: 61, -2: 63, -1: 64, 0: 70}
    Device(number_lock(RESTING), "a", ledger).reports(at(1))
    assert [answer.value for answer in heard] == [8]
    assert saved_days(daily) == {-3: 61, -2: 63, -1: 64, 0: 70}
    assert json.loads(daily.read_text())["readings"] == {}
    assert daily.stat().st_mode & 0o777 == 0o600


def test_a_reading_given_again_after_a_restart_counts_once(ledger, heard):
    lock = number_lock({"signal": "sleep_minutes"})
    for hour, given in [(8, {7: 400}), (16, {7: 400, 15: 30}), (20, {}), (24, {7: 410})]:
        device = Device(lock, "a", ledger)
        device.reports(at(0, hour) - 1)
        for time, minutes in given.items():
            device.record_signal("sleep_minutes", at(0, time), minutes)
        device.reports(at(0, hour))
    assert [answer.value for answer in heard] == [440]
    assert list(ledger.parent.iterdir()) == [ledger]


def test_days_without_a_report_are_kept_and_late_readings_count(ledger, daily, monkeypatch):
    lock = number_lock({"signal": "steps", "baseline": "9d"}, time__period="30d")
    device = Device(lock, "a", ledger, since=0)
    start = lock.plan.time.period_start(DAY_ONE) + 30 * DAY
    first = (start - DAY_ONE) // DAY
    monkeypatch.setattr(schedule, "draw_phases", lambda *_: np.array([5]))
    for day in range(first, first + 3):
        device.record_signal("steps", at(day, 8), 1000)
        device.record_signal("steps", at(day, 9), 500)
        device.reports(at(day, 10))
    device.record_signal("steps", at(first, 23), 7)
    device.reports(at(first + 2, 11))
    assert saved_days(daily) == {first: 1507, first + 1: 1500, first + 2: 1500}

    restarted = Device(lock, "a", ledger)
    restarted.record_signal("steps", at(first + 1, 9), 500)
    for hour, steps in [(8, 1000), (9, 500), (12, 20)]:
        restarted.record_signal("steps", at(first + 2, hour), steps)
    restarted.reports(at(first + 2, 13))
    assert saved_days(daily) == {first: 1507, first + 1: 1500, first + 2: 1520}


@pytest.mark.parametrize("lock", [make_lock(), number_lock({"signal": "steps"})], ids=["1", "2"])
def test_a_plan_that_needs_none_makes_no_file(ledger, lock):
    device = Device(lock, "a", ledger)
    assert device.record_signal(device.signals[0], at(0), 60)
    device.reports(at(0, 1))
    assert list(ledger.parent.iterdir()) == [ledger]


def test_an_earlier_plan_keeps_its_baseline_until_its_period_ends(ledger, daily, heard):
    seeded(ledger)
    device = Device(make_lock(), "a", ledger)
    device.reports(at(0, 12))
    assert device.record_signal("resting_bpm", at(0, 13), 72)
    device.reports(at(1))
    assert [answer.value for answer in heard] == [9]
    assert not daily.exists()


def test_nothing_is_kept_once_the_lifetime_cap_is_reached(ledger, daily):
    device = seeded(ledger, lifetime_epsilon=4)
    assert daily.exists()
    assert len(device.reports(at(1))) == 1
    assert not daily.exists()


@pytest.mark.parametrize(
    "damage",
    [
        Path.unlink,
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(b"\xff\x00" * 99),
        lambda path: path.write_bytes(path.read_bytes()[:-9]),
        lambda path: path.write_text(path.read_text().replace("60.0", "NaN")),
        lambda path: (path.unlink(), path.mkdir()),
    ],
    ids=["lost", "empty", "garbage", "cut short", "not a number", "unusable"],
)
def test_a_damaged_file_only_means_no_baseline(ledger, daily, heard, damage):
    seeded(ledger)
    damage(daily)
    device = Device(number_lock(RESTING), "a", ledger)
    device.record_signal("resting_bpm", at(0, 8), 70)
    assert device.reports(at(1) - 1) == []
    assert len(device.reports(at(1))) == 1
    assert [answer.value for answer in heard] == [None]


def test_withdrawal_overwrites_and_removes_the_file(ledger, tmp_path, heard):
    device = seeded(ledger, daily_file=tmp_path / "own")
    with (tmp_path / "own").open("rb") as still_open:
        device.withdraw()
        assert set(still_open.read()) == {0}
    device.rejoin(at(0, 10))
    device.record_signal("resting_bpm", at(1, 8), 70)
    device.reports(at(2))
    assert [answer.value for answer in heard] == [None]
    with pytest.raises(UserError, match="is the ledger"):
        Device(make_lock(), "a", ledger, daily_file=ledger)


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("rejoin", [False, True])
def test_a_withdrawal_by_another_process_erases_it(ledger, tmp_path, restart, rejoin):
    device = seeded(ledger, daily_file=tmp_path / "own")
    other = Device(make_lock(), "a", ledger)
    other.withdraw()
    if rejoin:
        other.rejoin(at(0, 10))
    if restart:
        Device(number_lock(RESTING), "a", ledger, daily_file=tmp_path / "own")
    else:
        device.reports(at(0, 11))
    assert list(tmp_path.iterdir()) == [ledger]


def test_an_erasure_that_fails_is_reported_and_tried_again(ledger, daily, monkeypatch):
    device, unlink = seeded(ledger), Path.unlink

    def refuse(path, missing_ok=False):
        if path == daily:
            raise PermissionError(13, "Permission denied")
        unlink(path, missing_ok)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "unlink", refuse)
        with pytest.raises(UserError, match="has stopped, but cannot erase"):
            device.withdraw()
    assert daily.exists()
    assert Device(number_lock(RESTING), "a", ledger).status(at(1)).state == "withdrawn"
    assert not daily.exists()


@pytest.mark.parametrize("order", [1, -1], ids=["oldest first", "newest first"])
def test_years_of_history_with_a_gap_still_give_the_newest_days_baseline(ledger, heard, order):
    device = Device(number_lock(RESTING), "a", ledger, since=DAY_ONE)
    for day in [*range(-900, -500), *range(-60, 1)][::order]:
        device.record_signal("resting_bpm", at(day, 8), 60 if day else 70)
    device.reports(at(1))
    assert [answer.value for answer in heard] == [10]
