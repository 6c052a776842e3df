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
from hushbeat_schemas.locks import Lock

_NOISE_DRAWS = 60_000
_GAME_DRAWS = 40_000
_FEATURES_WATCHED = 8
# Below this scale a discrete Gaussian is too coarse for the continuous one's (ε, δ) curve.
_BELL_SCALE = 3.0
_ROUNDING = 1 + 1e-9


@dataclass(frozen=True)
class ReleaseAudit:
    epsilon_stated: float
    delta: float
    epsilon_lower_bound: float  # the greater of the next two
    epsilon_lower_bound_direct: float
    epsilon_lower_bound_gaussian: float | None
    rho_stated: float
    rho_of_lock: float
    rho_lower_bound: float
    game: Game
    share_guessed_right: float
    checks: list[Check]
    scores: Floats = field(repr=False)  # with the device and without; 1 is its whole effect
    normals: Floats = field(repr=False)


def audit_release(lock: Lock, effort: float = 1.0) -> ReleaseAudit:
    """`effort` scales the number of trials. Less of it loosens bounds, and keeps them sound."""
    epsilon, delta = lock.plan.release.epsilon_per_period, lock.plan.release.delta
    devices = [worst_device(lock, number) for number in range(len(lock.questions))]
    costs = [float(device.costs.sum()) for device in devices]
    sample = sample_noise(lock, int(_NOISE_DRAWS * effort))
    measured = [_measured_rho(sample, number, device) for number, device in enumerate(devices)]
    smooth = [r for r, s in zip(measured, lock.noise_scales, strict=True) if min(s) >= _BELL_SCALE]
    gaussian = gaussian_epsilon(max(smooth), delta) if smooth else None

    # Questions cost alike but for rounding. The last of those has the fewest nodes to draw.
    number = max(n for n, cost in enumerate(costs) if cost > 0.999 * max(costs))
    scores = _scores(lock, number, devices[number], int(_GAME_DRAWS * effort))
    tuning, counting = np.hsplit(scores, [scores.shape[1] // 4])
    threshold, _ = best_threshold(tuning[0], tuning[1], FAMILY_ALARM)
    game = play(counting[0], counting[1], threshold, FAMILY_ALARM, delta)
    bound = max(game.epsilon_lower_bound, gaussian or 0.0)

    checks = [
        _check_scales(lock, max(costs)),
        Check(
            "release_loss",
            "The releases give away no more than the stated ε and ρ",
            bound <= epsilon and max(measured) <= lock.rho,
            f"Measured ε ≥ {bound:.3f} against {epsilon:g}, and ρ ≥ {max(measured):.4g} "
            f"against {lock.rho:.4g}.",
        ),
        noise_checks.check_size(lock, sample),
        noise_checks.check_shape(lock, sample),
        noise_checks.check_freshness(lock, sample),
    ]
    return ReleaseAudit(
        epsilon_stated=epsilon,
        delta=delta,
        epsilon_lower_bound=bound,
        epsilon_lower_bound_direct=game.epsilon_lower_bound,
        epsilon_lower_bound_gaussian=gaussian,
        rho_stated=lock.rho,
        rho_of_lock=max(costs),
        rho_lower_bound=max(measured),
        game=game,
        share_guessed_right=float(np.mean([scores[0] > 0.5, scores[1] <= 0.5])),
        checks=checks,
        scores=scores,
        normals=pooled(sample.blocks),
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
    """The likelihood-ratio test between periods with the device and without it."""
    lens = Lens(lock, number, device.reports)
    features = device.features[np.argsort(-np.abs(device.features))[:_FEATURES_WATCHED]]
    features = features[: max(1, np.count_nonzero(features))]
    trials = max(40, draws // (2 * len(features) * lens.draws_a_feature))
    worlds = np.array([np.tile(features, (trials, 1)), np.zeros((trials, len(features)), np.int64)])
    scores: Floats = lens.see(worlds) @ features / max(1, int(features @ features))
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
