"""Any signal, any measurement of it, cells and origins."""

import numpy as np
import pytest

from hushbeat import Device, UserError
from hushbeat_core.times import DAY, parse_time
from hushbeat_device import Status
from hushbeat_privacy.observations import Observations, SignalMinutes
from hushbeat_schemas.v1 import report as wire
from support.devices import HOUR, drain, make_lock, number_lock, start_of
from support.plans import DAILY, DAY_ONE

REDUCTIONS = ["mean", "sum", "least", "greatest", "last", "median", "p10"]
HOURS = [None, [0, 6], [22, 6.5]]


def by_minute(times, values, start):
    inside = (times >= start) & (times < start + DAY)
    minutes, index, counts = np.unique(times[inside] // 60, False, True, True)
    means = np.bincount(index, values[inside]) / counts
    return SignalMinutes(start, minutes * 60, means[None], counts)


@pytest.mark.parametrize(
    ("signal", "reduce", "hours"),
    [
        (signal, reduce, HOURS[(first + second) % 3])
        for first, signal in enumerate(["heart_rate", "steps"])
        for second, reduce in enumerate(REDUCTIONS)
    ],
)
def test_its_answers_are_the_measurements(tmp_path, heard, signal, reduce, hours):
    chance, offset = np.random.default_rng(1), 5 * HOUR + 1800
    times = (
        DAY_ONE + chance.integers(-4 * DAY, 2 * DAY, 900) // 1200 * 1200 + chance.choice(90, 900)
    )
    values = chance.integers(40, 180, 900).astype(float)
    asked = {"signal": signal, "reduce": reduce} | ({"hours": hours} if hours else {})
    for baseline in ({}, {"baseline": "3d"}):
        lock = number_lock(asked | baseline, time__clock="local")
        (one,) = lock.questions[0].measurements
        device = Device(lock, "a", tmp_path / lock.fingerprint, since=DAY_ONE, zone="Asia/Kolkata")
        for time, value in zip(times.tolist(), values.tolist(), strict=True):
            assert device.record_signal(signal, time - offset, value)
        device.reports(DAY_ONE + DAY - offset)
        days = [by_minute(times, values, day * DAY) for day in one.baseline_days_of(DAY_ONE)]
        earlier = {one.daily_key: np.array([[one.reduced(day)[0] for day in days]])}
        seen = Observations(1, {signal: by_minute(times, values, DAY_ONE)}, {}, earlier)
        assert heard.pop()[1:] == (DAY_ONE, pytest.approx(one.observe(seen)[0]))


def test_each_signal_has_its_own_faults_and_zero(ledger):
    device = Device(make_lock(**DAILY), "north/old", ledger)
    assert device.signals == ("resting_bpm", "steps")
    for name, value, taken in [
        ("steps", 0, True),
        ("steps", -1, False),
        ("steps", np.inf, False),
        ("resting_bpm", 0, False),
        ("resting_bpm", 251, False),
        ("resting_bpm", "61", True),
        ("hrv_ms", 40, False),
    ]:
        assert device.record_signal(name=name, time=DAY_ONE, value=value) is taken
    assert not device.record(time=DAY_ONE, bpm=60)
    assert len(device._readings) == 2
    with pytest.raises(UserError, match="Did you mean 'resting_bpm'"):
        device.record_signal("resting_hr", DAY_ONE, 60)


def test_a_plans_range_admits_a_heart_rate_above_300(ledger):
    device = Device(make_lock(heart_rate__range_bpm=[40, 350]), "a", ledger)
    assert [device.record(DAY_ONE, bpm) for bpm in (350, 351)] == [True, False]


def test_a_period_is_finished_with_its_own_plans_signal(ledger, heard):
    skin = {"skin": {"unit": "°C", "limits": [-5, 5]}}
    Device(number_lock({"signal": "skin"}, name="old", signals=skin), "a", ledger).reports(DAY_ONE)
    wider = {"skin": {"unit": "°C", "limits": [-50, 50], "zero_counts": False}}
    device = Device(number_lock({"signal": "skin"}, name="new", signals=wider), "a", ledger)
    for day in (0, 1):
        for value in (-2, 0, 20):
            assert device.record_signal("skin", DAY_ONE + day * DAY, value)
    device.reports(DAY_ONE + 2 * DAY)
    assert heard == [("old", DAY_ONE, -1), ("new", DAY_ONE + DAY, 9)]


@pytest.mark.parametrize(
    ("cohort", "cell"),
    [("south/old", "south/old"), ({"age": "young", "region": "islands"}, "islands/young")],
)
def test_a_cohort_is_a_cell_or_its_values(ledger, cohort, cell):
    lock = make_lock(**DAILY)
    (report,) = Device(lock, cohort, ledger, since=DAY_ONE).reports(DAY_ONE + DAY)
    assert lock.plan.cohorts[int.from_bytes(report[wire.COHORT])] == cell
    with pytest.raises(UserError, match="no region 'nort'"):
        Device(lock, {"region": "nort", "age": "old"}, ledger)


@pytest.mark.parametrize("since", [None, "2025-06-01"])
def test_a_study_is_paid_for_once_and_reported_within_it(ledger, since):
    lock = number_lock({"signal": "steps"}, time__period="180d", time__origin="2026-01-01")
    origin = parse_time("2026-01-01")
    device = Device(lock, "a", ledger, since=since, lifetime_epsilon=4)
    assert device.reports(origin - 9 * DAY) == []
    assert device.status(origin - 1) == Status("waiting", origin)
    assert device.epsilon_spent == 0
    (report,) = drain(device, range(origin + 2 * DAY, origin + 184 * DAY, 2 * DAY))
    assert origin <= start_of(report, DAY) < origin + 180 * DAY


def test_a_device_that_joined_before_the_origin_reports_the_first_period_whole(ledger, heard):
    lock = number_lock({"signal": "steps"}, time__origin="2026-03-01")
    Device(lock, "a", ledger).reports(DAY_ONE - 5 * DAY)
    Device(lock, "a", ledger).reports(DAY_ONE + DAY + HOUR)
    assert [answer.start for answer in heard] == [DAY_ONE]


def test_another_origin_waits_for_its_own_boundary(ledger, heard):
    Device(number_lock({"signal": "steps"}), "a", ledger).reports(DAY_ONE)
    device = Device(number_lock({"signal": "steps"}, time__origin="2026-01-01T18:00"), "a", ledger)
    for hour in range(72):
        device.record_signal("steps", DAY_ONE + hour * HOUR, hour)
    device.reports(DAY_ONE + 66 * HOUR)
    assert [answer[1:] for answer in heard] == [
        (DAY_ONE, sum(range(24))),
        (DAY_ONE + 42 * HOUR, sum(range(42, 66))),
    ]
