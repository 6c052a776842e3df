import math
from fractions import Fraction
from itertools import product

import numpy as np
import pytest

from hushbeat_privacy import randomness
from hushbeat_privacy.accounting import epsilon_of_ratio, ratio_within
from hushbeat_privacy.forecast import forecast
from hushbeat_privacy.local import classic
from hushbeat_privacy.local.optimal import plain_table
from hushbeat_privacy.local.table import TOTAL_WEIGHT, Table
from support.plans import make_lock
from support.statistics import fits

pytestmark = pytest.mark.slow

MECHANISMS = ("optimal", "laplace", "randomized-response", "one-bit")
RICH = {
    "heart_rate__zone_edges_bpm": [60, 103.5],
    "heart_rate__statistics": ["mean_bpm", "zones", "histogram"],
}


def expected_totals(question, bpm):
    encoding = question.encoding
    by_input = encoding.table.probabilities @ encoding.feature_matrix @ encoding.decoder_matrix
    return question.grid.rounding(bpm) @ by_input


@pytest.mark.parametrize(
    ("mechanism", "epsilon", "statistics"),
    [
        pytest.param(*case, statistics, id=f"{case[0]}-{case[1]}-{name}")
        for case in product(MECHANISMS, [0.5, 4.0, 10_000])
        for name, statistics in (("mean", {}), ("histogram", RICH))
        if (*case, name) != ("optimal", 4.0, "histogram")  # the solver takes seconds, and has 0.5
    ],
)
def test_a_table_keeps_its_epsilon_and_is_unbiased(mechanism, epsilon, statistics):
    lock = make_lock(device__mechanism=mechanism, device__epsilon_per_period=epsilon, **statistics)
    question, grid = lock.questions[0], lock.questions[0].grid
    weights = np.array(question.encoding.table.weights, object)
    ratio = max(Fraction(a, b) for a, b in zip(weights.max(0), weights.min(0), strict=True))
    assert min(epsilon * 0.999, 14) < epsilon_of_ratio(ratio) <= epsilon

    bpm = np.array([40, 59.999, 60, 72.3, 103.4, 103.5, 199, 200, np.nan])
    totals = expected_totals(question, bpm)
    assert totals @ grid.everyone() == pytest.approx(1, abs=1e-3)
    assert totals @ grid.between(40, 200) == pytest.approx(~np.isnan(bpm) * 1.0, abs=2e-3)
    assert totals @ grid.sum_of_values() == pytest.approx(
        np.nan_to_num(bpm), abs=0.2 / epsilon + 0.02
    )
    if statistics:
        in_zone = [0, 0, 1, 1, 1, 0, 0, 0, 0]  # an edge belongs to the zone above it
        assert totals @ grid.between(60, 103.5) == pytest.approx(in_zone, abs=1e-3 + 2e-3 / epsilon)


@pytest.mark.parametrize("wanted", [["reports"], ["share_worn"], ["quantiles"]])
@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_a_plan_pays_for_what_it_lists(mechanism, wanted):
    lock = make_lock(device__mechanism=mechanism, heart_rate__statistics=wanted)
    names = {error.statistic for error in forecast(lock)}
    assert "reports" in names
    assert "mean_bpm" not in names
    assert not lock.questions[0].grid.mean


def test_the_optimal_table_is_the_most_accurate():
    errors = {name: forecast(make_lock(device__mechanism=name))[0].rmse for name in MECHANISMS}
    assert min(errors, key=errors.get) == "optimal"
    assert errors["optimal"] < 0.6 * errors["laplace"]


def test_the_plain_table_beats_the_hybrid_mechanism():
    table, outputs = plain_table(2.0, inputs=21)
    values = np.linspace(-1, 1, 21)
    assert table @ outputs == pytest.approx(values, abs=1e-6)
    assert (table.max(0) <= table.min(0) * math.exp(2) * 1.0001).all()
    assert (table @ outputs**2 - values**2).max() < 0.9  # Wang et al. reach 1.04


def test_epsilon_is_compared_exactly():
    just_above = Fraction(math.log(3))
    just_below = Fraction(math.nextafter(math.log(3), 0))
    assert ratio_within(Fraction(3), just_above)
    assert not ratio_within(Fraction(3), just_below)
    assert Table.rounded(classic.randomized_response(2, math.log(3)), just_below).ratio < 3


@pytest.mark.parametrize("row", [(TOTAL_WEIGHT, 0), (1, 1), (TOTAL_WEIGHT + 1, -1)])
def test_a_row_must_be_a_distribution_with_full_support(row):
    with pytest.raises(ValueError, match="positive weight"):
        Table(weights=(row,))


def test_sampling_follows_the_weights():
    table = Table.rounded(classic.discrete_laplace(5, 2.0), Fraction(2))
    for row in (0, 2, 4):
        counts = np.bincount(table.sample(np.full(200_000, row)), minlength=5)
        assert fits(counts, table.probabilities[row])
        assert not fits(counts, classic.discrete_laplace(5, 2.3)[row])


def test_uniform_integers_have_no_modulo_bias():
    counts = np.bincount(randomness.below(96, 500_000), minlength=96)
    assert fits(counts, np.full(96, 1 / 96))
    assert not fits(counts, np.bincount(np.arange(256) % 96) / 256)
