"""What a device takes as a reading, and how it keeps it."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from decimal import Decimal

import numpy as np
import pytest

from hushbeat import Device, UserError
from hushbeat_core.times import DAY
from hushbeat_device.readings import Readings
from hushbeat_device.zones import Stretch
from hushbeat_privacy.measurements import Measurement
from hushbeat_privacy.signals import HEART_RATE
from support.devices import HOUR, drain, first_symbol, hours, make_lock, truthful_device
from support.plans import DAY_ONE


def test_what_a_failing_sensor_gives_is_left_out(tmp_path):
    device, said = truthful_device(tmp_path / "ledger")
    for bpm in (None, 8500, 301, 0, -1, np.nan, np.inf, 10**400, "", "--", b"\xff", []):
        assert not device.record(DAY_ONE, bpm)
    for time in (None, -1, np.nan, DAY_ONE * 1000, "0000-00-00", datetime(1904, 1, 1)):
        assert not device.record(time, 180)
    for bpm in (np.uint8(60), Decimal(70), np.float32(80)):
        assert device.record(np.int64(DAY_ONE), bpm)
    assert said(device.reports(DAY_ONE + 16 * HOUR)) == [70, None]


@pytest.mark.parametrize(("step", "length"), [(60, 900), (60, DAY), (30, 90), (1, 7)])
def test_means_are_those_of_the_readings_in_the_span(step, length):
    chance, readings = np.random.default_rng(1), Readings(step, DAY)
    start = DAY_ONE // length * length + length
    times, bpm = chance.integers(start - length, start + 2 * length, 999), chance.random(999)
    for time, value in zip(times.tolist(), bpm.tolist(), strict=True):
        readings.add(time, value)
    readings.forget_before(start)
    assert min(time for time, _ in readings) >= start
    inside = (times >= start) & (times < start + length)
    minutes = range(start // 60, -(-(start + length) // 60))
    groups = [bpm[inside & (times // 60 == minute)] for minute in minutes]
    span = readings.minutes(start, start + length, [Stretch(start, start + length, 0)])
    (mean,), (by_minute,) = Measurement(signal=HEART_RATE).reduced(span), span.means
    assert mean == pytest.approx(bpm[inside].mean())
    np.testing.assert_allclose(by_minute, [g.mean() if len(g) else np.nan for g in groups], 1e-6)


@pytest.mark.parametrize(("gap", "most_bytes"), [(1, 100_000), (40_000, 5_000_000)])
@pytest.mark.slow
def test_memory_is_bounded_however_many_readings_and_stray_times_come(tmp_path, gap, most_bytes):
    device, said = truthful_device(tmp_path / "ledger")
    device.record(DAY_ONE - 1, 60)
    tracemalloc.start()
    try:
        for count in range(20_000, -1, -1):
            device.record(DAY_ONE - count * gap, 60)
        assert tracemalloc.get_traced_memory()[0] < most_bytes
    finally:
        tracemalloc.stop()
    assert said(device.reports(DAY_ONE + 8 * HOUR)) == [60]


def test_a_reading_is_not_lost_to_reports_in_another_thread(tmp_path, monkeypatch):
    device, said = truthful_device(tmp_path / "ledger")
    forget, calls = Readings.forget_before, []

    def forget_slowly(self, time):
        pages = dict(self._pages)
        calls.append(pool.submit(device.record, DAY_ONE + HOUR, 90))
        with pytest.raises(TimeoutError):
            calls[0].result(0.1)
        self._pages = pages
        forget(self, time)

    with ThreadPoolExecutor(1) as pool, monkeypatch.context() as patch:
        patch.setattr(Readings, "forget_before", forget_slowly)
        device.reports(DAY_ONE + HOUR)
    assert said(device.reports(DAY_ONE + 8 * HOUR)) == [90]


@pytest.mark.parametrize(
    ("wait", "expected"),
    [(0, [None] * 3), ("9h", [60] * 3), (9 * HOUR, [60] * 3), (timedelta(hours=9), [60] * 3)],
)
def test_the_wait_lets_late_readings_in(tmp_path, wait, expected):
    device, said = truthful_device(tmp_path / "ledger", wait_for_readings=wait)
    sent = []
    for now in hours(0, 33):
        device.record(now - 9 * HOUR, 60)
        sent += drain(device, [now])
    assert said(sent)[:3] == expected


@pytest.mark.parametrize("bpm", [60, None])
def test_the_wait_ignores_the_readings(tmp_path, bpm):
    device, _ = truthful_device(tmp_path / "ledger", wait_for_readings="4h")
    for now in hours(0, 12):
        device.record(now, bpm)
    assert device.reports(DAY_ONE + 12 * HOUR - 1) == []
    assert len(device.reports(DAY_ONE + 12 * HOUR)) == 1


@pytest.mark.parametrize("wait", ["48h", "3d", -1, np.nan])
def test_a_wait_that_no_report_could_survive_is_refused(tmp_path, wait):
    with pytest.raises(UserError, match="last deadline of 2d"):
        Device(make_lock(), "a", tmp_path / "ledger", wait_for_readings=wait)


def test_an_earlier_plan_keeps_its_finer_windows_and_shorter_deadline(tmp_path):
    old = make_lock(
        time={"window": "30s", "period": "1m", "grace": "2m"},
        device__reports_per_period=2,
        device__epsilon_per_period=10_000,
    )
    Device(old, "a", tmp_path / "ledger", max_epsilon_per_day=np.inf).reports(DAY_ONE)
    device = Device(make_lock(), "a", tmp_path / "ledger", wait_for_readings="4h")
    device.record(DAY_ONE + 29, 60)
    device.record(DAY_ONE + 30, 90)
    sent = device.reports(DAY_ONE + 60)
    assert [old.questions[0].grid.knots[first_symbol(r)] for r in sent] == [60, 90]


def test_stray_times_in_the_future_do_not_push_out_the_days_readings(tmp_path):
    device, said = truthful_device(tmp_path / "ledger")
    device.record(DAY_ONE, 60)
    for day in range(-300, 0):
        device.record(DAY_ONE + day * DAY, 90)
    for day in range(400):
        device.record(2**32 - 1 - day * DAY, 90)
    assert said(device.reports(DAY_ONE + 8 * HOUR)) == [60]
