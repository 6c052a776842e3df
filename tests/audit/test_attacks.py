import math
from collections import Counter

import numpy as np
import pytest

from hushbeat.audit.differencing import difference
from hushbeat.audit.findings import run_attacks
from hushbeat.audit.leading import heart_rate_number, leading_number, symbol_chances
from hushbeat.audit.leakage import joint_chances, mutual_information_bits
from hushbeat.audit.linkage import link
from hushbeat.audit.people import WindowMeans, gather
from hushbeat_device_sim.importers import Readings
from support.plans import DAILY, DAY_ONE, ELEVATED, EXACT, RESTING, STEPS, make_lock, make_plan

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def people():
    return gather(make_plan().time, None)


def test_the_attacks_aim_at_the_mean_heart_rate_or_else_the_first_number():
    def numbers(*questions):
        lock = make_lock(**DAILY | {"question": list(questions)})
        return heart_rate_number(lock), leading_number(lock)

    mean = {**RESTING, "signal": "heart_rate"}
    assert numbers(ELEVATED, STEPS, mean) == (2, 2)
    assert numbers(ELEVATED, {**mean, "reduce": "least"}, STEPS) == (None, 1)
    assert numbers(ELEVATED) == (None, None)


def test_any_number_is_attacked_in_its_own_unit(monkeypatch):
    monkeypatch.setattr("hushbeat.audit.leakage.EPSILONS", ())  # no tables to solve
    monkeypatch.setattr("hushbeat.audit.leakage.BOUNDS", ())
    private, exposed = (
        run_attacks(make_lock(**DAILY | {"question": [STEPS]} | budgets)) for budgets in ({}, EXACT)
    )
    assert (private.unit, list(private.left_out)) == ("steps", ["linkage"])
    assert private.differencing.error_releases > 0.95 * private.differencing.error_no_data > 2000
    assert exposed.differencing.error_releases < 0.5 * exposed.differencing.error_no_data
    assert 0 < private.leakage.plan.leakage_bits < exposed.leakage.plan.leakage_bits


def test_attacks_on_a_signal_that_nobody_has_are_left_out():
    own = {"question": [{**RESTING, "signal": "mood"}], "signals": {"mood": {"unit": "points"}}}
    attacks = run_attacks(make_lock(**DAILY | own))
    assert attacks.differencing is None
    assert "[signals.mood]" in attacks.left_out["differencing"]


def test_exact_totals_expose_a_person_and_releases_do_not(people):
    result = difference(make_lock(), 0, people.values())
    assert result.error_exact_totals < 1e-6
    assert result.error_releases > 0.97 * result.error_no_data > 5


def test_pseudonyms_hide_nobody_and_reports_keep_within_what_epsilon_allows(people):
    result = link(make_lock(), 0, people)
    assert result.share_by_chance == 1 / result.people
    assert result.share_pseudonymous[-1] > 0.9
    limit = math.exp(4) * result.share_by_chance
    assert max(*result.share_reports, result.share_reports_knowing_all) < limit


def test_both_attacks_succeed_where_epsilon_protects_nothing(people):
    lock = make_lock(**EXACT, device__reports_per_period=8)
    assert difference(lock, 0, people.values()).error_releases < 1.5
    assert link(lock, 0, people).share_reports_knowing_all > 0.8


def test_mutual_information_matches_its_definition(people):
    question = make_lock().questions[0]
    means = WindowMeans(people.minutes[:30], people.time)(np.array([4, 50, 90]))
    trait = people.resting_bpm[:30] > 63
    joint = Counter()
    for (person, window), bpm in np.ndenumerate(means):
        for symbol, chance in enumerate(symbol_chances(question, np.array([bpm]))[0]):
            joint[bool(trait[person]), (window, symbol)] += chance / means.size
    bits = sum(
        p * math.log2(p / np.mean(trait == has) / (joint[True, report] + joint[False, report]))
        for (has, report), p in joint.items()
    )
    assert bits > 0.01
    assert mutual_information_bits(joint_chances(question, means, trait)) == pytest.approx(bits)


@pytest.mark.parametrize(
    "time", [{"window": "50s"}, {"window": "2s", "period": "2s"}, {"window": "1d", "period": "7d"}]
)
def test_a_single_reading_is_enough_to_run_on(time):
    lock = make_lock(time=time)
    one = Readings(("p",), np.zeros(1, np.int64), np.array([DAY_ONE + 4e4]), np.array([61.0]))
    alone = gather(lock.plan.time, one)
    assert difference(lock, 0, alone.values()).true_values[0] == 61
    assert link(lock, 0, alone).share_by_chance == 1
