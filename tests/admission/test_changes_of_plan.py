"""A running device goes on to the next plan, by itself or as the gateway announces."""

from collections import Counter
from itertools import cycle

import pytest

from hushbeat_device import Device, Status, UserError
from support.devices import drain, hours, number_lock, overhear, start_of
from support.plans import DAY_ONE
from support.sending import HOUR, PERIOD, scene, small_lock

DAY, AT = 24 * HOUR, DAY_ONE + PERIOD
OLD, NEW = small_lock(), small_lock(name="next", cohorts=["c", "a"])


def periods_of(app, lock):
    reports = {report for _, report, _ in app.posts() if report.hex().endswith(lock.fingerprint)}
    return Counter((start_of(report, HOUR) - DAY_ONE) // PERIOD for report in reports)


def test_the_open_period_keeps_its_readings_and_the_next_plan_gets_its_own(tmp_path, monkeypatch):
    heard = overhear(monkeypatch)
    old = number_lock({"signal": "heart_rate"}, name="old")
    new = number_lock({"signal": "steps"}, name="new", time__origin="2026-03-02T00:00:30Z")
    device = Device(old, "b", tmp_path / "ledger", since=DAY_ONE)
    device.reports(DAY_ONE)
    device.record(DAY_ONE + HOUR, 60)
    device.change_plan(DAY_ONE + DAY, new)
    device.record(DAY_ONE + 2 * HOUR, 80)
    assert device.record_signal("steps", DAY_ONE + DAY + 40, 500)
    drain(device, [DAY_ONE + 3 * HOUR, DAY_ONE + DAY + 60, DAY_ONE + 2 * DAY + 60])
    assert heard == [("old", DAY_ONE, 70), ("new", DAY_ONE + DAY + 30, 500)]
    assert device.lock is new and device.epsilon_spent == 3 * 4


def test_a_plan_with_no_successor_ends(tmp_path):
    device = Device(OLD, "a", tmp_path / "ledger", since=DAY_ONE)
    device.change_plan(AT, None)
    assert (device.status(AT - 1), device.status(AT)) == (Status("active"), Status("plan-ended"))
    assert len(drain(device, hours(0, 12))) == 2 and device.epsilon_spent == 1


def test_a_device_that_joins_after_the_change_pays_for_nothing_earlier(tmp_path):
    device = Device(OLD, "a", tmp_path / "ledger")
    device.change_plan(AT, middle := small_lock(name="middle"))
    device.change_plan(AT + PERIOD, NEW, after=middle)
    device.reports(AT + 2 * PERIOD + 60)
    assert device.lock is NEW and device.epsilon_spent == 1


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"device__epsilon_per_period": 4.0}, "above this device's cap"),
        ({"cohorts": ["c"]}, "no cohort"),
        ({"version": 2, "time__clock": "local"}, "`zone`"),
        ({"time__grace": "1m"}, "`wait_for_readings`"),
    ],
)
def test_a_next_plan_is_checked_as_the_first_was(tmp_path, changes, message):
    device = Device(OLD, "a", tmp_path / "ledger", since=DAY_ONE, wait_for_readings="1m")
    with pytest.raises(UserError, match=message):
        device.change_plan(AT, small_lock(**changes))
    assert device.status(AT) == Status("active")


@pytest.mark.slow
def test_an_announced_change_is_followed_with_tokens_and_across_a_restart(tmp_path):
    with scene(tmp_path, OLD, NEW, hand_overs=[AT + PERIOD]) as app:
        app.launch()
        app.run(hour=9)
        assert not app.sender.problems
        app.launch()  # with the old lock, which the app still ships
        app.run(hour=13)
        old, new = periods_of(app, OLD), periods_of(app, NEW)
        assert (old[1], new[2], max(old), min(new)) == (2, 2, 1, 2)
        assert app.device.epsilon_spent == 4 and not app.sender.problems
        assert app.posts()[-1][1][2:4] == b"\0\1"  # the cohort's place in the new plan
        asked = {tuple(seen.path.split("/")[2:]) for seen in app.to_issuer.seen}
        assert all((plan == NEW.fingerprint) == (int(at) >= AT + PERIOD) for plan, at in asked)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("new", "options", "message"),
    [
        (small_lock(device__epsilon_per_period=4.0), {}, "above this device's cap"),
        (NEW, {"accept_plan": lambda lock: False}, "`accept_plan` declined"),
    ],
)
def test_the_app_has_the_last_word(tmp_path, new, options, message):
    with scene(tmp_path, OLD, new, with_tokens=False, hand_overs=[AT]) as app:
        app.launch(**options)
        app.run(hour=3)
        assert message in app.sender.problems["plan"]
        app.launch(**options)
        app.run(hour=6)
        assert app.device.status(app.now) == Status("plan-ended")
        assert app.device.epsilon_spent == 1 and len(app.posts()) == 2


@pytest.mark.slow
def test_a_lock_other_than_the_announced_one_is_refused(tmp_path):
    with scene(tmp_path, OLD, NEW, with_tokens=False, hand_overs=[AT]) as app:
        own = 200, small_lock(name="for kim").text.encode()
        app.relay.meddle = lambda seen, forward: own if "/locks/" in seen.path else forward()
        app.launch(oblivious=False)
        app.run(until=lambda: app.sender.problems)
        assert "not the one that it announced" in app.sender.problems["plan"]
        app.relay.meddle = None
        app.run(until=lambda: periods_of(app, NEW))


@pytest.mark.slow
def test_a_device_that_missed_the_change_follows_only_a_plan_of_its_name(tmp_path):
    renewed = small_lock(cohorts=["a"])
    with scene(tmp_path, NEW, renewed, with_tokens=False) as app:
        app.launch(OLD)
        app.run(until=lambda: app.sender.delivered)
        assert app.device.lock.digest == renewed.digest and not periods_of(app, OLD)
    with scene(tmp_path / "other", NEW, with_tokens=False) as app:
        app.launch(OLD)
        app.run(hour=5)
        assert "Update the app's lock" in app.sender.problems["plan"] and not app.posts()


def only_the_second(announcement):
    return announcement.model_copy(update={"plans": announcement.plans[1:]})


def with_a_hand_over(announcement):
    old, new = announcement.plans
    plans = old.model_copy(update={"until": AT}), new.model_copy(update={"since": AT})
    return announcement.model_copy(update={"plans": plans})


@pytest.mark.slow
@pytest.mark.parametrize("change", [only_the_second, with_a_hand_over])
def test_a_lock_to_which_others_are_not_led_gets_no_report_and_no_fetch_of_tokens(tmp_path, change):
    """Everyone else is told that the two plans run side by side."""
    own = small_lock(cohorts=["a"])
    with scene(tmp_path, OLD, own) as app:
        app.forge(change)
        app.launch(oblivious=False)
        app.run(until=lambda: any("/locks/" in seen.path for seen in app.relay.seen))
        app.relay.meddle = None
        app.run(hour=6)
        assert app.device.lock.digest == own.digest
        app.launch(oblivious=False)
        app.run(hour=9)
        assert not periods_of(app, own)
        assert not any(own.fingerprint in seen.path for seen in app.to_issuer.seen)
        assert "does not lead to the lock" in app.sender.problems["plan"]


@pytest.mark.slow
def test_a_change_that_is_announced_every_other_time_is_not_followed(tmp_path):
    with scene(tmp_path, OLD, NEW, with_tokens=False) as app:
        changes = cycle([with_a_hand_over, lambda one: one])
        app.forge(lambda one: next(changes)(one))
        app.launch(oblivious=False)
        app.run(hour=5)
        assert app.device.lock is OLD and app.device.status(app.now) == Status("active")
