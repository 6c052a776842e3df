"""Promise 7, and every fast path of the release mechanisms against the dense matrix."""

import itertools
from fractions import Fraction

import dp_accounting
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hushbeat_privacy import schedule
from hushbeat_privacy.accounting import epsilon_of_rho, rho_of_epsilon
from hushbeat_privacy.forecast import running_total_variance
from hushbeat_privacy.guarantee import guarantee
from hushbeat_privacy.release import sensitivity
from hushbeat_privacy.release.noise import add_noise
from hushbeat_privacy.release.square_root import SquareRoot
from hushbeat_privacy.release.tree import Tree
from support.plans import make_lock
from support.statistics import fits, has_variance, uncorrelated

MECHANISMS = ("tree", "binary-tree", "sqrt", "independent")
quick = settings(derandomize=True, deadline=None, max_examples=40)


def dense(strategy, windows):
    """Every node's level, due window and weights."""
    return [
        (level, int(window), row)
        for level, due, rows in strategy.nodes(np.eye(windows, dtype=np.int64), 0)
        for window, row in zip(due, rows, strict=True)
    ]


@st.composite
def strategies(draw):
    windows = draw(st.integers(1, 30))
    fans = draw(st.lists(st.integers(2, 4), max_size=3))
    tree = Tree(sizes=(1, *np.cumprod(fans, dtype=int).tolist()))
    return draw(st.sampled_from([tree, tree, SquareRoot.over(windows)])), windows


@quick
@given(strategies(), st.integers(0, 100))
@pytest.mark.slow
def test_reading_is_least_squares_on_the_nodes_due(case, seed):
    (strategy, windows), random = case, np.random.default_rng(seed)
    nodes = dense(strategy, windows)
    variances = random.uniform(0.5, 4, len(strategy.sizes))
    values = random.normal(size=len(nodes))
    levels, due, matrix = (np.array(column) for column in zip(*nodes, strict=True))
    starts, stops = np.array(list(itertools.combinations(range(windows + 1), 2))).T
    by_level = [values[levels == level, None] for level in range(len(variances))]
    sums, spreads = strategy.read(by_level, variances, starts, stops)
    for index, (start, stop) in enumerate(zip(starts, stops, strict=True)):
        root = np.sqrt(variances[levels[due < stop]])
        weights = np.linalg.pinv(matrix[due < stop, :stop] / root[:, None])[start:].sum(axis=0)
        assert sums[index, 0] == pytest.approx(weights @ (values[due < stop] / root), abs=1e-8)
        assert spreads[index] == pytest.approx(weights @ weights)


@quick
@given(strategies(), st.data())
def test_nodes_do_not_depend_on_how_the_period_is_cut_into_passes(case, data):
    strategy, windows = case
    cut, leaves = data.draw(st.integers(1, windows)), np.eye(windows, dtype=np.int64)
    parts = [*strategy.nodes(leaves[:cut], 0), *strategy.nodes(leaves, cut)]
    found = [
        (level, w, r.tolist()) for level, due, rows in parts for w, r in zip(due, rows, strict=True)
    ]
    assert sorted(found) == sorted(
        (level, w, r.tolist()) for level, w, r in dense(strategy, windows)
    )


@quick
@given(st.integers(1, 50), st.data())
def test_every_window_is_equally_likely_and_every_schedule_is_accounted_for(windows, data):
    reports = data.draw(st.integers(1, windows))
    drawn = schedule.windows_of(np.arange(windows), windows, reports)
    assert (np.diff(drawn) > 0).all()
    assert (np.bincount(drawn.ravel(), minlength=windows) == reports).all()
    permitted = np.vstack(list(schedule.permitted(windows, reports)))
    assert set(map(tuple, drawn)) == set(map(tuple, permitted))
    window = data.draw(st.integers(0, windows - 1))
    holding = np.flatnonzero((drawn == window).any(axis=1))
    assert sorted(schedule.phases_holding(window, windows, reports)) == holding.tolist()


def brute_force_rho(lock):
    """The cost of the worst device: every schedule, with every combination of symbols."""
    windows, reports = lock.plan.time.windows, lock.plan.device.reports_per_period
    features, scales = lock.questions[0].encoding.feature_matrix, lock.noise_scales[0]
    nodes = dense(lock.strategy, windows)
    matrix = np.array([row / scales[level] for level, _, row in nodes])
    return max(
        ((matrix[:, chosen] @ features[list(symbols)]) ** 2).sum() / 2
        for chosen in schedule.windows_of(np.arange(windows), windows, reports)
        for symbols in itertools.product(range(len(features)), repeat=reports)
    )


@pytest.mark.parametrize(("period", "reports"), [("3h", 1), ("3h", 4), ("195m", 3), ("1h", 4)])
@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_the_worst_device_costs_exactly_rho(mechanism, period, reports):
    lock = make_lock(
        release__mechanism=mechanism,
        time__period=period,
        device__reports_per_period=reports,
        device__mechanism="one-bit",
    )
    assert lock.rho * (1 - 1e-7) < brute_force_rho(lock) <= lock.rho


def test_reports_that_share_a_node_cost_more_than_their_number():
    binary = Tree(sizes=tuple(2**level for level in range(11)))
    costs = sensitivity.window_costs(binary, [Fraction(1)] * 11, 1440, 24)
    assert 24 * 11 < costs[-1] <= 816


@quick
@given(strategies(), st.data())
def test_no_mix_of_window_and_period_questions_exceeds_rho(case, data):
    strategy, windows = case
    reports = data.draw(st.integers(1, min(windows, 5)))
    costs = sensitivity.window_costs(
        strategy, [Fraction(1)] * len(strategy.sizes), windows, reports
    )
    price = sensitivity.affordable_period_price(costs, costs[-1])
    matrix = np.array([row for _, _, row in dense(strategy, windows)])
    worst = max(
        int((matrix[:, list(kept)].sum(axis=1) ** 2).sum()) + (reports - count) ** 2 * price
        for chosen in schedule.windows_of(np.arange(windows), windows, reports)
        for count in range(reports + 1)
        for kept in itertools.combinations(chosen, count)
    )
    assert worst == costs[-1] == sensitivity.period_cost(costs, price)


@pytest.mark.parametrize(
    ("mechanism", "variance"), [("independent", 1440), ("binary-tree", 63.8), ("sqrt", 11.43)]
)
def test_running_totals_have_the_published_variance(mechanism, variance):
    lock = make_lock(time__window="1m", release__mechanism=mechanism)
    assert running_total_variance(lock) == pytest.approx(variance, rel=2e-3)


@pytest.mark.parametrize(("epsilon", "delta"), [(1, 1e-8), (0.1, 1e-6), (8, 1e-12), (10_000, 1e-8)])
def test_rho_agrees_with_dp_accounting(epsilon, delta):
    rho = rho_of_epsilon(epsilon, delta)
    accountant = dp_accounting.rdp.RdpAccountant(orders=1 + np.geomspace(0.011, 2000, 3000))
    accountant.compose(dp_accounting.GaussianDpEvent((2 * rho) ** -0.5))
    assert accountant.get_epsilon(delta) == pytest.approx(epsilon, rel=1e-4)
    assert epsilon * 0.999999 < epsilon_of_rho(rho, delta) <= epsilon


def test_the_written_guarantee_gives_totals_and_households():
    facts = guarantee(make_lock())
    assert facts["release"]["rho"] == pytest.approx(0.0172, abs=1e-4)
    year = facts["totals"][-1]
    assert (year["days"], year["local_epsilon"]) == (365, 1460)
    assert year["release_epsilon"] == pytest.approx(26.7, abs=0.05)
    pair = facts["households"][0]
    assert (pair["local_epsilon"], pair["release_epsilon"]) == (
        8,
        facts["release"]["epsilon_if_changed"],
    )
    assert "ε = 4 per device per day" in facts["words"]["local"]


def test_noise_has_its_scale_and_is_fresh():
    first, second = (add_noise(np.zeros(5000, np.int64), 40.0) for _ in range(2))
    assert has_variance(first, 40**2)
    assert not has_variance(first, (40 * 1.3) ** 2)
    assert not has_variance(first, (40 * 0.7) ** 2)
    assert uncorrelated(first, second)
    assert not uncorrelated(first, first + second)


def test_noise_is_the_discrete_gaussian_and_not_a_rounded_one():
    """A rounded one has 68% at the centre, not 79%, which 6,000 draws put 17 deviations out."""
    counts = np.bincount(np.clip(add_noise(np.full(6000, 5), 0.5), 0, 10), minlength=11)
    mass = np.exp(-((np.arange(11) - 5) ** 2) / (2 * 0.5**2))
    assert fits(counts, mass / mass.sum())
    assert not fits([counts[5], counts.sum() - counts[5]], [0.6827, 0.3173])
