"""The release guarantee: what a period's releases give away about one device taking part."""

from dataclasses import dataclass, field

import numpy as np

from hushbeat.audit import noise_checks
from hushbeat.audit.bounds import Game, best_threshold, gaussian_epsilon, play, zcdp_epsilon
from hushbeat.audit.checks import FAMILY_ALARM, Check
from hushbeat.audit.neighbours import Lens, WorstDevice, worst_device
from hushbeat.audit.noise import NoiseSample, pooled, sample_noise
from hushbeat_core.arrays import Floats
from hushbeat_core.errors import UserError
from hushbeat_privacy.events import Neighbours
from hushbeat_schemas.locks import Lock

_NOISE_DRAWS = 60_000
_GAME_DRAWS = 40_000
_FEATURES_WATCHED = 8
# Below this scale a discrete Gaussian is too coarse for the continuous one's (ε, δ) curve.
_BELL_SCALE = 3.0
_ROUNDING = 1 + 1e-9


@dataclass(frozen=True)
class Loss:
    """What the noisy nodes are measured to give away about the worst device."""

    delta: float
    epsilon_lower_bound: float  # the greater of the next two
    epsilon_lower_bound_direct: float
    epsilon_lower_bound_gaussian: float | None
    rho_of_lock: float
    rho_lower_bound: float
    game: Game
    share_guessed_right: float
    scores: Floats = field(repr=False)  # for each of the two neighbours; 1 is the whole difference


@dataclass(frozen=True)
class ReleaseAudit(Loss):
    epsilon_stated: float
    rho_stated: float
    checks: list[Check]
    noise: NoiseSample = field(repr=False)


def audit_release(lock: Lock, effort: float = 1.0) -> ReleaseAudit:
    """`effort` scales the number of trials. Less of it loosens bounds, and keeps them sound."""
    epsilon = lock.plan.release.epsilon_per_period
    sample = sample_noise(lock, int(_NOISE_DRAWS * effort))
    loss = measure_loss(lock, Neighbours.ADD_OR_REMOVE, sample, effort)
    checks = [
        _check_scales(lock, loss.rho_of_lock),
        Check(
            "release_loss",
            "The releases give away no more than the stated ε and ρ",
            loss.epsilon_lower_bound <= epsilon and loss.rho_lower_bound <= lock.rho,
            f"Measured ε ≥ {loss.epsilon_lower_bound:.3f} against {epsilon:g}, and "
            f"ρ ≥ {loss.rho_lower_bound:.4g} against {lock.rho:.4g}.",
        ),
        noise_checks.check_size(lock, sample),
        noise_checks.check_shape(lock, sample),
        noise_checks.check_freshness(lock, sample),
    ]
    return ReleaseAudit(
        **vars(loss), epsilon_stated=epsilon, rho_stated=lock.rho, checks=checks, noise=sample
    )


def measure_loss(lock: Lock, neighbours: Neighbours, sample: NoiseSample, effort: float) -> Loss:
    delta = lock.plan.release.delta
    devices = [worst_device(lock, number, neighbours) for number in range(len(lock.questions))]
    costs = [float(device.costs.sum()) for device in devices]
    measured = [_measured_rho(sample, number, device) for number, device in enumerate(devices)]
    smooth = [r for r, s in zip(measured, lock.noise_scales, strict=True) if min(s) >= _BELL_SCALE]
    gaussian = gaussian_epsilon(max(smooth), delta) if smooth else None

    # Of the questions that cost alike but for rounding, the last has the fewest nodes to draw.
    number = max(n for n, cost in enumerate(costs) if cost > 0.999 * max(costs))
    scores = _scores(lock, number, devices[number], int(_GAME_DRAWS * effort))
    tuning, counting = np.hsplit(scores, [scores.shape[1] // 4])
    threshold, _ = best_threshold(tuning[0], tuning[1], FAMILY_ALARM)
    game = play(counting[0], counting[1], threshold, FAMILY_ALARM, delta)
    return Loss(
        delta=delta,
        epsilon_lower_bound=max(game.epsilon_lower_bound, gaussian or 0.0),
        epsilon_lower_bound_direct=game.epsilon_lower_bound,
        epsilon_lower_bound_gaussian=gaussian,
        rho_of_lock=max(costs),
        rho_lower_bound=max(measured),
        game=game,
        share_guessed_right=float(np.mean([scores[0] > 0.5, scores[1] <= 0.5])),
        scores=scores,
    )


def _measured_rho(sample: NoiseSample, number: int, device: WorstDevice) -> float:
    """The worst device's cost, with each level's noise at its upper confidence limit."""
    alarm = FAMILY_ALARM / max(1, len(sample.levels))
    rho = 0.0
    for level, cost in enumerate(device.costs.tolist()):
        if len(normals := pooled(sample.of(number, level))):
            rho += cost / noise_checks.variance_limit(normals, alarm)
    return rho


def _scores(lock: Lock, number: int, device: WorstDevice, draws: int) -> Floats:
    """The likelihood-ratio test between the two neighbours' periods."""
    lens, gap = Lens(lock, number, device.reports), device.features - device.instead
    watched = np.argsort(-np.abs(gap))[: np.clip(np.count_nonzero(gap), 1, _FEATURES_WATCHED)]
    gap, instead = gap[watched], device.instead[watched]
    trials = max(40, draws // (2 * len(gap) * lens.draws_a_feature))
    worlds = np.array([np.tile(features, (trials, 1)) for features in (instead + gap, instead)])
    scores: Floats = (lens.see(worlds) - instead) @ gap / max(1, int(gap @ gap))
    return scores


def _check_scales(lock: Lock, rho: float) -> Check:
    budget = lock.plan.release
    epsilon = zcdp_epsilon(max(rho, lock.rho), budget.delta)
    evidence = (
        f"At those scales the worst device costs ρ = {rho:.4g} against {lock.rho:.4g}, "
        f"and the lock gives ε = {epsilon:.4g} against {budget.epsilon_per_period:g}."
    )
    passed = rho <= lock.rho * _ROUNDING and epsilon <= budget.epsilon_per_period * _ROUNDING
    try:
        # The job's own check also covers devices that split their reports among questions.
        lock.check_release()
    except UserError:
        passed, evidence = False, f"{evidence} The job refuses this lock."
    return Check("noise_scales", "The lock's noise scales are large enough", passed, evidence)
