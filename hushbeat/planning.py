"""What to expect from a plan, before any data."""

import math
from dataclasses import asdict
from typing import Any

from hushbeat.choosing import compare_trust_models
from hushbeat.plans import lock_of, plan_warnings
from hushbeat_core.errors import UserError
from hushbeat_privacy import advice
from hushbeat_privacy.capacity import Load, load_warnings
from hushbeat_privacy.caps import cap_warnings
from hushbeat_privacy.design import Design
from hushbeat_privacy.forecast import (
    Error,
    forecast,
    forecast_groups,
    generic_priors,
    running_total_variance,
)
from hushbeat_privacy.group_sizes import size_classes
from hushbeat_privacy.guarantee import guarantee
from hushbeat_privacy.signals import HEART_RATE
from hushbeat_privacy.spend import Spend
from hushbeat_schemas.files import File
from hushbeat_schemas.models import model_names

_BPM = HEART_RATE.unit


def assess_plan(
    plan: File,
    *,
    target_bpm: float | None = None,
    target: float | None = None,
    statistic: str | None = None,
) -> dict[str, Any]:
    """What `hushbeat plan --json` prints. It uses the lock file if there is one.

    The advice is about `statistic`, by default the plan's first mean, and `target` is an error in
    its unit. `target_bpm` is a target for the first mean in bpm.
    """
    if target_bpm is not None and not 0 < target_bpm < math.inf:
        raise UserError("--target-bpm is an error in bpm. Give a number above 0, such as 1.")
    if target is not None and not 0 < target < math.inf:
        raise UserError("--target is an error in the statistic's unit. Give a number above 0.")
    if target is not None and target_bpm is not None:
        raise UserError("--target and --target-bpm both set the target. Give one of them.")
    lock = lock_of(plan)
    focus = _focus(lock, statistic, in_bpm=target_bpm is not None)
    errors, load = forecast(lock), Load.of(lock)
    first, in_bpm = _error_of(errors, focus), _error_of(errors, advice.leading(lock, _BPM))
    promised = guarantee(lock)
    return {
        "plan": lock.plan.name,
        "version": lock.plan.version,
        "expected_devices": lock.plan.expected_devices,
        "expected_share_worn": lock.plan.expected_share_worn,
        "cohorts": len(lock.plan.cohorts),
        "window_seconds": lock.plan.time.window,
        "rho": lock.rho,
        "mean_bpm_rmse": in_bpm and in_bpm.rmse,
        "dominant_source": first and first.dominant,
        "running_total_variance": running_total_variance(lock),
        "errors": _finite(errors),
        "groups": _groups(lock),
        "generic_priors": generic_priors(lock),
        "models": list(model_names(lock)),
        "leading": asdict(first) if first and math.isfinite(first.rmse) else None,
        "would_help": _would_help(lock, focus) if focus else [],
        "small_fleet": focus and advice.small_fleet_advice(lock, focus),
        "target": _target(lock, focus, target or target_bpm),
        "trust_models": compare_trust_models(lock, focus, target or target_bpm),
        "warnings": [
            *plan_warnings(lock.plan),
            *cap_warnings(lock, Spend()),
            *load_warnings(lock),
            *([promised["words"]["cohorts"]] if _has_cells(lock) else []),
        ],
        "load": asdict(load),
        "guarantee": promised,
    }


def _has_cells(design: Design) -> bool:
    return bool(design.plan.dimensions) and len(design.plan.cohorts) > 1


def _focus(design: Design, statistic: str | None, *, in_bpm: bool) -> advice.Focus | None:
    if statistic is None:
        focus = advice.leading(design, _BPM if in_bpm else None)
    else:
        focus = advice.focus_on(design, statistic)
    if in_bpm and focus is None and design.plan.heart_rate:
        raise UserError("--target-bpm needs the mean. Add mean_bpm to `heart_rate.statistics`.")
    if in_bpm and (focus is None or focus.statistic.unit != _BPM):
        raise UserError("--target-bpm needs a mean in bpm. For any other unit, use --target.")
    return focus


def _error_of(errors: list[Error], focus: advice.Focus | None) -> Error | None:
    return next((one for one in errors if focus and one.statistic == focus.statistic.name), None)


def _finite(errors: list[Error]) -> list[dict[str, Any]]:
    return [dict(vars(error)) for error in errors if math.isfinite(error.rmse)]


def _groups(design: Design) -> list[dict[str, Any]]:
    classes, devices = size_classes(design.plan.cells), design.plan.expected_devices
    errors = forecast_groups(design, [one.share for one in classes], [one.cells for one in classes])
    return [
        {
            "level": one.level,
            "by": list(one.by),
            "cohorts": list(one.cohorts),
            "cells": one.cells,
            "devices": devices * one.share,
            "devices_range": [devices * share for share in one.share_range],
            "errors": _finite(own),
        }
        for one, own in zip(classes, errors, strict=True)
    ]


def _would_help(design: Design, focus: advice.Focus) -> list[dict[str, Any]]:
    in_bpm = focus == advice.leading(design, _BPM)
    return [
        {**asdict(lever), "mean_bpm_rmse": lever.rmse if in_bpm else None}
        for lever in advice.levers(design, focus)
    ]


def _target(
    design: Design, focus: advice.Focus | None, rmse: float | None
) -> dict[str, Any] | None:
    if rmse is None:
        return None
    if focus is None:
        raise UserError("The plan releases no mean for --target. Choose with --statistic NAME.")
    in_bpm = rmse if focus.statistic.unit == _BPM else None
    return {"rmse": rmse, "target_bpm": in_bpm, **asdict(advice.needs(design, focus, rmse))}
