"""What the guarantee, `status` and the API say of a secure plan; and a plan's twin."""

import json

import pytest

import hushbeat
from hushbeat.commands.status import _in_words
from hushbeat_core.errors import UserError
from hushbeat_core.times import DAY
from hushbeat_privacy.accounting import epsilon_of_rho
from hushbeat_privacy.derive import derive
from hushbeat_privacy.guarantee import guarantee
from hushbeat_privacy.secure.stand_ins import STAND_INS
from hushbeat_privacy.trust_models import twin
from hushbeat_releases.store import Store
from hushbeat_schemas.locks import Lock
from support.browser import release
from support.plans import DAILY, DAY_ONE, make_lock, make_plan, write_plan
from support.secure import KEYS

SHARED = {"version": 2, "secure": KEYS, "time__window": "6h"}
NO_TABLE = {**SHARED, "device": {"reports_per_period": 4}}
CURVE = {"name": "curve", "kind": "salient-points"}


def test_one_aggregator_costs_four_times_rho():
    lock = make_lock(**NO_TABLE)
    facts = guarantee(lock)
    one = facts["secure"]["one_aggregator"]
    assert one == {
        "epsilon": epsilon_of_rho(4 * lock.rho, 1e-8),
        "delta": 1e-8,
        "rho": 4 * lock.rho,
    }
    assert facts["totals"][-1]["aggregator_epsilon"] == epsilon_of_rho(4 * 365 * lock.rho, 1e-8)
    assert facts["households"][0]["aggregator_epsilon"] == epsilon_of_rho(16 * lock.rho, 1e-8)
    assert facts["words"]["aggregator"].startswith("At one aggregator: ε = 2.08, δ = 1e-08 per")


def test_the_words_say_who_must_not_collude_and_what_each_sees():
    words = guarantee(make_lock(**NO_TABLE))["words"]
    for phrase in ("must not collude", "nothing protects", "relay", "no outside review"):
        assert phrase in words["local"]
    assert "not constant-time" in words["local"]
    assert "from each its secret key or its shares" in words["local"], "shares add up with no key"
    assert "does not hide who took part" in words["aggregator"]
    assert "exact counts" in words["aggregator"]


def test_no_local_epsilon_is_shown_where_there_is_none():
    facts = guarantee(make_lock(**DAILY, secure=KEYS, device={}))
    rows = [*facts["totals"], *facts["households"], facts["baseline"]]
    assert {row["local_epsilon"] for row in rows} == {None}
    assert facts["local"]["epsilon"] is facts["local"]["mechanism"] is None
    assert facts["secure"]["both_aggregators"]["epsilon"] is None
    for phrase in ("local ε", "own ε", "randomized", " table"):
        assert phrase not in " ".join(facts["words"].values())
    assert "Those add up to one aggregator's ε" in facts["words"]["aggregator"]


def test_a_table_underneath_holds_against_both_and_its_cap_bounds_one_aggregator_too():
    lock = make_lock(**SHARED, device__lifetime_epsilon=40)
    facts = guarantee(lock)
    assert "own noise protects a reading, at ε = 4 per device per day" in facts["words"]["local"]
    assert facts["totals"][-1]["local_epsilon"] == 40
    assert facts["totals"][-1]["aggregator_epsilon"] == epsilon_of_rho(40 * lock.rho, 1e-8)


def test_the_release_cap_bounds_one_aggregators_total():
    lock = make_lock(**NO_TABLE, release__lifetime_epsilon=5)
    facts = guarantee(lock)
    rho = facts["release"]["lifetime_periods"] * lock.rho
    assert facts["totals"][-1]["aggregator_epsilon"] == epsilon_of_rho(4 * rho, 1e-8)


def test_status_counts_what_one_aggregator_has_seen(tmp_path):
    lock = make_lock(**NO_TABLE)
    with Store.create(tmp_path / "store.db", lock) as store:
        store.begin(DAY_ONE)
        release(store, DAY_ONE + 2 * DAY)
    facts = hushbeat.status(tmp_path / "store.db")
    spent = facts["budget_spent"]
    assert spent["local_epsilon"] is None
    assert spent["aggregator_epsilon"] == epsilon_of_rho(8 * lock.rho, 1e-8)
    assert "Both aggregators   no bound" in _in_words(facts)
    json.dumps(facts, allow_nan=False)


def test_twins_differ_only_in_what_the_device_does():
    local = make_plan(device__lifetime_epsilon=400, release__lifetime_epsilon=20)
    secure = twin(local)
    assert (secure.device.epsilon_per_period, secure.device.reports_per_period) == (None, 96)
    assert twin(local, 4).device.reports_per_period == 4
    assert twin(make_plan(time__window="1m")).device.reports_per_period == 96
    back = twin(secure)
    assert (back.secure, back.device.epsilon_per_period) == (None, 4)
    for plan in (secure, back):
        assert (plan.time, plan.release, plan.specs) == (local.time, local.release, local.specs)
    assert twin(make_plan(**SHARED, device__epsilon_per_period=2)).device.epsilon_per_period == 2


def test_a_secure_twin_has_stand_ins_that_no_real_app_accepts(tmp_path):
    lock = Lock.of(derive(twin(make_plan(time__window="6h"))))
    assert (guarantee(lock)["trust_model"], lock.plan.secure) == ("secure", STAND_INS)
    for named in (None, (KEYS["leader_key"], KEYS["helper_key"])):
        with pytest.raises(UserError, match="aggregators"):
            hushbeat.Device(lock, "a", tmp_path / "ledger", aggregators=named)


def test_words_in_place_of_keys_do_not_load(tmp_path):
    words = {"leader_key": "the leader's line", "helper_key": "the helper's line"}
    path = write_plan(tmp_path / "plan.toml", **{**NO_TABLE, "secure": words})
    with pytest.raises(UserError, match="hushbeat keygen"):
        hushbeat.init(path, tmp_path / "store.db")


def test_a_question_that_cannot_be_shared_is_named():
    with pytest.raises(UserError, match="'curve' is of the kind `salient-points`"):
        twin(make_plan(question=[CURVE]))
