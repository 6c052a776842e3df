"""When a device offers its reports, and what a wrong clock does to it."""

import pytest

from hushbeat import Device, UserError
from hushbeat_core.times import DAY
from hushbeat_device import device as device_module
from hushbeat_device.device import Status
from support.devices import HOUR, drain, hours, make_lock, start_of, truthful_device
from support.plans import DAY_ONE


@pytest.mark.parametrize("days_awake", [1, 60], ids=["switched off", "no network"])
@pytest.mark.slow
def test_after_sixty_days_only_reports_that_can_count_are_offered(ledger, days_awake):
    device, now = Device(make_lock(device__reports_per_period=96), "a", ledger), DAY_ONE + 60 * DAY
    for day in range(0, days_awake, 6):
        device.reports(DAY_ONE + day * DAY)
    offered = [start_of(report) for report in device.reports(now + 5 * HOUR)]
    assert offered == list(range(now - 43 * HOUR, now + 5 * HOUR, 900))


def test_an_earlier_plans_reports_expire_by_their_own_deadline(ledger):
    old = make_lock(time__revisions=["1h"], device__reports_per_period=96)
    assert len(Device(old, "a", ledger, since=DAY_ONE).reports(DAY_ONE + 900)) == 1
    device = Device(make_lock(), "a", ledger)
    assert len(device.outbox(DAY_ONE + 900 + HOUR - 1)) == 1
    assert device.outbox(DAY_ONE + 900 + HOUR) == []
    assert [start_of(report) for report in device.reports(DAY_ONE + 9 * HOUR)] == list(
        range(DAY_ONE + 8 * HOUR, DAY_ONE + 9 * HOUR, 900)
    )


def test_the_outbox_gives_the_last_ticks_reports_and_reads_no_reading(ledger):
    device, _ = truthful_device(ledger)
    made = device.reports(DAY_ONE + 8 * HOUR)
    device._readings = device._attributes = None
    assert device.outbox(DAY_ONE + 16 * HOUR) == made
    device.acknowledge(made[0])
    assert device.outbox(DAY_ONE + 16 * HOUR) == []


@pytest.mark.parametrize("boot", [0, 12, "1980-01-06", "2000-01-01", "2010-01-01"])
def test_a_clock_that_was_never_set_pays_for_nothing(ledger, boot):
    device = Device(make_lock(), "a", ledger)
    assert device.reports(boot) == []
    assert device.status(boot) == Status("clock-unset")
    assert device.reports(DAY_ONE) == []
    assert device.epsilon_spent == 4


def test_a_since_taken_from_the_unset_clock_does_not_make_it_right(ledger, monkeypatch):
    monkeypatch.setattr(device_module.clock, "time", lambda: 12.0)
    device = Device(make_lock(), "a", ledger, since=12)
    assert device.reports() == []
    assert device.epsilon_spent == 0


def test_a_clock_that_was_years_slow_buys_no_days_before_it_was_set(ledger):
    device = Device(make_lock(), "a", ledger)
    device.reports("2019-01-01")
    assert device.reports(DAY_ONE) == []
    assert device.epsilon_spent == 2 * 4


def test_a_reboot_into_1970_loses_no_report_and_cannot_date_consent(ledger):
    device, said = truthful_device(ledger)
    device.record(DAY_ONE + 9 * HOUR, 60)
    device.reports(DAY_ONE + 9 * HOUR)
    assert device.reports(12) == device.outbox(12) == []
    assert said(device.reports(DAY_ONE + 16 * HOUR)) == [None, 60]
    device.withdraw()
    with pytest.raises(UserError, match="clock is not set"):
        device.rejoin(12)
    assert device.status(DAY_ONE) == Status("withdrawn")


def test_early_dates_can_be_replayed(ledger):
    assert len(Device(make_lock(), "a", ledger, since=0).reports(DAY)) == 1


def test_the_app_can_tell_that_a_clock_jump_has_silenced_it(ledger):
    drain(Device(make_lock(), "a", ledger), [DAY_ONE, DAY_ONE + 100 * DAY])
    device = Device(make_lock(), "a", ledger)
    assert drain(device, hours(24, 48)) == []
    assert device.status(DAY_ONE + 2 * DAY) == Status("clock-behind", DAY_ONE + 101 * DAY)
    assert device.status(DAY_ONE + 101 * DAY) == Status("active")


def test_a_right_clock_is_never_blamed(ledger):
    Device(make_lock(), "a", ledger).reports(DAY_ONE)
    shorter = make_lock(time__period="12h")
    device = Device(shorter, "a", ledger, lifetime_epsilon=8)
    states = []
    for now in hours(0, 40):
        device.reports(now)
        states.append(device.status(now).state)
    assert states == ["active"] * 36 + ["lifetime-cap"] * 5


def test_a_device_that_starts_later_says_when(tmp_path):
    device = Device(make_lock(), "a", tmp_path / "ledger", since=DAY_ONE + DAY)
    assert device.status(DAY_ONE) == Status("waiting", DAY_ONE + DAY)
    assert device.status(DAY_ONE + DAY) == Status("active")
