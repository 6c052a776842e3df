"""Rows that escape suppression are as honest as the rest. benchmarks/suppression.py sweeps more."""

import numpy as np
import pytest

from hushbeat_core.times import DAY
from hushbeat_privacy import suppression
from hushbeat_privacy.estimates import Totals
from hushbeat_privacy.release.square_root import SquareRoot
from hushbeat_privacy.release.tree import Tree
from hushbeat_releases.store import Store
from support.plans import DAY_ONE, make_lock
from support.questions import TABLES, some_people, wearing
from support.stores import write_period
from support.sweeps import POOL, cohort_rows, filled_store, judge, named

COHORTS = [f"c{number}" for number in range(16)]
EDGE = 1.22  # the clarity at which about half of the rows are shown
RESTING = np.array([[64.0]])


def hourly(devices, **changes):
    return make_lock(cohorts=COHORTS, expected_devices=devices, time__window="1h", **changes)


def means(tmp_path, lock, sizes, view="window", **filters):
    store = filled_store(tmp_path / "s.db", lock, RESTING, sizes)
    return cohort_rows(store, "mean_bpm", view, **filters)


def is_honest(rows, truth):
    """Whether the shown rows' errors centre on zero, and their intervals hold the truth.

    From 2,000 rows on, a correct rule is over 7 standard errors inside both bounds.
    """
    value, low, high = rows[:, ~np.isnan(rows[0])]
    assert len(value) >= 2000
    spread = np.median(np.maximum(high - value, value - low)) / 1.96
    return judge(rows, truth)[2] >= 0.9 and abs(value.mean() - truth) < 0.25 * spread


@pytest.mark.parametrize("planned", [24_000, 1_000_000, 1000], ids=["right", "large", "small"])
@pytest.mark.slow
def test_means_at_the_edge_are_honest_whatever_the_plan_expects(tmp_path, planned):
    """The plan's size changes the table, so the cohort is sized by the lock."""
    lock = hourly(planned)
    rows = means(tmp_path, lock, [size_at_the_edge(lock, RESTING, "mean_bpm")] * 25)
    assert 0.2 < judge(rows, 64)[0] < 0.8
    assert is_honest(rows, 64)


def size_at_the_edge(lock, observations, statistic, number=0):
    """A cohort's size at which about half of its rows are shown."""
    question, sizes = lock.questions[number], np.geomspace(5, 50_000, 600)
    symbols = question.client.perturb(observations[np.arange(POOL) % len(observations)])
    usual = question.aggregator.features.tally(symbols, np.zeros(POOL, int), 1) / POOL
    rate, noise = lock.plan.sampling_rate(number), lock.noise_scales[number][0] ** 2
    totals = Totals(np.outer(sizes * rate, usual), np.full(600, noise), rate)
    estimate = question.collector.estimate(totals)[named(question, statistic)]
    return int(sizes[np.argmax(estimate.clarity > EDGE)])


@pytest.mark.slow
def test_a_rule_on_the_row_itself_would_fail_that_test(tmp_path, monkeypatch):
    monkeypatch.setattr(suppression, "shown", lambda own, *_: own >= EDGE)
    lock = hourly(24_000)
    rows = means(tmp_path, lock, [size_at_the_edge(lock, RESTING, "mean_bpm")] * 25)
    assert not is_honest(rows, 64)


@pytest.mark.parametrize(
    ("kind", "statistic"),
    [("yes-no", "q.share_yes"), ("direct", "q.share_none"), ("regression", "q.slope")],
)
@pytest.mark.slow
def test_other_ratios_at_the_edge_are_honest(tmp_path, kind, statistic):
    lock = make_lock(
        cohorts=[f"c{number}" for number in range(200)],
        expected_devices=4_000_000,
        time__window="1d",
        question=[{"name": "q", **TABLES[kind]}],
        heart_rate__weight=19,
    )
    question = lock.questions[1]
    people = question.client.observe(some_people())
    size = size_at_the_edge(lock, people, statistic, 1)
    rows = cohort_rows(
        filled_store(tmp_path / "s.db", lock, people, [size] * 60, number=1), statistic
    )
    truth = question.reference.truth(people, np.ones(len(people)))
    assert is_honest(rows, truth[named(question, statistic)])


@pytest.mark.slow
def test_zone_shares_at_the_edge_are_honest(tmp_path):
    lock = hourly(24_000, heart_rate__zone_edges_bpm=[100])
    people = lock.questions[0].client.observe(wearing([[64], [64], [64], [120]]))
    size = size_at_the_edge(lock, people, "share_zone_40_100")
    store = filled_store(tmp_path / "s.db", lock, people, [size] * 25)
    assert is_honest(cohort_rows(store, "share_zone_40_100"), 0.75)


@pytest.mark.parametrize("at_night", [500, 1000])
def test_a_nightly_dip_is_not_judged_by_the_evening(tmp_path, at_night):
    """Judged by the hours before alone, 6% and 54% of these rows show, up to 22 bpm too high."""
    sizes = np.where(np.arange(24) < 8, at_night, 3000)[:, None]
    rows = means(tmp_path, hourly(48_000), [sizes] * 12).reshape(3, 12, 24, 16)[:, 1:]
    assert judge(rows[:, :, :8].reshape(3, -1), 64)[0] < 0.02  # 28 rows, where under 3 are usual
    assert judge(rows[:, :, 16:].reshape(3, -1), 64)[0] > 0.95


def test_a_cohort_that_is_large_enough_keeps_its_rows(tmp_path):
    assert judge(means(tmp_path, hourly(48_000), [3000] * 2), 64)[0] > 0.95


@pytest.mark.parametrize("view", ["window", "to-date", "trailing:3h", "every:1d"])
@pytest.mark.slow
def test_rows_follow_a_fleet_that_arrives_and_leaves(tmp_path, view):
    rows = means(tmp_path, hourly(1_000_000), [0, 60_000, 0], view)
    before, during, after = np.split(~np.isnan(rows[0]), [len(rows[0]) // 3, -len(rows[0]) // 3])
    assert during[32:].all()
    assert before.sum() + after[64:].sum() <= 32 * (view == "trailing:3h") + 3


@pytest.mark.slow
def test_a_row_is_shown_or_hidden_whatever_the_query(tmp_path):
    lock = hourly(24_000)
    whole = means(tmp_path, lock, [size_at_the_edge(lock, RESTING, "mean_bpm")] * 2)
    part = cohort_rows(tmp_path / "s.db", "mean_bpm", since=DAY_ONE + DAY, cohort="c3")
    assert np.array_equal(part, whole[:, 16 * 24 + 3 :: 16], equal_nan=True)


def test_history_stops_at_a_gap(tmp_path):
    lock = hourly(48_000)
    store, features = (
        Store.create(tmp_path / "s.db", lock),
        lock.questions[0].reference.typical_features(),
    )
    store.begin(DAY_ONE)
    store.skip(DAY_ONE + DAY, "retention")
    write_period(store, DAY_ONE + DAY, np.tile(np.rint(160 * features).astype(int), (24, 16)))
    assert judge(cohort_rows(store.address, "mean_bpm"), 80)[0] > 0.95


@pytest.mark.parametrize(
    ("strategy", "most"),
    [(Tree(sizes=(1, 4, 24)), 0), (SquareRoot.over(48), 0.05)],
    ids=["tree", "sqrt"],
)
def test_a_range_shares_next_to_no_noise_with_its_history(strategy, most):
    counts = [48 // size for size in strategy.sizes]
    nodes = np.split(np.eye(sum(counts)), np.cumsum(counts)[:-1])
    starts, stops = np.triu_indices(49, 1)
    weights, _ = strategy.read(nodes, [1.0] * len(nodes), starts, stops)
    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    earlier = stops <= strategy.independent_before(starts, stops)[:, None]
    correlations = np.abs(weights @ weights.T)
    assert earlier.any()
    assert correlations[earlier].max() <= most + 1e-12
    assert correlations[stops == starts[:, None]].max() > 0.06, "a neighbour would not do"
