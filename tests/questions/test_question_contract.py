"""What the device, the job and the readers may assume of each role, in every kind of question."""

import json
import pickle

import numpy as np
import pytest

from hushbeat_privacy.accounting import epsilon_of_ratio
from hushbeat_privacy.derive import derive
from hushbeat_privacy.estimates import Totals
from hushbeat_privacy.roles import Contributions
from hushbeat_schemas.locks import Lock
from support.plans import EXACT
from support.questions import (
    KINDS,
    SIGNAL_TABLES,
    by_name,
    decoded,
    lock_of,
    question_of,
    some_people,
    summed,
    surveyed,
    wearing,
)

pytestmark = pytest.mark.filterwarnings("error")
every_kind = pytest.mark.parametrize("kind", KINDS)
FAINT = {"device__epsilon_per_period": 0.001, "release__epsilon_per_period": 0.001}


def any_payloads(aggregator, count):
    alphabet = aggregator.features.alphabet
    return np.random.default_rng(0).integers(alphabet, size=(count, len(alphabet))).astype(np.uint8)


def padded(payloads):
    return np.pad(payloads, [(0, 0), (0, 3)])


@every_kind
class TestClient:
    @pytest.mark.parametrize("epsilon", [0.001, 4.0])
    def test_a_report_spends_its_whole_budget_and_no_more(self, kind, epsilon):
        lock = lock_of(kind, **(FAINT if epsilon < 1 else {}))
        lock.check_local()
        assert epsilon_of_ratio(lock.questions[-1].client.ratio) == pytest.approx(epsilon, rel=1e-4)

    def test_odd_wearers_still_send_valid_payloads(self, kind):
        question = question_of(kind)
        minutes = np.repeat([[np.nan], [0], [1e9], [np.inf], [70]], 1440, axis=1)
        odd = np.array([None, np.inf, "old", 10**400, -5], object)
        for wearers in (wearing(minutes), wearing(minutes, age=odd, workout=odd)):
            (payloads,) = question.client.encode(question.client.observe(wearers).repeat(500, 0))
            assert payloads.dtype == np.uint8
            assert payloads.shape == (2500, question.aggregator.payload_bytes)
            assert (payloads < question.aggregator.features.alphabet).all()
            assert question.aggregator.is_valid(payloads).all()

    def test_answers_are_fixed_by_what_the_question_says_it_reads(self, kind):
        question, people = question_of(kind), some_people()
        declared = type(people)(
            people.people,
            {signal.name: people.signals[signal.name] for signal in question.signals},
            {name: people.attributes[name] for name in question.attributes},
            {
                measurement.daily_key: people.earlier_days[measurement.daily_key]
                for measurement in question.measurements
                if measurement.baseline_days
            },
            {one.name: people.earlier[one.name] for one in question.signals if question.look_back},
        )
        answers = question.client.observe(people)
        assert np.array_equal(question.client.observe(declared), answers, equal_nan=True)

    def test_every_encoding_is_freshly_randomized(self, kind):
        client = question_of(kind).client
        answers = client.observe(some_people()).repeat(10, axis=0)
        assert not np.array_equal(client.encode(answers), client.encode(answers))  # fails 1 in 10³⁰


@every_kind
class TestAggregator:
    def test_a_stray_symbol_or_padding_makes_just_that_payload_invalid(self, kind):
        aggregator = question_of(kind).aggregator
        payloads = padded(any_payloads(aggregator, 40))
        assert aggregator.is_valid(payloads).all()
        for place, size in enumerate([*aggregator.features.alphabet, 1, 1, 1]):
            for byte in {size - 1, min(size, 255), 255}:
                changed = payloads.copy()
                changed[7, place] = byte
                invalid = np.flatnonzero(~aggregator.is_valid(changed)).tolist()
                assert invalid == ([] if byte < size else [7])

    def test_only_copies_share_an_identity(self, kind):
        """The rows: a report, its copy, and twins with another nonce, cohort or symbol."""
        aggregator = question_of(kind).aggregator
        nonces = np.ones((5, 8), np.uint8)
        payloads = np.zeros((5, aggregator.payload_bytes), np.uint8)
        nonces[2, -1], cohorts, payloads[4, -1] = 2, [0, 0, 0, 256, 0], 1

        reports = decoded(aggregator, payloads, cohorts, nonces)

        identities = list(map(bytes, reports.identities))
        assert [identities.index(identity) for identity in identities] == [0, 0, 2, 3, 4]
        assert reports.hashes[0] == reports.hashes[1] != reports.hashes[2]
        assert reports.cohorts.tolist() == cohorts
        longer = decoded(aggregator, padded(payloads), cohorts, nonces)
        assert np.array_equal(longer.identities, reports.identities)

    def test_a_sum_is_that_of_its_reports_whatever_their_padding(self, kind):
        aggregator = question_of(kind).aggregator
        payloads = any_payloads(aggregator, 40).repeat(2, axis=0)
        cohorts = np.random.default_rng(0).choice([0, 1, 3], 80)

        sums = aggregator.accumulate(decoded(aggregator, padded(payloads), cohorts), 5)
        each = aggregator.accumulate(decoded(aggregator, payloads, range(80)), 80).reshape(80, -1)

        assert (sums.dtype, sums.shape) == (np.int64, (1, 5 * aggregator.width))
        assert np.array_equal(sums.reshape(5, -1), np.eye(5, dtype=int)[cohorts].T @ each)

    def test_merged_parts_equal_the_whole_and_zeros_add_nothing(self, kind):
        aggregator = question_of(kind).aggregator
        reports = decoded(aggregator, any_payloads(aggregator, 90), np.arange(90) % 2)
        parts = [reports.take(np.arange(first, 90, 3)) for first in range(3)]
        sums = [aggregator.accumulate(part, 2) for part in parts]
        nothing = aggregator.zeros(1, 2)

        merged = aggregator.merge(np.vstack([*sums, nothing]), np.array([2, 0, 2, 2]), 3)

        joined = aggregator.accumulate(Contributions.concatenate(parts[::2]), 2)
        assert np.array_equal(merged, np.vstack([sums[1], nothing, joined]))
        whole = aggregator.merge(merged, np.zeros(3, np.int64), 1)
        assert np.array_equal(whole, aggregator.accumulate(reports, 2))


@every_kind
class TestCollector:
    @pytest.mark.parametrize("budget", [FAINT, {}, EXACT], ids=["faint", "usual", "exact"])
    @pytest.mark.slow
    def test_every_statistic_is_read_from_reports_noise_or_nothing(self, kind, budget):
        lock = lock_of(kind, **budget)
        question, scale = lock.questions[-1], lock.noise_scales[-1][0]
        answers = question.client.observe(some_people())
        noise = np.random.default_rng(0).normal(0, scale, (50, question.aggregator.width))
        typical = 1e6 * question.reference.typical_features()
        sums = np.vstack([surveyed(lock, answers, 50).sums, noise, 0 * typical, typical])

        read = question.collector.estimate(Totals(sums, np.full(len(sums), scale**2), 0.5))

        assert tuple(read) == question.collector.statistics
        assert len(by_name(read)) == len(read)  # a name and a part tell one statistic
        assert {*question.reference.truth(answers, np.ones(200)), question.reports} == set(read)
        assert np.isfinite(read[question.reports].value).all()
        assert read[question.reports].value[-1] == pytest.approx(1e6, rel=1e-3)
        for statistic, estimate in read.items():
            shown = estimate.clarity >= 1
            low, value, high = estimate.low[shown], estimate.value[shown], estimate.high[shown]
            assert estimate.value.shape == estimate.variance.shape == (len(sums),)
            assert ((low <= value) & (value <= high)).all()
            has_parts = kind == "salient-points" and statistic != question.reports
            assert (statistic.part is not None) == has_parts
            if statistic != question.reports:
                assert not shown[1:-1].any()
            if statistic.measure in ("share", "coverage", "zone"):
                assert statistic.limits == (0, 1)
            if statistic.limits:
                assert ((low >= statistic.limits[0]) & (high <= statistic.limits[1])).all()


@every_kind
def test_nobody_gives_nothing(kind):
    question = question_of(kind)
    answers = question.client.observe(wearing(np.zeros((0, 1440))))
    for cohorts in (0, 2):
        sums = summed(question, answers, [], cohorts)
        assert np.array_equal(sums, np.zeros((cohorts, question.aggregator.width)))
    assert np.isnan(list(question.reference.truth(answers, np.zeros(0)).values())).all()


@every_kind
def test_a_lock_survives_a_trip_to_a_worker(kind):
    lock = lock_of(kind)
    copy = pickle.loads(pickle.dumps(lock))
    assert copy.questions[-1].client.ratio == lock.questions[-1].client.ratio


@pytest.mark.parametrize("kind", SIGNAL_TABLES)
def test_a_lock_of_format_2_gives_back_the_whole_design(kind):
    plan = lock_of(kind).plan
    design = derive(plan)
    lock = Lock(json.dumps(json.loads(Lock.of(design).text), sort_keys=True))
    assert (lock.plan, lock.questions) == (plan, design.questions)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "salient-points"])
def test_a_period_of_one_short_window_will_do(kind):
    client = question_of(kind, time={"window": "2s", "period": "2s", "grace": "1s"}).client
    (payloads,) = client.encode(client.observe(some_people(minutes=1)))
    assert len(payloads) == 200
