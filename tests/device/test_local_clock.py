"""Promise 2 on the local clock: travel, the date line and clock changes."""

import random
import sqlite3
from collections import Counter
from contextlib import closing
from datetime import UTC, date, datetime, timedelta, timezone
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest

from hushbeat import Device, UserError
from hushbeat_core.times import DAY, parse_time
from hushbeat_device import Status
from hushbeat_device.recorder import Recorder
from hushbeat_privacy.guarantee import periods_reached
from support.devices import HOUR, drain, number_lock
from support.plans import DAY_ONE

STEPS = {"signal": "steps", "reduce": "sum"}


def local_lock(asked=STEPS, **changes):
    return number_lock(asked, time__clock="local", **changes)


def walk(ledger, zones, *, restart, start=DAY_ONE, hours=96, every=1, lock=None, **options):
    """A step each hour, in `zones` by the hour of arrival. Returns the ε at each tick.

    It ticks `every` so many hours, and before each journey and restart.
    A restarted app names its present zone, and gives all its readings again.
    """
    lock, zone, spent = lock or local_lock(), zones[0], []
    device = Device(lock, "a", ledger, zone=zone, **options)
    for hour in range(hours):
        now = start + hour * HOUR
        restarting = restart and (hour in zones or hour % 7 == 0)
        if hour % every == 0 or hour in zones or restarting:
            drain(device, [now])
            assert device.status(now).state == "active"
            spent.append(device.epsilon_spent)
        zone = zones.get(hour, zone)
        if restarting:
            device = Device(lock, "a", ledger, zone=zone, **options)
            for earlier in range(start, now, HOUR):
                device.record_signal("steps", earlier, 1)
        device.set_zone(zone, now)
        device.record_signal("steps", now, 1)
    return spent


@pytest.mark.parametrize("restart", [False, True], ids=["running", "restarts"])
@pytest.mark.parametrize(
    ("start", "zones", "hours_of_days"),
    [
        ("2026-03-01T00:00-05:00", {0: "America/New_York", 34: "Europe/Berlin"}, [24, 18, 24]),
        ("2026-03-01T00:00+01:00", {0: "Europe/Berlin", 34: "America/New_York"}, [24, 30, 24]),
        ("2026-03-01T00:00+01:00", {0: "Europe/Berlin", 26: "America/New_York"}, [24, 26, 24]),
        ("2026-03-01T00:00-11:00", {0: "Pacific/Pago_Pago", 34: "Pacific/Apia"}, [24, 10, 14]),
        ("2026-03-01T00:00+13:00", {0: "Pacific/Apia", 34: "Pacific/Pago_Pago"}, [24, 34, 24]),
        ("2026-03-01T00:00-11:00", {0: "-11:00", 23: "Pacific/Kiritimati"}, [23, None, 24]),
        ("2026-03-28T00:00+01:00", {0: "Europe/Berlin"}, [24, 23, 24]),
        ("2026-10-24T00:00+02:00", {0: "Europe/Berlin"}, [24, 25, 24]),
    ],
    ids=["east", "west", "into yesterday", "day on", "day back", "day skipped", "spring", "autumn"],
)
def test_each_local_day_is_reported_once(ledger, heard, start, zones, hours_of_days, restart):
    spent = walk(ledger, zones, restart=restart, start=parse_time(start), hours=100, every=7)
    first = parse_time(start[:10])
    assert [answer.start for answer in heard] == [first + day * DAY for day in range(len(heard))]
    assert [answer.value for answer in heard[:3]] == hours_of_days
    assert spent[-1] == 4 * (len(heard) + 1)


@pytest.mark.parametrize("restart", [False, True], ids=["running", "restarts"])
@pytest.mark.parametrize("cap", [4, 10])
def test_the_daily_cap_holds_when_days_come_fast_and_no_day_is_lost(ledger, heard, cap, restart):
    zones, start = {0: "-12:00", 22: "+14:00"}, DAY_ONE + 12 * HOUR
    lock = local_lock(time__revisions=[])
    spent = walk(ledger, zones, restart=restart, start=start, lock=lock, max_epsilon_per_day=cap)
    # A payment can come a tick after its date, so this looks at a day less one tick.
    assert max(b - a for a, b in zip([0, *spent], spent[22:], strict=False)) == cap // 4 * 4
    assert [answer.value for answer in heard[:4]] == [22, None, 24, 24]


def test_an_hour_that_the_clock_repeats_is_reported_once(ledger, heard):
    lock = local_lock(time__window="1h", device__reports_per_period=24)
    start = parse_time("2026-10-25T00:00+02:00")
    walk(ledger, {0: "Europe/Berlin"}, restart=False, start=start, hours=26, lock=lock)
    assert [answer.start % DAY // HOUR for answer in heard] == list(range(24))
    assert [answer.value for answer in heard] == [1, 1, 2, *[1] * 21]


def test_a_zone_told_late_cannot_move_a_reported_reading_into_the_next_day(ledger, heard):
    device = Device(local_lock(), "a", ledger, zone="UTC", since=DAY_ONE)
    device.record_signal("steps", DAY_ONE + 23 * HOUR, 100)
    device.reports(DAY_ONE + DAY)
    device = Device(local_lock(), "a", ledger, zone="Asia/Tokyo")
    device.set_zone("Asia/Tokyo", DAY_ONE)
    device.record_signal("steps", DAY_ONE + 23 * HOUR, 100)
    device.record_signal("steps", DAY_ONE + 25 * HOUR, 7)
    device.reports(DAY_ONE + 2 * DAY)
    assert [answer.value for answer in heard] == [100, 7]


def test_a_saved_reading_keeps_its_day_after_a_flight_and_a_restart(ledger, heard):
    lock = local_lock({"signal": "resting_bpm"})
    device = Device(lock, "a", ledger, zone="Europe/Berlin")
    device.record_signal("resting_bpm", "2026-03-01T07:00", 61)
    device.reports("2026-03-01T08:00")
    Device(lock, "a", ledger, zone="America/Los_Angeles").reports("2026-03-02")
    assert [answer[1:] for answer in heard] == [(DAY_ONE, 61)]


@pytest.mark.parametrize(
    "zone",
    ["America/Lima", "-05:00", "UTC-5", timedelta(hours=-5), timezone(timedelta(hours=-5))],
)
def test_a_time_without_a_zone_is_on_the_wall_clock(ledger, heard, zone):
    device = Device(local_lock(time__origin="2026-03-01"), "a", ledger, zone=zone)
    assert device.status(DAY_ONE) == Status("waiting", DAY_ONE + 5 * HOUR)
    device.reports(DAY_ONE)
    device.record_signal("steps", "2026-03-01", 1)
    device.record_signal("steps", datetime(2026, 3, 1, 1), 2)
    device.record_signal("steps", datetime(2026, 3, 1, 1, tzinfo=UTC), 4)
    device.record_signal("steps", date(2026, 3, 1), 8)
    assert device.reports(DAY_ONE + 29 * HOUR - 1) == []
    device.reports(DAY_ONE + 29 * HOUR)
    assert [answer.value for answer in heard] == [11]


@pytest.mark.parametrize("zone", [None, "Mars/Olympus", "", "Europe", "+25:00", 2])
def test_a_local_plan_needs_a_real_zone(ledger, zone):
    with pytest.raises(UserError, match="Europe/Berlin"):
        Device(local_lock(), "a", ledger, zone=zone)


@pytest.mark.parametrize(("zone", "ends"), [("Asia/Tokyo", 21), ("America/Lima", 23)])
def test_outside_the_plans_zones_it_keeps_the_nearest_ones_clock(ledger, zone, ends):
    lock = local_lock(time__utc_offsets=[1, 3], time__revisions=[])
    device = Device(lock, "a", ledger, zone=ZoneInfo(zone))
    device.reports(DAY_ONE)
    assert device.status(DAY_ONE) == Status("active", outside_zones=True)
    assert device.reports(DAY_ONE + ends * HOUR - 1) == []
    assert len(device.reports(DAY_ONE + ends * HOUR)) == 1
    deadline = DAY_ONE + 23 * HOUR + 120
    assert len(device.outbox(deadline - 1)) == 1
    assert device.outbox(deadline) == []


def test_a_local_period_is_finished_on_its_clock_under_a_plan_in_utc(ledger, heard):
    Device(local_lock(name="local"), "a", ledger, zone="-05:00").reports(DAY_ONE + 6 * HOUR)
    device = Device(number_lock(STEPS, name="utc"), "a", ledger)
    for now in range(DAY_ONE, DAY_ONE + 2 * DAY + 1, HOUR):
        device.record_signal("steps", now, 1)
        device.reports(max(now, DAY_ONE + 6 * HOUR))
    assert heard == [("local", DAY_ONE, 24), ("utc", DAY_ONE + DAY, 19)]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_nothing_pays_twice_or_reads_a_reading_for_two_periods(ledger, heard, monkeypatch, seed):
    halves = {"time__window": "12h", "device__reports_per_period": 2}
    locks = [
        local_lock(name="local", **halves),
        local_lock(name="evening", time__origin="2026-01-01T18:00", **halves),
        local_lock(name="narrow", time__utc_offsets=[5, 9], **halves),
        number_lock(STEPS, name="utc", **halves),
    ]
    read, minutes = {}, Recorder.minutes

    def note_hours(recorder, lock, signal, start, end, stretches):
        period = lock.plan.time.period_start(start)
        for since, until, _ in stretches:
            for hour in range(since, until, HOUR):
                assert read.setdefault(hour, period) == period
        return minutes(recorder, lock, signal, start, end, stretches)

    monkeypatch.setattr(Recorder, "minutes", note_hours)
    chance, now, device = random.Random(seed), DAY_ONE, None
    for _ in range(120):
        now += chance.choice([1, 3, 9, 9, 17, -13]) * HOUR
        zone = timedelta(hours=chance.randint(-12, 14))
        if device is None or chance.random() < 0.3:
            lock, wait = chance.choice([*locks, locks[0]]), chance.choice([0, "9h"])
            device = Device(lock, "a", ledger, zone=zone, wait_for_readings=wait)
        elif chance.random() < 0.5:
            device.set_zone(zone, now - chance.choice([0, 0, 30]) * HOUR)
        device.reports(now)
    times = {lock.plan.name: lock.plan.time for lock in locks}
    periods = Counter(times[answer.plan].period_start(answer.start) for answer in heard)
    starts = sorted(periods)
    assert len(starts) > 8
    assert len({answer.start for answer in heard}) == len(heard)
    assert max(periods.values()) == 2
    assert all(b - a >= DAY for a, b in pairwise(starts))
    assert 4 * len(starts) <= device.epsilon_spent <= 4 * ((starts[-1] - starts[0]) // DAY + 4)


@pytest.mark.parametrize(("restart", "backdate"), [(False, True), (True, False), (True, True)])
def test_travel_does_not_lengthen_a_readings_reach(tmp_path, heard, restart, backdate):
    """In Tokyo the reading would fall a day later. A restarted app gives its history again."""
    lock = local_lock({"signal": "steps", "baseline": "4d"})

    def answers(steps):
        ledger = tmp_path / f"{steps}"
        device = Device(lock, "a", ledger, zone="UTC", since=DAY_ONE)
        readings = {DAY_ONE + day * DAY + 8 * HOUR: day % 4 for day in range(-4, 9)}
        readings[DAY_ONE + 23 * HOUR] = steps
        for day in range(9):
            if day == 5 and restart:
                device = Device(lock, "a", ledger, zone="Asia/Tokyo")
            if day == 5 and backdate:
                device.set_zone("Asia/Tokyo", DAY_ONE)
            if day == 0 or (day == 5 and restart):
                for time, value in readings.items():
                    device.record_signal("steps", time, value)
            device.reports(DAY_ONE + day * DAY + 9 * HOUR)
        return [heard.pop(0).value for _ in range(len(heard))]

    touched = [a != b for a, b in zip(answers(0), answers(50), strict=True)]
    assert touched == [day < periods_reached(lock.plan.time, 4) for day in range(8)]


def test_a_withdrawal_erases_the_journeys_but_not_how_far_readings_are_claimed(ledger, heard):
    device = Device(local_lock(), "a", ledger, zone="-05:00", since=DAY_ONE)
    device.reports(DAY_ONE + 6 * HOUR)
    device.set_zone("-08:00", DAY_ONE + 12 * HOUR)
    device.record_signal("steps", DAY_ONE + 31 * HOUR, 100)
    device.reports(DAY_ONE + 32 * HOUR)
    device.withdraw()
    with closing(sqlite3.connect(ledger)) as database:
        assert database.execute("SELECT * FROM offsets").fetchall() == []
        claims = database.execute("SELECT utc_offset, since, until FROM claims").fetchall()
    assert claims == [(0, 0, DAY_ONE + 32 * HOUR)]

    device = Device(local_lock(), "a", ledger, zone="+14:00")
    device.rejoin(DAY_ONE + 33 * HOUR)
    device.record_signal("steps", DAY_ONE + 31 * HOUR, 100)
    device.record_signal("steps", DAY_ONE + 35 * HOUR, 7)
    drain(device, [DAY_ONE + 35 * HOUR, DAY_ONE + 58 * HOUR])
    assert [answer.value for answer in heard] == [100, 7]
