"""What the device, the job and the readers may assume of every kind."""

import pickle

import numpy as np
import pytest

from hushbeat_privacy.accounting import epsilon_of_ratio
from hushbeat_privacy.estimates import Totals
from support.plans import EXACT
from support.questions import TABLES, lock_of, question_of, some_people, surveyed, wearing

pytestmark = pytest.mark.filterwarnings("error")
every_kind = pytest.mark.parametrize("kind", TABLES)
FAINT = {"device__epsilon_per_period": 0.001, "release__epsilon_per_period": 0.001}


@every_kind
@pytest.mark.parametrize("budget", [FAINT, {}, EXACT], ids=["faint", "usual", "exact"])
def test_every_statistic_is_read_from_reports_noise_or_nothing(kind, budget):
    lock = lock_of(kind, **budget)
    question, scale = lock.questions[1], lock.noise_scales[1][0]
    observations = question.client.observe(some_people())
    noise = np.random.default_rng(0).normal(0, scale, (50, question.aggregator.width))
    typical = 1e6 * question.reference.typical_features()
    sums = np.vstack([surveyed(lock, observations, 50).sums, noise, 0 * typical, typical])

    read = question.collector.estimate(Totals(sums, np.full(len(sums), scale**2), 0.5))

    assert {*question.reference.truth(observations, np.ones(200)), "q.reports"} == set(read)
    assert np.isfinite(read["q.reports"].value).all()
    assert read["q.reports"].value[-1] == pytest.approx(1e6, rel=1e-3)
    for name, estimate in read.items():
        shown = estimate.clarity >= 1
        assert estimate.value.shape == estimate.variance.shape == (len(sums),)
        assert ((estimate.low <= estimate.value) & (estimate.value <= estimate.high))[shown].all()
        assert ("@" in name) == (estimate.part is not None)
        if name != "q.reports":
            assert not shown[1:-1].any()
        if "share" in name:
            assert ((estimate.low >= 0) & (estimate.high <= 1))[shown].all()


@every_kind
@pytest.mark.parametrize("epsilon", [0.001, 4.0])
def test_a_report_spends_its_whole_budget_and_no_more(kind, epsilon):
    lock = lock_of(kind, **(FAINT if epsilon < 1 else {}))
    lock.check_local()
    assert epsilon_of_ratio(lock.questions[1].client.ratio) == pytest.approx(epsilon, rel=1e-4)


@every_kind
def test_odd_wearers_still_answer_within_the_alphabet(kind):
    question = question_of(kind)
    minutes = np.repeat([[np.nan], [0], [1e9], [np.inf], [70]], 1440, axis=1)
    odd = np.array([None, np.inf, "old", 10**400, -5], object)
    for wearers in (wearing(minutes), wearing(minutes, age=odd, workout=odd)):
        symbols = question.client.perturb(question.client.observe(wearers).repeat(500, axis=0))
        assert symbols.dtype == np.uint8
        assert symbols.shape == (2500, len(question.aggregator.features.alphabet))
        assert (symbols < question.aggregator.features.alphabet).all()


@every_kind
def test_nobody_gives_nothing(kind):
    question = question_of(kind)
    observations = question.client.observe(wearing(np.zeros((0, 1440))))
    for groups in (0, 2):
        sums = question.aggregator.features.tally(
            question.client.perturb(observations), np.zeros(0, np.int64), groups
        )
        assert np.array_equal(sums, np.zeros((groups, question.aggregator.width)))
    assert np.isnan(list(question.reference.truth(observations, np.zeros(0)).values())).all()


@every_kind
def test_a_tally_is_the_sum_of_its_reports_whatever_their_padding(kind):
    question, random = question_of(kind), np.random.default_rng(0)
    symbols = random.integers(
        question.aggregator.features.alphabet, size=(40, len(question.aggregator.features.alphabet))
    )
    symbols = np.pad(symbols.repeat(2, axis=0), [(0, 0), (0, 3)]).astype(np.uint8)
    groups = random.choice([0, 1, 3], 80)

    sums, each = (
        question.aggregator.features.tally(symbols, groups, 5),
        question.aggregator.features.tally(symbols, np.arange(80), 80),
    )

    assert sums.dtype == np.int64
    assert np.array_equal(sums, np.eye(5, dtype=int)[groups].T @ each)


@every_kind
def test_a_lock_survives_a_trip_to_a_worker(kind):
    lock = lock_of(kind)
    assert (
        pickle.loads(pickle.dumps(lock)).questions[1].client.ratio == lock.questions[1].client.ratio
    )


@pytest.mark.parametrize("kind", [kind for kind in TABLES if kind != "salient-points"])
def test_a_period_of_one_short_window_will_do(kind):
    question = question_of(kind, time={"window": "2s", "period": "2s", "grace": "1s"})
    assert len(question.client.perturb(question.client.observe(some_people(minutes=1)))) == 200
