import math

import numpy as np
import pytest
from dp_accounting import gaussian_mechanism
from scipy import stats

from hushbeat.audit.bounds import chance_of_gap, epsilon_bounds, gaussian_epsilon, zcdp_epsilon
from hushbeat.audit.noise import as_normals
from hushbeat_privacy.accounting import epsilon_of_rho
from hushbeat_privacy.release.noise import add_noise


@pytest.mark.parametrize(("chance", "other"), [(0.73, 0.27), (0.98, 0.018), (0.05, 0.001)])
def test_a_bound_exceeds_the_truth_no_more_often_than_it_says(chance, other):
    """Summed exactly over every outcome of 150 trials a side."""
    hits, false_hits = np.indices((151, 151))
    weights = stats.binom.pmf(hits, 150, chance) * stats.binom.pmf(false_hits, 150, other)
    too_high = epsilon_bounds(hits, false_hits, 150, 0.05) > math.log(chance / other)
    assert weights[too_high].sum() <= 0.05


def test_a_bound_closes_in_on_the_truth_and_gives_way_to_delta():
    counts = np.array([800_000]), np.array([200_000]), 1_000_000, 1e-7
    assert math.log(4) - 0.02 < epsilon_bounds(*counts)[0] < math.log(4)
    assert math.log(2) - 0.02 < epsilon_bounds(*counts, delta=0.4)[0] < math.log(2)


def test_the_gap_test_is_fishers():
    chances = chance_of_gap(np.array([30, 10]), 100, np.array([60, 60]), 600)
    one_sided = stats.fisher_exact([[30, 70], [60, 540]], alternative="greater").pvalue
    assert chances.tolist() == pytest.approx([2 * one_sided, 1])


@pytest.mark.parametrize("rho", [1e-6, 0.0172, 3.0, 9000.0])
def test_conversions_agree_with_other_implementations(rho):
    exact = gaussian_mechanism.get_epsilon_gaussian(1 / math.sqrt(2 * rho), 1e-8)
    assert gaussian_epsilon(rho, 1e-8) == pytest.approx(exact, rel=1e-5)
    assert exact < zcdp_epsilon(rho, 1e-8) <= epsilon_of_rho(rho, 1e-8)
    assert zcdp_epsilon(rho, 1e-8) == pytest.approx(epsilon_of_rho(rho, 1e-8), rel=1e-4)


@pytest.mark.parametrize("scale", [0.4, 5.4, 4e5])
@pytest.mark.slow
def test_only_noise_of_the_stated_scale_becomes_standard_normal(scale):
    """A false alarm has a chance of 1e-9."""

    def p_value(drawn_at):
        noise = add_noise(np.zeros(4000, np.int64), drawn_at)
        return stats.kstest(as_normals(noise, scale, np.random.default_rng()), "norm").pvalue

    assert p_value(scale) > 1e-9 > p_value(2 * scale)
