"""Promises 1 and 2, and the device's part of promise 7."""

import random
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from hushbeat import Device, UserError
from hushbeat_core.times import DAY
from hushbeat_device import ledger as ledger_module
from hushbeat_schemas.reports import ReportCodec
from hushbeat_schemas.v1 import report as wire
from support.audit_faults import claiming_less
from support.devices import drain, first_symbol, hours, make_lock, start_of
from support.plans import DAY_ONE
from support.statistics import fits


def test_a_report_holds_nothing_that_follows_the_device(tmp_path):
    lock, sent = make_lock(device__reports_per_period=96), []
    for index, bpm in enumerate((47.25, 181.5, None)):
        device = Device(lock, "a", tmp_path / f"{index}.db", since=DAY_ONE)
        for second in range(7, DAY, 450) if bpm else ():
            device.record(DAY_ONE + second, bpm)
        sent.append(device.reports(DAY_ONE + DAY))
    rows = np.array([[list(report) for report in reports] for reports in sent], np.uint8)
    assert rows.shape == (3, 96, 35)
    assert len({row[wire.NONCE].tobytes() for row in rows.reshape(-1, 35)}) == 3 * 96
    fields = ReportCodec.of(lock).fields(rows.reshape(-1, 35))
    assert fields.payloads.max() < lock.questions[0].aggregator.features.alphabet[0]
    fields.nonces[:] = fields.payloads[:] = 0
    assert (rows == rows[0]).all()  # what is left is the cohort, the window and the plan
    ones = np.unpackbits(np.array([list(r[wire.NONCE]) for r in sent[0]], np.uint8)).sum()
    assert fits([ones, 96 * 128 - ones], [0.5, 0.5])


def test_the_ledger_holds_no_reading(ledger):
    device = Device(make_lock(), "a", ledger, since=DAY_ONE)
    device.record(DAY_ONE + 4321, 123.456)
    device.reports(DAY_ONE + 5000)
    with sqlite3.connect(ledger) as database:
        dump = "\n".join(database.iterdump())
    assert "123.456" not in dump
    assert str(DAY_ONE + 4321) not in dump


def test_it_reports_the_clipped_mean_of_its_window(ledger):
    lock = make_lock(
        time__window="8h", device__reports_per_period=3, device__epsilon_per_period=10_000
    )
    device = Device(lock, "b", ledger, max_epsilon_per_day=10_000, since=DAY_ONE)
    for hour, bpm in ((0, 60), (7.9, 80), (3, 0), (4, float("nan")), (8, 300), (9, 150)):
        device.record(DAY_ONE + hour * 3600, bpm)
    sent = drain(device, hours(0, 24))
    knots = (*lock.questions[0].grid.knots, None)
    assert [knots[first_symbol(report)] for report in sent] == [70, 200, None]


@pytest.mark.slow
def test_restarts_and_clock_changes_never_buy_a_second_report(ledger):
    lock, chance, sent = make_lock(device__reports_per_period=2), random.Random(1), set()
    for hour in range(0, 240, 2):
        now = DAY_ONE + hour * 3600 + chance.randint(-2 * DAY, DAY // 2)
        device = Device(lock, chance.choice("ab"), ledger, since=chance.choice([None, DAY_ONE]))
        for report in device.reports(now):
            sent.add(report)
            if chance.random() < 0.5:
                device.acknowledge(report)
    per_period = np.unique([start_of(report) // DAY for report in sent], return_counts=True)[1]
    assert len(per_period) > 3
    assert per_period.max() == 2
    assert device.epsilon_spent >= 4 * len(per_period)


def test_two_processes_on_one_ledger_spend_a_period_once(ledger):
    def report(_):
        return Device(make_lock(), "a", ledger, since=DAY_ONE).reports(DAY_ONE + DAY)

    with ThreadPoolExecutor(6) as pool:
        assert len({report for sent in pool.map(report, range(12)) for report in sent}) == 1


def test_a_retry_sends_the_same_bytes_until_acknowledged(ledger):
    device = Device(make_lock(), "a", ledger, since=DAY_ONE)
    (report,) = device.reports(DAY_ONE + DAY)
    restarted = Device(make_lock(), "a", ledger)
    restarted.record(DAY_ONE, 99)
    assert restarted.reports(DAY_ONE + DAY) == [report]
    restarted.acknowledge(report)
    assert device.reports(DAY_ONE + DAY) == []


def test_a_report_that_cannot_be_saved_is_not_handed_out(ledger, monkeypatch):
    def fail(*_):
        raise sqlite3.OperationalError("database or disk is full")

    device = Device(make_lock(), "a", ledger, since=DAY_ONE)
    with monkeypatch.context() as patch:
        patch.setattr(ledger_module.Ledger, "outbox", fail)
        with pytest.raises(UserError, match="disk is full"):
            device.reports(DAY_ONE + DAY)
    assert len(device.reports(DAY_ONE + DAY)) == 1


def test_a_period_is_finished_under_the_plan_and_cohort_it_began_with(ledger):
    old = make_lock(device__reports_per_period=2)
    new = make_lock(name="next", time__period="12h", device__epsilon_per_period=1.0)
    sent = drain(Device(old, "a", ledger), hours(0, 5))
    changed = Device(new, "b", ledger)
    sent += drain(changed, hours(5, 48))
    assert [(start_of(r) - DAY_ONE) // (DAY // 2) for r in sent] == [0, 1, 2, 3]
    assert [r[-8:].hex() for r in sent] == [old.fingerprint] * 2 + [new.fingerprint] * 2
    assert [int.from_bytes(r[wire.COHORT]) for r in sent] == [0, 0, 1, 1]
    assert changed.epsilon_spent == 4 + 3 * 1


def test_a_longer_period_waits_for_its_own_boundary(ledger):
    sent = drain(Device(make_lock(time__period="12h"), "a", ledger), hours(0, 1))
    sent += drain(Device(make_lock(), "a", ledger), hours(2, 48))
    assert [(start_of(report) - DAY_ONE) // DAY for report in sent] == [0, 1]
    assert start_of(sent[0]) < DAY_ONE + DAY // 2


def test_it_checks_the_table_itself(ledger):
    lock = claiming_less(make_lock(device__epsilon_per_period=4.001), 4.0)
    with pytest.raises(UserError, match="exceeds the plan's ε"):
        Device(lock, "a", ledger)


@pytest.mark.parametrize("changes", [{"device__epsilon_per_period": 10.5}, {"time__period": "1h"}])
def test_it_refuses_a_plan_above_its_own_cap(ledger, changes):
    with pytest.raises(UserError, match="above this device's cap"):
        Device(make_lock(**changes), "a", ledger)


@pytest.mark.parametrize(("own", "plans"), [(9, None), (None, 9.0), (100, 8.0)])
def test_a_lifetime_cap_ends_the_reports(ledger, own, plans):
    device = Device(make_lock(device__lifetime_epsilon=plans), "a", ledger, lifetime_epsilon=own)
    assert len(drain(device, range(DAY_ONE, DAY_ONE + 6 * DAY, DAY))) == 2
    assert device.epsilon_spent == 8


def test_withdrawal_lasts_until_the_person_rejoins(ledger):
    lock = make_lock(device__reports_per_period=24, time__revisions=["48h"])
    device = Device(lock, "a", ledger, since=DAY_ONE)
    assert device.reports(DAY_ONE + 7200)
    device.withdraw()
    restarted = Device(lock, "a", ledger)
    assert drain(restarted, hours(2, 50)) == []
    restarted.rejoin(DAY_ONE + 50 * 3600)
    assert min(map(start_of, drain(restarted, hours(50, 80)))) >= DAY_ONE + 3 * DAY


def test_a_damaged_ledger_stops_the_device(ledger):
    ledger.write_bytes(b"not a database, and not to be overwritten" * 10)
    with pytest.raises(UserError, match="Cannot use the ledger"):
        Device(make_lock(), "a", ledger)
    assert ledger.read_bytes().startswith(b"not a database")


def test_an_apps_mistakes_are_explained(tmp_path):
    lock, ledger = make_lock(), tmp_path / "ledger"
    with pytest.raises(UserError, match="load_lock"):
        Device("plan.lock.json", "a", ledger)
    with pytest.raises(UserError, match="wait_for_readings"):
        Device(lock, "a", ledger, wait_for_readings=None)
    device = Device(lock, "a", ledger)
    with pytest.raises(UserError, match="'workout' must be a number"):
        device.set_attribute("workout", ["swim"])
    assert not device.record(DAY_ONE, True)
