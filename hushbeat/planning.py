"""What to expect from a plan, before any data."""

import math
from dataclasses import asdict
from typing import Any

from hushbeat_core.errors import UserError
from hushbeat_privacy import advice
from hushbeat_privacy.capacity import Load
from hushbeat_privacy.caps import Spend, cap_warnings
from hushbeat_privacy.forecast import forecast, running_total_variance
from hushbeat_privacy.guarantee import guarantee
from hushbeat_schemas.files import File, lock_of


def assess_plan(plan: File, *, target_bpm: float | None = None) -> dict[str, Any]:
    """What `hushbeat plan --json` prints. It uses the lock file if there is one."""
    if target_bpm is not None and not 0 < target_bpm < math.inf:
        raise UserError("--target-bpm is an error in bpm. Give a number above 0, such as 1.")
    lock = lock_of(plan)
    errors, load = forecast(lock), Load.of(lock)
    mean = next((error for error in errors if error.statistic == "mean_bpm"), None)
    if target_bpm is not None and mean is None:
        raise UserError("--target-bpm needs the mean. Add mean_bpm to `heart_rate.statistics`.")
    return {
        "plan": lock.plan.name,
        "expected_devices": lock.plan.expected_devices,
        "expected_share_worn": lock.plan.expected_share_worn,
        "cohorts": len(lock.plan.cohorts),
        "window_seconds": lock.plan.time.window,
        "rho": lock.rho,
        "mean_bpm_rmse": mean and mean.rmse,
        "dominant_source": mean and mean.dominant,
        "running_total_variance": running_total_variance(lock),
        "errors": [asdict(error) for error in errors if math.isfinite(error.rmse)],
        "would_help": [asdict(lever) for lever in advice.levers(lock)] if mean else [],
        "small_fleet": mean and advice.small_fleet_advice(lock),
        "target": None if target_bpm is None else asdict(advice.needs(lock, target_bpm)),
        "warnings": [*lock.plan.warnings(), *cap_warnings(lock, Spend()), *load.warnings()],
        "load": asdict(load),
        "guarantee": guarantee(lock),
    }
