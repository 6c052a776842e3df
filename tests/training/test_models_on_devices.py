"""A device with a model: what it looks back on, what it takes, and what it predicts."""

import json

import numpy as np
import pytest

from hushbeat import Device, UserError
from hushbeat_device import device as device_module
from hushbeat_device.recorder import Recorder
from hushbeat_device.zones import ZoneHistory
from hushbeat_device_sim.fleet import Fleet
from hushbeat_device_sim.observing import observe_for
from hushbeat_device_sim.people import Scenario, populate
from hushbeat_schemas.models import initial_model
from support.devices import HOUR, drain, hours, make_lock, start_of
from support.learning import HIGH, LEARNING, some_model
from support.plans import DAY_ONE

# Periods of two hours, with a report in every window.
OFTEN = {**LEARNING, "time__window": "30m", "time__period": "2h", "device__reports_per_period": 4}
LOCAL = {**OFTEN, "time__clock": "local"}
NO_CAP = {"max_epsilon_per_day": 1000}


@pytest.fixture
def answers(monkeypatch):
    """By span, each answer of any device, before it is perturbed."""
    heard, make = {}, device_module.make_reports

    def make_and_note(lock, question, start, cohorts, rows):
        heard[start] = rows[0]
        return make(lock, question, start, cohorts, rows)

    monkeypatch.setattr(device_module, "make_reports", make_and_note)
    return heard


def wear(device, start, end, bpm):
    for minute in range(start, end, 60):
        device.record(minute, bpm)


@pytest.mark.parametrize(("plan", "offset"), [(OFTEN, 0), (LOCAL, 19_800), (LOCAL, -28_800)])
def test_a_device_and_the_fleet_give_the_same_answers(tmp_path, answers, plan, offset):
    lock, noon = make_lock(**plan), DAY_ONE + 12 * HOUR
    zone = f"{'+' if offset >= 0 else '-'}{abs(offset) // HOUR:02}:{abs(offset) % HOUR // 60:02}"
    story = Scenario.model_validate({"version": 1, "time_zones": {zone: 1}})
    people = populate(["a"], 20, start=DAY_ONE, seed=1, scenario=story, local_clock=plan is LOCAL)
    minutes = people.minutes(noon // 60 - 60, 5 * 60)
    profile, model = np.isnan(minutes).sum(axis=1).argmin(), some_model(lock)
    fleet = Fleet(lock, people, lambda name: model)
    device = Device(lock, "a", tmp_path / "ledger", since=noon, zone=zone, **NO_CAP)
    device.set_model(model.text)
    question, windows = lock.questions[0], range(noon, noon + 4 * HOUR, 1800)

    for minute, bpm in enumerate(minutes[profile].tolist()):
        now = noon - HOUR - offset + 60 * minute
        if now + offset in windows:
            device.reports(now)
            held = observe_for(people, question, now + offset, now + offset + 1800)
            learner = question.collector.learner
            expected = learner.predict(np.array(model.weights), learner.features(held))[profile]
            assert device.predict(now=now + 59) == pytest.approx(expected)
        device.record(now, bpm)
    device.reports(windows.stop - offset)

    for start in windows:
        (made,) = fleet.close_window(start)
        assert answers[start][:-1].any()
        assert answers[start] == pytest.approx(made.observations[profile], abs=1e-6)


def test_it_keeps_just_the_look_back_between_reports_and_can_predict(tmp_path):
    lock = make_lock(**LEARNING)
    device = Device(lock, "a", tmp_path / "ledger", since=DAY_ONE + 30 * 24 * HOUR)
    assert (device.model_names, device.predict(now=DAY_ONE)) == (("high",), None)
    device.set_model(some_model(lock).text)
    unworn = device.predict("high", DAY_ONE + 5 * HOUR)
    wear(device, DAY_ONE, DAY_ONE + 5 * HOUR, 130)
    worn = device.predict("high", DAY_ONE + 5 * HOUR)
    device.reports(DAY_ONE + 5 * HOUR)

    assert len(device._readings) == 60
    assert device.predict("high", DAY_ONE + 5 * HOUR) == worn != unworn
    assert device.epsilon_spent == 0
    device.withdraw()
    assert (len(device._readings), device.predict(now=DAY_ONE + 5 * HOUR)) == (0, None)


def test_travel_cannot_move_a_reading_into_a_later_look_back(tmp_path, answers):
    lock = make_lock(**LOCAL)
    device = Device(lock, "a", tmp_path / "ledger", since=DAY_ONE, zone="+00:00", **NO_CAP)
    device.set_model(some_model(lock).text)
    wear(device, DAY_ONE + HOUR, DAY_ONE + 2 * HOUR, 150)
    drain(device, hours(0, 2))
    device.set_zone("+04:00", DAY_ONE + HOUR)  # it would put that hour just before 06:00
    wear(device, DAY_ONE + 2 * HOUR, DAY_ONE + 3 * HOUR, 70)
    other = Device(lock, "a", tmp_path / "other", since=DAY_ONE, zone="+04:00", **NO_CAP)
    other.set_model(some_model(lock).text)
    assert device.predict(now=DAY_ONE + 2 * HOUR) != other.predict(now=DAY_ONE + 2 * HOUR)

    drain(device, [DAY_ONE + 3 * HOUR])
    travelled = answers.pop(DAY_ONE + 6 * HOUR)
    wear(other, DAY_ONE + 2 * HOUR, DAY_ONE + 3 * HOUR, 70)
    drain(other, [DAY_ONE + 3 * HOUR])
    assert travelled.tolist() == answers[DAY_ONE + 6 * HOUR].tolist()


def test_a_look_back_on_daily_readings_outlives_a_restart(tmp_path):
    week = {"signal": "resting_bpm", "last": "3d", "every": "1d", "range": [40, 100]}
    question = {**HIGH, "signal": "resting_bpm", "features": [week]}
    lock, now = make_lock(**{**LEARNING, "time__window": "1d", "question": [question]}), DAY_ONE
    first = Device(lock, "a", tmp_path / "ledger", since=DAY_ONE)
    for bpm in (50, 60, 75, 90):
        first.record_signal("resting_bpm", now + 8 * HOUR, bpm)
        drain(first, [now := now + 24 * HOUR])
    restarted, unworn = (Device(lock, "a", tmp_path / name) for name in ("ledger", "other"))
    for device in (first, restarted, unworn):
        device.set_model(some_model(lock).text)
        device.reports(now)
    assert restarted.predict(now=now) == first.predict(now=now) != unworn.predict(now=now)


def test_a_change_of_plan_leaves_room_for_the_old_plans_look_back():
    """Steps of one second fill the spare pages in three days."""
    week = {**HIGH, "features": [{"last": "7d", "range": [40, 160]}]}
    old, new = make_lock(**{**LEARNING, "question": [week]}), make_lock(time__revisions=[])
    fine = make_lock(time__window="1s", time__period="1m", time__revisions=[])
    recorder, zones = Recorder([old, fine], ZoneHistory(None)), ZoneHistory(None)
    recorder.include([new], zones)
    times = range(DAY_ONE, DAY_ONE + 9 * 24 * HOUR, 900)
    for time in times:
        recorder.add("heart_rate", time, 70)
    assert len(recorder) == len(times)


def test_no_model_changes_whether_or_when_it_reports(tmp_path):
    lock, seen = make_lock(**OFTEN), set()
    for name, scale in (("absent", None), ("usual", 0.3), ("huge", 1e6)):
        device = Device(lock, "a", tmp_path / name, since=DAY_ONE, **NO_CAP)
        if scale:
            device.set_model(some_model(lock, scale=scale).text)
        wear(device, DAY_ONE, DAY_ONE + HOUR, 90)
        ticks = (drain(device, [now]) for now in hours(0, 2))
        seen.add(tuple(tuple((start_of(r, 1800), len(r)) for r in tick) for tick in ticks))
    assert [list(map(len, ticks)) for ticks in seen] == [[0, 2, 2]]


@pytest.mark.parametrize("plan", [OFTEN, {**OFTEN, "question": [HIGH]}], ids=["same", "successor"])
def test_after_a_restart_it_has_no_model_and_reports_no_reading(tmp_path, answers, plan):
    lock = make_lock(**OFTEN)
    first = Device(lock, "a", tmp_path / "ledger", since=DAY_ONE, **NO_CAP)
    first.set_model(some_model(lock).text)
    first.reports(DAY_ONE)
    restarted = Device(make_lock(**plan), "a", tmp_path / "ledger", **NO_CAP)
    wear(restarted, DAY_ONE, DAY_ONE + HOUR, 90)
    assert len(restarted.reports(DAY_ONE + HOUR)) == 2
    assert not answers[DAY_ONE][:-1].any()
    assert np.isnan(answers[DAY_ONE][-1])


def test_round_zero_starts_the_training(tmp_path, answers):
    lock = make_lock(**OFTEN)
    device = Device(lock, "a", tmp_path / "ledger", since=DAY_ONE, **NO_CAP)
    device.set_model(initial_model(lock, "high").text)
    wear(device, DAY_ONE, DAY_ONE + HOUR, 90)
    device.reports(DAY_ONE + HOUR)
    assert answers[DAY_ONE][-1] * lock.questions[0].loss_cap == pytest.approx(np.log(2))


def test_it_keeps_the_later_round_and_refuses_what_does_not_fit(tmp_path):
    lock = make_lock(**LEARNING)
    device = Device(lock, "a", tmp_path / "ledger")
    assert device.set_model(some_model(lock, 5).text.encode())
    held, good = device.predict(now=DAY_ONE), json.loads(some_model(lock, 6, scale=2).text)
    assert not device.set_model(some_model(lock, 4, scale=2).text)
    for changes, message in (
        ({"fingerprint": "0" * 16}, "is for the lock 0000"),
        ({"question": "low"}, "has no model 'low'"),
        ({"weights": [1.0]}, "has 1 weights"),
        ({"weights": [float("nan")] * 8}, "damaged"),
        ({"weights": [1e7] * 8}, "damaged"),
        ({"round": -1}, "damaged"),
        ({"format": 2}, "newer format"),
    ):
        with pytest.raises(UserError, match=message):
            device.set_model(json.dumps({**good, **changes}))
    for text in ("", "[]", b"\xff", "[" * 100_000, json.dumps(good) + " " * 1_000_000):
        with pytest.raises(UserError, match="no model, or a damaged one"):
            device.set_model(text)
    for other in (None, good, tmp_path):
        with pytest.raises(UserError, match="as text or bytes, not a"):
            device.set_model(other)
    assert device.predict(now=DAY_ONE) == held
