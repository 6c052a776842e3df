"""The built-in people: level + sleep and day rhythm + exercise + wander, with time off the wrist.

A day is computed from the seed alone. Whatever can cross midnight is drawn by the day that it
belongs to, and its neighbours draw it again.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from hushbeat_core.arrays import Bools, Floats, Ints
from hushbeat_device_sim.people.draws import Draws, mirrored, pick, stratified
from hushbeat_device_sim.people.parameters import MINUTES_PER_DAY, Normal, Parameters
from hushbeat_device_sim.people.persistence import wander_day
from hushbeat_device_sim.people.workouts import Workouts

# Assumed, not fitted: the recordings give no ages, and cannot tell these apart from the rest.
_BPM_PER_YEAR = -0.1
_MIDDLE_AGE_YEARS = 51.5
_AGE_SD_YEARS = 67 / math.sqrt(12)
_FALLING_ASLEEP_MINUTES = 30
_WAKING_MINUTES = 10
_WARM_UP_MINUTES = 2
_HABIT_SHARE = 0.5
_LIMITS_BPM = (35, 205)
_BLOCK_MINUTES = 60  # small enough for the processor's cache

Floats32 = NDArray[np.float32]


class _Spells(NamedTuple):
    """Stretches of time, in minutes from this day's midnight. No profile appears twice."""

    who: Ints
    since: Floats32
    until: Floats32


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

    def day(self, day: int) -> Floats32:
        """Minutes by profiles, for a day of local time."""
        wander = wander_day(self._model.wander, self._draws, day, (self._count + 1) // 2)
        sleeps = [self._sleep(day, ahead) for ahead in (0, 1)]
        bouts = [self._bouts(day, ago) for ago in (0, 1)]
        times_off = [spells for ago in (0, 1) for spells in self._times_off(day, ago)]
        bpm = np.empty((MINUTES_PER_DAY, self._count), np.float32)
        for first in range(0, MINUTES_PER_DAY, _BLOCK_MINUTES):
            rows = slice(first, first + _BLOCK_MINUTES)
            minutes = np.arange(rows.start, rows.stop, dtype=np.float32)[:, None]
            awake = np.minimum(*(_awake(sleep, minutes) for sleep in sleeps))
            block = np.zeros_like(awake)
            for spells, rise_bpm in bouts:
                now, exertion = self._exertion(spells, minutes)
                who = spells.who[now]
                block[:, who] += rise_bpm[now] * exertion
                awake[:, who] = np.maximum(awake[:, who], exertion)  # an early run ends the night
            block += self._level_bpm(minutes, awake)
            block += self._wander_bpm(mirrored(wander[rows], self._count), awake)
            np.clip(block, *_LIMITS_BPM, out=block)
            block[(awake < 0.5) & self._off_at_night] = np.nan
            for who, since, until in times_off:
                row, column = np.nonzero((since <= minutes) & (minutes < until))
                block[row, who[column]] = np.nan
            bpm[rows] = block
        return bpm

    def _level_bpm(self, minutes: Floats32, awake: Floats32) -> Floats32:
        middles = np.arange(30, MINUTES_PER_DAY, 60)
        rhythm = np.interp(minutes, middles, self._model.levels.rhythm_bpm, period=MINUTES_PER_DAY)
        level = self.resting_bpm.astype(np.float32) + self._rise_bpm.astype(np.float32) * awake
        return level + np.asarray(rhythm, np.float32)

    def _wander_bpm(self, normal: Floats32, awake: Floats32) -> Floats32:
        model = self._model.wander
        sd = model.asleep_sd_bpm + (model.awake_sd_bpm - model.asleep_sd_bpm) * awake
        skew = model.asleep_skew + (model.awake_skew - model.asleep_skew) * awake
        normal = np.maximum(normal, -0.5 / skew)  # below this the parabola would turn back
        bpm: Floats32 = sd * (normal + skew * (normal**2 - 1)) / np.sqrt(1 + 2 * skew**2)
        return bpm

    def _exertion(self, bouts: _Spells, minutes: Floats32) -> tuple[Bools, Floats32]:
        """Which bouts touch these minutes, and the share of their full rise in each."""
        recovery = self._model.exercise.recovery_minutes
        now = (bouts.since < minutes[-1]) & (minutes[0] < bouts.until + 10 * recovery)
        since, until = bouts.since[now], bouts.until[now]
        warmed = -np.expm1((since - np.clip(minutes, since, until)) / _WARM_UP_MINUTES)
        left = np.exp(np.minimum(until - minutes, 0) / recovery)
        return now, warmed * left

    def _sleep(self, day: int, ahead: int) -> _Spells:
        middle = self._habit(self._model.sleep.middle_minute, "sleep", day + ahead)
        length = self._habit(self._model.sleep.length_minutes, "sleep length", day + ahead)
        since = middle - length / 2 + ahead * MINUTES_PER_DAY
        return _spells(np.arange(self._count), since, length)

    def _bouts(self, day: int, ago: int) -> tuple[_Spells, Floats32]:
        model = self._model.exercise
        random = self._draws.stream("exercise", day - ago)
        efforts = self._workouts.efforts(day - ago)
        who = np.flatnonzero(efforts)
        hours = pick(model.start_weights, stratified(random, len(who))) + random.random(len(who))
        length = _WARM_UP_MINUTES + _log_normal(model.log_minutes, random, len(who))
        rise_bpm = _log_normal(model.log_rise_bpm, random, len(who)) * efforts[who]
        return _spells(who, hours * 60 - ago * MINUTES_PER_DAY, length), rise_bpm.astype(np.float32)

    def _times_off(self, day: int, ago: int) -> Iterator[_Spells]:
        """Whole days without the device, then breaks, which begin at any time."""
        wear = self._model.wear
        random = self._draws.stream("wear", day - ago)
        slots = math.ceil(wear.breaks_per_day)
        chances = [wear.share_of_days_off] + [wear.breaks_per_day / slots for _ in range(slots)]
        for slot, chance in enumerate(chances):
            who = np.flatnonzero(stratified(random, self._count) < chance)
            since = (random.random(len(who)) - ago) * MINUTES_PER_DAY
            length = _log_normal(wear.log_break_minutes, random, len(who))
            yield _spells(who, since, length if slot else np.full(len(who), MINUTES_PER_DAY))

    def _habit(self, spread: Normal, name: str, day: int) -> Floats:
        """A random value that mixes the person's lasting habit with a draw for that day."""
        mix = math.sqrt(_HABIT_SHARE) * self._normal(name)
        mix += math.sqrt(1 - _HABIT_SHARE) * self._normal(name, day)
        return spread.mean + spread.sd * np.clip(mix, -3, 3)

    def _normal(self, *purpose: str | int) -> Floats:
        half = ndtri(stratified(self._draws.stream(*purpose), (self._count + 1) // 2))
        return mirrored(half, self._count).astype(np.float64)


def _spells(who: Ints, since: Floats, length: Floats) -> _Spells:
    return _Spells(who, since.astype(np.float32), (since + length).astype(np.float32))


def _awake(sleep: _Spells, minutes: Floats32) -> Floats32:
    """From 0, asleep, to 1, awake."""
    falling = (sleep.since - minutes) / _FALLING_ASLEEP_MINUTES
    waking = (minutes - sleep.until) / _WAKING_MINUTES
    awake: Floats32 = np.clip(np.maximum(falling, waking) + 0.5, 0, 1)
    return awake


def _log_normal(log: Normal, random: np.random.Generator, count: int) -> Floats:
    return np.exp(log.mean + log.sd * np.clip(random.standard_normal(count), -2.5, 2.5))
