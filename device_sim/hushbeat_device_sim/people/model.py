"""The built-in people: level + sleep and day rhythm + exercise + wander, with time off the wrist.

A day is computed from the seed alone. Whatever can cross midnight is drawn by the day that it
belongs to, and its neighbours draw it again.
"""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from hushbeat_device_sim.people.draws import Draws, mirrored, pick, stratified
from hushbeat_device_sim.people.parameters import MINUTES_PER_DAY, Normal, Parameters
from hushbeat_device_sim.people.persistence import wander_day
from hushbeat_device_sim.people.workouts import Workouts
from hushbeat_privacy.arrays import Bools, Floats

# Assumed, not fitted: the recordings give no ages, and cannot tell these apart from the rest.
_BPM_PER_YEAR = -0.1
_MIDDLE_AGE_YEARS = 51.5
_AGE_SD_YEARS = 67 / math.sqrt(12)
_FALLING_ASLEEP_MINUTES = 30
_WAKING_MINUTES = 10
_WARM_UP_MINUTES = 2
_HABIT_SHARE = 0.5
_LIMITS_BPM = (35, 205)

_MINUTES = np.arange(MINUTES_PER_DAY, dtype=np.float32)[:, None]


class ModelledLives:
    def __init__(self, model: Parameters, ages: Floats, workouts: Workouts, draws: Draws) -> None:
        self._model = model
        self._workouts = workouts
        self._draws = draws
        self._count = len(ages)
        resting, rise = model.levels.resting_bpm, model.levels.waking_rise_bpm
        # Age explains part of the fitted spread; it does not add to it.
        other_sd = math.sqrt(resting.sd**2 - (_BPM_PER_YEAR * _AGE_SD_YEARS) ** 2)
        by_age = _BPM_PER_YEAR * (ages - _MIDDLE_AGE_YEARS)
        self.resting_bpm: Floats = resting.mean + by_age + other_sd * self._normal("resting")
        self._rise_bpm = np.maximum(rise.mean + rise.sd * self._normal("rise"), 2)
        wears = stratified(draws.stream("night wear"), self._count)
        self._off_at_night = wears < model.wear.share_of_nights_off

    def day(self, day: int) -> NDArray[np.float32]:
        """Minutes by profiles, for a day of local time."""
        wander = self._model.wander
        awake = self._awake(day)
        half = wander_day(wander, self._draws, day, (self._count + 1) // 2)
        bpm = mirrored(half, self._count)
        np.maximum(bpm, -0.5 / wander.skew, out=bpm)  # below this the parabola would turn back
        bpm += wander.skew * (bpm * bpm - 1)
        bpm /= math.sqrt(1 + 2 * wander.skew**2)
        bpm *= wander.asleep_sd_bpm + (wander.awake_sd_bpm - wander.asleep_sd_bpm) * awake
        bpm += self.resting_bpm.astype(np.float32)
        bpm += self._rise_bpm.astype(np.float32) * awake
        middles = np.arange(30, MINUTES_PER_DAY, 60)
        rhythm = np.interp(_MINUTES, middles, self._model.levels.rhythm_bpm, period=MINUTES_PER_DAY)
        bpm += rhythm.astype(np.float32)
        for ago in 0, 1:
            self._add_exercise(bpm, day - ago, _MINUTES + ago * MINUTES_PER_DAY)
        np.clip(bpm, *_LIMITS_BPM, out=bpm)
        bpm[(awake < 0.5) & self._off_at_night] = np.nan
        for who, since, until in self._times_off(day):
            off = (since <= _MINUTES) & (until > _MINUTES)
            bpm[:, who] = np.where(off, np.nan, bpm[:, who])
        return bpm

    def _normal(self, *purpose: str | int) -> Floats:
        half = ndtri(stratified(self._draws.stream(*purpose), (self._count + 1) // 2))
        return mirrored(half, self._count).astype(np.float64)

    def _habit(self, spread: Normal, name: str, day: int) -> Floats:
        """Partly the person's habit, partly that day's chance."""
        mix = math.sqrt(_HABIT_SHARE) * self._normal(name)
        mix += math.sqrt(1 - _HABIT_SHARE) * self._normal(name, day)
        return spread.mean + spread.sd * np.clip(mix, -3, 3)

    def _awake(self, day: int) -> NDArray[np.float32]:
        """From 0, asleep, to 1, awake."""
        awake = np.ones((MINUTES_PER_DAY, self._count), np.float32)
        for ahead in 0, 1:
            middle = self._habit(self._model.sleep.middle_minute, "sleep", day + ahead)
            length = self._habit(self._model.sleep.length_minutes, "sleep length", day + ahead)
            middle += ahead * MINUTES_PER_DAY
            since, until = (middle + np.outer([-0.5, 0.5], length)).astype(np.float32)
            falling = (since - _MINUTES) / _FALLING_ASLEEP_MINUTES
            np.maximum(falling, (_MINUTES - until) / _WAKING_MINUTES, out=falling)
            falling += 0.5
            np.minimum(awake, falling, out=awake)
        return np.maximum(awake, 0, out=awake)

    def _add_exercise(
        self, bpm: NDArray[np.float32], day: int, minutes: NDArray[np.float32]
    ) -> None:
        model = self._model.exercise
        random = self._draws.stream("exercise", day)
        efforts = self._workouts.efforts(day)
        hours = pick(model.start_weights, stratified(random, self._count))
        since = (hours + random.random(self._count)) * 60
        length = _log_normal(model.log_minutes, random, self._count)
        rise = _log_normal(model.log_rise_bpm, random, self._count) * efforts
        who = (efforts > 0) & (since + length + 10 * model.recovery_minutes > minutes[0])
        since, length, rise = (values[who].astype(np.float32) for values in (since, length, rise))
        elapsed = minutes - since
        # The floors keep exp away from denormal numbers, which are slow.
        warmed = 1 - np.exp(np.maximum(np.clip(elapsed, 0, length) / -_WARM_UP_MINUTES, -20))
        left = np.exp(np.clip((length - elapsed) / model.recovery_minutes, -20, 0))
        bpm[:, who] += rise * warmed * left

    def _times_off(self, day: int) -> Iterator[tuple[Bools, Floats, Floats]]:
        """Who has taken the device off, since and until which minutes of this day."""
        wear = self._model.wear
        slots = math.ceil(wear.breaks_per_day)
        for ago in 0, 1:
            random = self._draws.stream("wear", day - ago)
            chances = [wear.share_of_days_off] + [wear.breaks_per_day / slots for _ in range(slots)]
            for slot, chance in enumerate(chances):
                since = (random.random(self._count) - ago) * MINUTES_PER_DAY
                length = _log_normal(wear.log_break_minutes, random, self._count)
                until = since + (np.minimum(length, MINUTES_PER_DAY) if slot else MINUTES_PER_DAY)
                who = (stratified(random, self._count) < chance) & (until > 0)
                yield who, since[who], until[who]


def _log_normal(log: Normal, random: np.random.Generator, count: int) -> Floats:
    return np.exp(log.mean + log.sd * np.clip(random.standard_normal(count), -2.5, 2.5))
