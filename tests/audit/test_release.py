"""An honest plan fails any one of these audits with a chance below 1e-6."""

import numpy as np
import pytest

from hushbeat.audit.neighbours import Lens, worst_device
from hushbeat.audit.release import audit_release
from hushbeat_pipelines import commit
from hushbeat_privacy.local import symbols
from hushbeat_privacy.release.noise import add_noise
from support.audit_faults import failed, forged, with_noise_times
from support.plans import EXACT, make_lock

pytestmark = pytest.mark.slow

QUICK = 0.1
YES_NO = [{"name": "yes", "kind": "yes-no", "above_bpm": 120, "for_at_least": "10m"}]


def zeros(*shape):
    return np.zeros(shape, np.int64)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"release__mechanism": "sqrt", "time__window": "1h"},
        {"release__mechanism": "binary-tree", "device__reports_per_period": 24},
        {"time": {"window": "1h", "period": "1h"}},
        {"question": YES_NO, "device__reports_per_period": 3},
    ],
    ids=["tree", "sqrt", "24 reports", "one window", "period question"],
)
def test_honest_noise_passes_and_spends_the_whole_budget(changes):
    lock = make_lock(**changes)
    result = audit_release(lock, QUICK)
    assert not failed(result)
    assert result.rho_of_lock == pytest.approx(lock.rho, rel=1e-6)
    assert 0.7 < result.epsilon_lower_bound <= 1


def test_without_noise_to_speak_of_counting_alone_tells_the_neighbours_apart():
    result = audit_release(make_lock(**EXACT, time__window="6h"), QUICK)
    assert not failed(result)
    assert result.share_guessed_right == 1
    assert result.epsilon_lower_bound_gaussian is None
    assert result.epsilon_lower_bound > 1


def test_the_lens_is_unbiased_and_as_sharp_as_the_budget_allows():
    """Both limits are over six deviations wide."""
    lock = make_lock()
    device = worst_device(lock, 0)
    lens = Lens(lock, 0, device.reports)
    assert device.features @ device.features / (2 * lens.variance) == pytest.approx(lock.rho)
    errors = (lens.see(np.full(2000, 10**7)) - 10**7) / np.sqrt(lens.variance)
    assert abs(errors.mean()) < 0.15
    assert errors.std() == pytest.approx(1, abs=0.1)


def test_a_lock_with_half_the_noise_is_measured():
    result = audit_release(with_noise_times(make_lock(), 0.5), QUICK)
    assert failed(result) == {"noise_scales", "release_loss"}
    assert result.epsilon_lower_bound > 1.5


@pytest.mark.parametrize("fault", ["scales", "rho"])
def test_a_shortfall_too_slight_to_measure_is_still_found(fault):
    lock = with_noise_times(make_lock(), 0.999)
    if fault == "rho":
        lock = forged(lock, lambda document: document.update(rho=1.01 * document["rho"]))
    assert failed(audit_release(lock, QUICK)) == {"noise_scales"}


@pytest.mark.parametrize("factor", [0.5, 0.75])
def test_code_that_adds_too_little_noise_is_measured(monkeypatch, factor):
    monkeypatch.setattr(symbols, "add_noise", lambda sums, scale: add_noise(sums, factor * scale))
    result = audit_release(make_lock(), QUICK)
    assert {"release_loss", "noise_size"} <= failed(result)
    assert result.epsilon_lower_bound > 1


def test_empty_windows_released_without_noise_are_caught(monkeypatch):
    def lazy(sums, scale):
        return add_noise(sums, scale) if sums.any() else sums

    monkeypatch.setattr(symbols, "add_noise", lazy)
    assert "noise_size" in failed(audit_release(make_lock(), QUICK))


def test_noise_of_the_right_size_and_the_wrong_shape_is_caught(monkeypatch):
    def two_valued(sums, scale):
        return sums + np.random.default_rng().choice([-1, 1], sums.shape) * round(scale)

    monkeypatch.setattr(symbols, "add_noise", two_valued)
    assert "noise_shape" in failed(audit_release(make_lock(), QUICK))


def one_draw_for_all_nodes(sums, scale):
    return sums + add_noise(zeros(1, sums.shape[1]), scale)


def one_draw_for_all_coordinates(sums, scale):
    return sums + add_noise(zeros(len(sums), 1), scale)


def seeded_afresh_each_call(sums, scale):
    return sums + np.random.default_rng(round(scale)).normal(0, scale, sums.shape).astype(np.int64)


@pytest.mark.parametrize(
    ("fault", "between"),
    [
        (one_draw_for_all_nodes, "nodes"),
        (one_draw_for_all_coordinates, "coordinates"),
        (seeded_afresh_each_call, "calls"),
    ],
)
def test_reused_noise_is_caught_and_named(monkeypatch, fault, between):
    monkeypatch.setattr(symbols, "add_noise", fault)
    freshness = audit_release(make_lock(), QUICK).checks[-1]
    assert not freshness.passed
    assert f"between {between}" in freshness.evidence


def test_noise_shared_between_levels_is_caught(monkeypatch):
    def noisy_nodes(lock, question, leaves, first):
        shared = np.random.default_rng().standard_normal(leaves.shape)
        for level, due, sums in lock.strategy_of(question).nodes(leaves, first):
            noise = shared[due] * lock.noise_scales[question][level]
            yield level, due, sums + noise.astype(np.int64)

    monkeypatch.setattr(commit, "noisy_nodes", noisy_nodes)
    result = audit_release(make_lock(), QUICK)
    assert failed(result) == {"noise_freshness"}
    assert "level 0 of heart rate and level 1" in result.checks[-1].evidence


def test_a_generator_with_a_short_cycle_is_caught(monkeypatch):
    cycle, drawn = np.random.default_rng().standard_normal(3001), [0]

    def cyclic(sums, scale):
        places = drawn[0] + np.arange(sums.size).reshape(sums.shape)
        drawn[0] += sums.size
        return sums + (scale * cycle[places % len(cycle)]).astype(np.int64)

    monkeypatch.setattr(symbols, "add_noise", cyclic)
    assert "noise_freshness" in failed(audit_release(make_lock(), QUICK))
