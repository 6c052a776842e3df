"""The built-in people's other signals: a personal level, a slow swing and each day's own chance."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from hushbeat_core.arrays import Floats
from hushbeat_core.errors import UserError
from hushbeat_device_sim.people.draws import Draws, mirrored, stratified
from hushbeat_device_sim.people.parameters import DailySignal, fitted_days
from hushbeat_privacy.signals import Signal

_MEMORY_DAYS = 48
# Assumed for a signal that a plan declares.
_DECLARED_KEPT = 0.8


class DailyModel:
    """Makes each signal's days. `resting` is each profile's heart-rate level, as a normal score."""

    def __init__(self, resting: Floats, draws: Draws, share_with_value: float) -> None:
        self._resting, self._draws, self._share_with_value = resting, draws, share_with_value
        self._wear = _Swing(fitted_days().wear_kept, len(resting), draws, "daily wear")

    def days(self, signal: Signal) -> "ModelledDays":
        model = fitted_days().signals.get(signal.name) or _declared(signal, self._share_with_value)
        return ModelledDays(signal, model, self._resting, self._wear, self._draws)


class ModelledDays:
    minutes = None

    def __init__(
        self, signal: Signal, model: DailySignal, resting: Floats, wear: "_Swing", draws: Draws
    ) -> None:
        self._signal, self._model, self._wear = signal, model, wear
        count, half = len(resting), (len(resting) + 1) // 2
        random = draws.stream("daily", signal.name)
        own = mirrored(ndtri(stratified(random, half)), count)
        score = model.with_resting * resting + math.sqrt(1 - model.with_resting**2) * own
        self._level = model.level.mean + model.level.sd * score
        unrest = model.log_unrest_sd * ndtri(stratified(random, half)) - model.log_unrest_sd**2
        self._unrest = np.exp(unrest).repeat(2)[:count]
        ranks = np.linspace(0, 1, len(model.shares_with_value))
        self._share = np.interp(stratified(random, half), ranks, model.shares_with_value)
        self._swing = _Swing(model.kept, count, draws, f"{signal.name} swing")
        self._draws = draws

    def day(self, day: int) -> Floats:
        model, count = self._model, len(self._level)
        chance = self._draws.stream(self._signal.name, day).standard_normal(len(self._share))
        change = mirrored(model.swing_sd * self._swing.day(day) + model.day_sd * chance, count)
        values = self._level + self._unrest * change
        if model.scale != "linear":
            values = np.exp(values) if model.scale == "log" else np.maximum(values, 0) ** 2
        values = np.clip(values.round(model.decimals), *self._signal.limits)
        # Both of a mirrored pair miss the same days, so that their changes still cancel.
        worn = ndtr(self._wear.day(day)) < self._share
        return np.where(worn.repeat(2)[:count], values, np.nan)


class _Swing:
    """A standard-normal autoregression for each pair of profiles, which any day can be asked of."""

    def __init__(self, kept: float, profiles: int, draws: Draws, name: str) -> None:
        weights = kept ** np.arange(_MEMORY_DAYS)
        self._weights = (weights / np.linalg.norm(weights))[weights > 1e-3].tolist()

        @lru_cache(maxsize=2 * len(self._weights))
        def shock(day: int) -> NDArray[np.float32]:
            return draws.stream(name, day).standard_normal((profiles + 1) // 2, np.float32)

        self._shock = shock

    def day(self, day: int) -> NDArray[np.float32]:
        total = np.zeros_like(self._shock(day))
        for ago, weight in enumerate(self._weights):
            total += weight * self._shock(day - ago)
        return total


def _declared(signal: Signal, share_with_value: float) -> DailySignal:
    if not signal.spread:
        raise UserError(
            f"The built-in people have no {signal.name}. Give `mean` and `spread` in the plan's "
            f"[signals.{signal.name}], or a table with that column in --readings."
        )
    middle, spread = signal.typical, signal.spread
    part = min(signal.usual_change / spread, 1)
    if not signal.normal:
        middle, spread = math.log(middle), spread / middle
    return DailySignal.model_validate(
        {
            "scale": "linear" if signal.normal else "log",
            "decimals": 9,
            "level": {"mean": middle, "sd": spread * math.sqrt(1 - part**2)},
            "with_resting": 0,
            "swing_sd": spread * part / math.sqrt(2),
            "kept": _DECLARED_KEPT,
            "day_sd": spread * part / math.sqrt(2),
            "log_unrest_sd": 0,
            "shares_with_value": [signal.share_with_value or share_with_value] * 2,
        }
    )
