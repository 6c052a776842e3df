import pytest

from hushbeat_core.times import DAY
from hushbeat_privacy.accounting import epsilon_of_rho
from hushbeat_privacy.clock import Time
from hushbeat_privacy.guarantee import guarantee, periods_reached
from hushbeat_privacy.measurements import Measurement
from hushbeat_privacy.signals import HEART_RATE
from support.plans import DAILY, make_lock

SPORT = {"name": "sport", "kind": "category", "attribute": "workout", "candidates": ["run", "swim"]}
FAST = {"name": "fast", "kind": "yes-no", "above_bpm": 120}


def test_a_lasting_attribute_is_said_to_cost_every_period():
    words = guarantee(make_lock(question=[SPORT, FAST]))["words"]["local"]
    assert "(workout) that is set with no time" in words
    assert "costs ε = 4 every day" in words
    assert "attribute" not in guarantee(make_lock(question=[FAST]))["words"]["local"]


def test_the_release_guarantee_leaves_out_the_stores_files():
    covered, _, rest = guarantee(make_lock())["words"]["release"].partition("does not hold")
    assert "exports, the API and the dashboard" in covered
    assert "the store's files and system columns" in rest


def test_a_plan_of_version_1_has_none_of_the_later_facts():
    facts = guarantee(make_lock())
    assert facts["unit"] == "one device for one period of UTC (day)"
    assert not {"clock", "origin", "baseline", "cohorts"} & set(facts)
    assert list(facts["words"]) == ["local", "release", "totals", "households", "method"]


def test_the_unit_names_the_clock_and_the_origin():
    facts = guarantee(make_lock(**DAILY, time__clock="local", time__origin="2026-01-05"))
    assert facts["unit"].endswith("wearer's local time (day), counted from 2026-01-05")
    for phrase in (facts["unit"], "at which it arrives hints", "pay for a period twice"):
        assert phrase in facts["words"]["totals"]
    assert "zone" not in guarantee(make_lock(**DAILY))["words"]["totals"]
    assert "finer ones identify more" in facts["words"]["cohorts"]


def test_a_baseline_costs_every_period_that_it_reaches():
    lock = make_lock(**DAILY)
    facts = guarantee(lock)
    baseline = facts["baseline"]
    assert (baseline["periods"], baseline["local_epsilon"]) == (29, 116)
    assert baseline["release_epsilon"] == epsilon_of_rho(29 * lock.rho, 1e-8)
    assert baseline["release_epsilon_if_changed"] == epsilon_of_rho(4 * 29 * lock.rho, 1e-8)
    for phrase in ("reports of 29 periods", "local ε = 116", "keeps daily values of resting"):
        assert phrase in facts["words"]["local"]
    capped = guarantee(make_lock(**DAILY, device__lifetime_epsilon=40))
    assert capped["baseline"]["local_epsilon"] == 40


@pytest.mark.parametrize("period_hours", [1, 7, 24, 36, 7 * 24, 30 * 24])
@pytest.mark.parametrize("origin_hours", [0, 5, 24])
@pytest.mark.parametrize("days", [1, 7, 28])
def test_the_reach_is_that_of_the_worst_day(period_hours, origin_hours, days):
    time = Time(window="1h", period=f"{period_hours}h", origin=origin_hours * 3600)
    measurement = Measurement(signal=HEART_RATE, baseline_days=days)
    touched = {}
    for start in range(time.origin, 70 * DAY, time.window):
        for day in (start // DAY, *measurement.baseline_days_of(start)):
            touched.setdefault(day, set()).add(time.period_start(start))
    assert periods_reached(time, days) == max(map(len, touched.values()))


def test_the_caps_dates_count_from_the_origin():
    caps = {"device__lifetime_epsilon": 40, "release__lifetime_epsilon": 1.6}
    facts = guarantee(make_lock(**DAILY, **caps, time__period="7d", time__origin="2026-01-05"))
    assert facts["earliest_cap_dates"] == {"local": "2026-03-16", "release": "2026-01-19"}
    assert "a device stops on 2026-03-16 and releases end on 2026-01-19" in facts["words"]["totals"]
