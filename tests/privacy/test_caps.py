"""Lifetime caps in the written guarantee, in `plan`, `init` and `status`."""

import numpy as np
import pytest

import hushbeat
from hushbeat.commands.status import _in_words
from hushbeat_core.times import DAY
from hushbeat_pipelines import metrics
from hushbeat_privacy.accounting import epsilon_of_rho
from hushbeat_privacy.caps import cap_warnings, device_periods, most_spent
from hushbeat_privacy.guarantee import guarantee
from hushbeat_privacy.spend import Spend
from hushbeat_releases.store import Store
from support.plans import DAY_ONE, ELEVATED, make_lock, write_plan
from support.stores import write_period

DAILY = {"time__window": "1d"}
YES_NO = {"version": 2, "heart_rate": None, "question": [ELEVATED]}  # `plan` solves no table for it


def release_epsilon(lock, periods):
    return pytest.approx(epsilon_of_rho(periods * lock.rho, 1e-8))


def deploy(folder, days, **changes):
    lock = hushbeat.init(write_plan(folder / "plan.toml", **DAILY, **changes), folder / "store.db")
    with Store(folder / "store.db", writable=True) as store:
        store.begin(DAY_ONE)
        for day in range(days):
            empty = np.zeros((1, 2 * lock.questions[0].aggregator.width), np.int64)
            write_period(store, DAY_ONE + day * DAY, empty)
    return lock, folder / "store.db"


@pytest.mark.parametrize(
    ("price", "cap", "spent", "periods"),
    [(4, 8, 0, 2), (4, 11.9, 0, 2), (0.1, 0.3, 0, 3), (4, 20, 9, 2), (4, 8, 400, 0)],
)
def test_a_device_pays_for_whole_periods(price, cap, spent, periods):
    lock = make_lock(**DAILY, device__epsilon_per_period=price, device__lifetime_epsilon=cap)
    assert device_periods(lock, Spend.of_totals(spent, 0)) == periods


def test_a_devices_cap_stops_both_totals():
    lock = make_lock(**DAILY, device__lifetime_epsilon=242)
    facts = guarantee(lock)
    assert [row["local_epsilon"] for row in facts["totals"]] == [120, 240, 240]
    expected = [release_epsilon(lock, periods) for periods in (30, 60, 60)]
    assert [row["release_epsilon"] for row in facts["totals"]] == expected
    assert "after reporting for 60 days" in facts["words"]["totals"]
    assert cap_warnings(lock, Spend()) == []


def test_the_release_cap_does_not_stop_devices():
    lock = make_lock(**DAILY, release__lifetime_epsilon=1.6)
    facts = guarantee(lock)
    assert [row["local_epsilon"] for row in facts["totals"]] == [120, 360, 1460]
    assert [row["release_epsilon"] for row in facts["totals"]] == [release_epsilon(lock, 2)] * 3
    assert "Releases end after 2 days" in facts["words"]["totals"]


def test_plan_and_init_warn_of_short_caps(tmp_path, caplog):
    caps = {"device__lifetime_epsilon": 8, "release__lifetime_epsilon": 1.1}
    plan = write_plan(tmp_path / "plan.toml", **DAILY, **YES_NO, **caps)
    device, release = hushbeat.assess_plan(plan)["warnings"]
    assert "silences a device after 2 days." in device
    assert "ends the releases for good after 1 day." in release
    hushbeat.init(plan, tmp_path / "store.db")
    assert caplog.messages == [device, release]


def test_status_stops_at_a_devices_cap_while_the_release_cap_counts_on(tmp_path):
    lock, store = deploy(tmp_path, 5, device__lifetime_epsilon=9, release__lifetime_epsilon=6.2)
    facts = hushbeat.status(store)
    spent = facts["budget_spent"]
    assert (spent["periods"], spent["local_epsilon"]) == (5, 8)
    assert spent["release_epsilon"] == release_epsilon(lock, 2)
    assert spent["release_epsilon_charged"] == release_epsilon(lock, 5)
    assert facts["device_cap_at"] == "2026-03-03T00:00:00Z"
    assert facts["release_cap_at"] == facts["stop"] == "2026-03-31T00:00:00Z"
    assert "Devices stop       from 2026-03-03" in _in_words(facts)
    with Store(store) as opened:
        metrics.observe(opened.progress())
    gauge = metrics.REGISTRY.get_sample_value("hushbeat_release_epsilon_spent")
    assert gauge == release_epsilon(lock, 5)


def test_what_earlier_plans_spent_brings_the_cap_nearer(tmp_path, caplog):
    _, old = deploy(tmp_path, 1)
    plan = write_plan(tmp_path / "new.toml", **DAILY, **YES_NO, device__lifetime_epsilon=128)
    assert hushbeat.assess_plan(plan)["warnings"] == []
    hushbeat.init(plan, tmp_path / "new.db", after=old, at="2026-03-31")
    assert "after 2 days, counting what earlier plans spent" in caplog.text
    assert hushbeat.status(tmp_path / "new.db")["device_cap_at"] == "2026-04-02T00:00:00Z"


def test_a_successor_inherits_no_more_than_the_old_device_cap_allowed(tmp_path):
    lock, old = deploy(tmp_path, 1, device__lifetime_epsilon=9)
    plan = write_plan(tmp_path / "new.toml", **DAILY, device__lifetime_epsilon=48)
    hushbeat.init(plan, tmp_path / "new.db", after=old, at="2026-03-31")
    facts = hushbeat.status(tmp_path / "new.db")
    assert facts["budget_spent"]["local_epsilon"] == 8
    assert facts["device_cap_at"] == "2026-04-10T00:00:00Z"
    assert facts["budget_spent"]["release_epsilon_charged"] == release_epsilon(lock, 30)


def test_a_successor_that_inherited_the_uncapped_total_can_still_be_finished(tmp_path):
    lock, old = deploy(tmp_path, 1, device__lifetime_epsilon=9)
    plan, new = write_plan(tmp_path / "new.toml", **DAILY), tmp_path / "new.db"
    Store.create(new, make_lock(**DAILY), Spend.of_totals(120, 30 * lock.rho)).close()
    hushbeat.init(plan, new, after=old, at="2026-03-31")
    assert hushbeat.status(new)["since"] == hushbeat.status(old)["stop"] == "2026-03-31T00:00:00Z"


@pytest.mark.parametrize("earlier", [0, 3, 9, 10, 40])
@pytest.mark.parametrize("periods", [0, 1, 2, 50])
def test_the_bound_holds_for_devices_that_joined_at_any_time(earlier, periods):
    lock = make_lock(**DAILY, device__lifetime_epsilon=10)
    bound = most_spent(lock, Spend.of_totals(earlier, earlier / 100), periods)
    assert bound.local_epsilon <= max(earlier, 10)
    for own in range(earlier + 1):
        paid = min(periods, max(0, (10 - own) // 4))
        assert own + 4 * paid <= bound.local_epsilon
        assert own / 100 + paid * lock.rho <= bound.rho


def test_caps_that_outlast_the_calendar_have_no_date(tmp_path):
    _, store = deploy(tmp_path, 1, device__lifetime_epsilon=1e300, release__lifetime_epsilon=1e300)
    facts = hushbeat.status(store)
    assert facts["stop"] is facts["device_cap_at"] is facts["release_cap_at"] is None
