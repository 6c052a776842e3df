"""What to expect from a plan, before any data."""

import math
from dataclasses import asdict
from typing import Any

from hushbeat.plans import lock_of
from hushbeat_core.errors import UserError
from hushbeat_privacy import advice
from hushbeat_privacy.capacity import Load
from hushbeat_privacy.caps import cap_warnings
from hushbeat_privacy.forecast import Error, forecast, running_total_variance
from hushbeat_privacy.guarantee import guarantee
from hushbeat_privacy.signals import HEART_RATE
from hushbeat_privacy.spend import Spend
from hushbeat_schemas.files import File


def assess_plan(plan: File, *, target_bpm: float | None = None) -> dict[str, Any]:
    """What `hushbeat plan --json` prints. It uses the lock file if there is one."""
    return assess(plan, target_bpm)[0]


def assess(plan: File, target_bpm: float | None) -> tuple[dict[str, Any], Error | None]:
    """Those facts, and the error of one span's mean heart rate if the plan releases that."""
    if target_bpm is not None and not 0 < target_bpm < math.inf:
        raise UserError("--target-bpm is an error in bpm. Give a number above 0, such as 1.")
    lock = lock_of(plan)
    errors, load, mean = forecast(lock), Load.of(lock), advice.mean_of(lock, HEART_RATE)
    mean_error = next((e for e in errors if mean and e.statistic == mean.statistic.name), None)
    levers, target = advice.levers(lock, mean) if mean else [], None
    if target_bpm is not None:
        if mean is None:
            raise UserError("--target-bpm needs the mean. Add mean_bpm to `heart_rate.statistics`.")
        target = {"target_bpm": target_bpm, **asdict(advice.needs(lock, mean, target_bpm))}
    facts = {
        "plan": lock.plan.name,
        "expected_devices": lock.plan.expected_devices,
        "expected_share_worn": lock.plan.expected_share_worn,
        "cohorts": len(lock.plan.cohorts),
        "window_seconds": lock.plan.time.window,
        "rho": lock.rho,
        "mean_bpm_rmse": mean_error and mean_error.rmse,
        "dominant_source": mean_error and mean_error.dominant,
        "running_total_variance": running_total_variance(lock),
        "errors": [asdict(error) for error in errors if math.isfinite(error.rmse)],
        "would_help": [{"change": lever.change, "mean_bpm_rmse": lever.rmse} for lever in levers],
        "small_fleet": mean and advice.small_fleet_advice(lock, mean),
        "target": target,
        "warnings": [*lock.plan.warnings(), *cap_warnings(lock, Spend()), *load.warnings()],
        "load": asdict(load),
        "guarantee": guarantee(lock),
    }
    return facts, mean_error
