"""When the sender acts. The issuer's view must not follow the gateway's."""

import sqlite3
import threading
import time
from contextlib import closing

import numpy as np
import pytest
from scipy import stats

from hushbeat_device import Device, Sender
from hushbeat_device.sending.issuance import TOKENS, Issuance
from hushbeat_device.sending.state import Period, StateFile
from support.devices import start_of
from support.learning import LEARNING, some_model
from support.plans import DAY_ONE, make_lock
from support.processes import wait_for
from support.sending import HOUR, TICK, Forwarder, accepting, scene, small_lock

DAY = 24 * HOUR


def is_uniform(values, low, high):
    """Wrongly False one time in a billion."""
    return stats.kstest(values, "uniform", (low, high - low)).pvalue > 1e-9


@pytest.mark.parametrize(
    ("opens_in", "low", "high"), [(2 * DAY, DAY, 2 * DAY - HOUR), (-5 * HOUR, 0, HOUR)]
)
def test_tokens_are_fetched_at_a_uniform_time_ahead_or_else_soon(tmp_path, opens_in, low, high):
    file, opens = StateFile(tmp_path / "state"), DAY_ONE + opens_in
    with file.open() as state:
        for name in map(str, range(500)):
            facts = opens, DAY, 0, 0, opens, opens + DAY, 1, "issuer", b"", b""
            state.set_period(Period(name, "", *facts, sightings=2))
        Issuance(file, None, None).schedule(state, DAY_ONE, 40)
        delays = np.array([timer.at - DAY_ONE for timer in state.timers(TOKENS).values()])
    assert len(delays) == 500 and is_uniform(delays, low, high)
    assert not is_uniform(low + (delays - low) / 2, low, high)


@pytest.mark.slow
def test_late_tokens_each_wait_for_a_time_of_their_own(tmp_path):
    with scene(tmp_path, small_lock(device__reports_per_period=4), hour=1) as app:
        app.launch()
        app.run(until=lambda: any(seen.path.endswith(f"/{DAY_ONE}") for seen in app.to_issuer.seen))
        with closing(sqlite3.connect(tmp_path / "ledger-sender")) as database:
            query = f"SELECT usable_at FROM tokens WHERE period LIKE '%/{DAY_ONE}'"
            holds = {at - app.now for (at,) in database.execute(query)}
        assert len(holds) == 4 and all(0 < hold <= 2 * TICK for hold in holds)


def test_reports_made_together_leave_apart_and_within_a_tick(tmp_path):
    lock = make_lock(time__window="5m", time__grace="2d", device__reports_per_period=200)
    device = Device(lock, "a", tmp_path / "ledger", since=DAY_ONE)
    device.reports(DAY_ONE)
    with accepting() as gateway:
        Sender(device, gateway.url, tick=60).step(DAY_ONE + DAY)
        assert not gateway.seen
    with StateFile(tmp_path / "ledger-sender").open() as state:
        delays = np.array([timer.at - DAY_ONE - DAY for timer in state.timers("report").values()])
    assert len(delays) == 200 and is_uniform(delays, 30, 60)
    assert not is_uniform(np.full(200, delays[0]), 30, 60)


def test_the_default_tick_meets_the_first_deadline_whether_worn_or_not(tmp_path):
    lock = make_lock(time__window="1m", time__period="5m", device__reports_per_period=5)
    device = Device(lock, "a", tmp_path / "ledger", max_epsilon_per_day=1e4, since=DAY_ONE)
    now = DAY_ONE
    with accepting(clock=lambda: now) as gateway:
        sender = Sender(device, f"{gateway.url}reports")
        while now < DAY_ONE + 600:
            now = sender.step(now)
    assert sender.tick == 40 and len(gateway.seen) >= 8
    assert all(20 <= seen.time - start_of(seen.body, 60) - 60 <= 80 for seen in gateway.seen)


def test_a_clock_that_is_set_back_strands_no_report(tmp_path):
    lock = make_lock(time__grace="3d", time__window="1d")
    device = Device(lock, "a", tmp_path / "ledger", since=DAY_ONE)
    with accepting() as gateway:
        sender = Sender(device, gateway.url, tick=60)
        sender.step(DAY_ONE + DAY + 5 * HOUR)
        assert sender.step(946_684_800) == 946_684_860  # a clock that is unset
        for second in (0, 60):
            sender.step(DAY_ONE + DAY + second)
    assert sender.delivered == 1


def test_models_are_fetched_on_their_own_timer(tmp_path):
    lock = small_lock(**LEARNING)
    model = some_model(lock, 3, scale=0.0)
    device, now = Device(lock, "a", tmp_path / "ledger", since=DAY_ONE), DAY_ONE
    with accepting() as gateway, Forwarder(clock=lambda: now) as dashboard:
        sender = Sender(device, gateway.url, models=dashboard.url, tick=TICK)
        dashboard.meddle = lambda *_: (200, b"{}")
        while now < DAY_ONE + 5 * HOUR:
            now = sender.step(now)
        assert "damaged" in sender.problems["model"] and sender.delivered >= 2
        dashboard.meddle = lambda *_: (200, model.text.encode())
        sender.step(now + TICK)
    assert device.predict(now=now) == 0.5 and not sender.problems
    assert {seen.path for seen in dashboard.seen} == {"/api/models/high"}
    gaps = np.diff([seen.time for seen in dashboard.seen[:-1]])
    assert gaps.min() >= TICK / 2 and gaps.max() <= TICK


def test_no_report_leaves_with_the_fetch_of_a_model_which_shows_the_address(tmp_path):
    lock = small_lock(**LEARNING, time__grace="8h")
    device, now = Device(lock, "a", tmp_path / "ledger", since=DAY_ONE), DAY_ONE + 4 * HOUR
    with accepting() as gateway, accepting() as dashboard:
        Sender(device, gateway.url, tick=60).step(now)
        assert device.outbox(now + 60)  # and each is due by then
        restarted = Sender(device, gateway.url, models=dashboard.url, tick=60)
        restarted.step(now + 60)
        assert (len(dashboard.seen), len(gateway.seen)) == (1, 0)
        restarted.step(now + 120)
    assert len(dashboard.seen) == 1 and restarted.delivered


@pytest.mark.slow
def test_in_its_own_thread_an_answer_that_is_held_back_delays_no_other_report(tmp_path):
    lock = make_lock(time__window="1d", time__grace="9d")
    device = Device(lock, "a", tmp_path / "ledger", since=time.time() - 3 * DAY)
    release = threading.Event()
    with Forwarder() as gateway:
        gateway.meddle = lambda *_: release.wait(90) and (204, b"")
        with Sender(device, gateway.url, tick=0.2, timeout=90) as sender:
            try:
                wait_for(lambda: len(gateway.seen) >= 3, "three reports at once")
            finally:
                release.set()
            wait_for(lambda: sender.delivered >= 3, "their answers")
    assert not [one for one in threading.enumerate() if one.name.startswith("hushbeat-sender")]
