import math
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from hushbeat.audit.differencing import difference
from hushbeat.audit.heart_rate import heart_rate_number, heart_rate_of, symbol_chances
from hushbeat.audit.leakage import joint_chances, mutual_information_bits
from hushbeat.audit.linkage import link
from hushbeat.audit.people import WindowMeans, gather
from hushbeat_core.errors import UserError
from hushbeat_device_sim.importers import Readings
from hushbeat_privacy.design import Design
from support.plans import DAY_ONE, EXACT, make_lock, make_plan

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def people():
    return gather(make_plan().time, None)


def test_the_heart_rate_question_is_found_by_its_signal():
    lock = make_lock(
        question=[{"name": "yes", "kind": "yes-no", "above_bpm": 120, "for_at_least": "10m"}]
    )
    heart_rate, yes_no = lock.questions
    signal = replace(heart_rate.grid.signal, name="steps")
    grid = heart_rate.grid.model_copy(update={"signal": signal})
    steps = heart_rate.model_copy(update={"grid": grid})

    def asking(*questions):
        return Design(lock.plan, lock.rho, lock.strategy, questions, lock.noise_scales)

    assert heart_rate_number(asking(yes_no, steps, heart_rate)) == 2
    with pytest.raises(UserError, match=r"has a `\[heart_rate\]` table"):
        heart_rate_number(asking(yes_no, steps))


def test_exact_totals_expose_a_person_and_releases_do_not(people):
    result = difference(make_lock(), people)
    assert result.error_bpm_exact_totals < 1e-6
    assert result.error_bpm_releases > 0.97 * result.error_bpm_no_data > 5


def test_pseudonyms_hide_nobody_and_reports_keep_within_what_epsilon_allows(people):
    result = link(make_lock(), people)
    assert result.share_by_chance == 1 / result.people
    assert result.share_pseudonymous[-1] > 0.9
    limit = math.exp(4) * result.share_by_chance
    assert max(*result.share_reports, result.share_reports_knowing_all) < limit


def test_both_attacks_succeed_where_epsilon_protects_nothing(people):
    lock = make_lock(**EXACT, device__reports_per_period=8)
    assert difference(lock, people).error_bpm_releases < 1.5
    assert link(lock, people).share_reports_knowing_all > 0.8


def test_mutual_information_matches_its_definition(people):
    question = heart_rate_of(make_lock())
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
    assert difference(lock, alone).true_bpm[0] == 61
    assert link(lock, alone).share_by_chance == 1
