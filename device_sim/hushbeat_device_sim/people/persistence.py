"""Standard-normal series in which one minute resembles the last."""

import math

import numpy as np
from numpy.typing import NDArray

from hushbeat_device_sim.people.draws import Draws
from hushbeat_device_sim.people.parameters import MINUTES_PER_DAY, Wander, fitted

_BATCH_PEOPLE = 2000


def wander_day(model: Wander, draws: Draws, day: int, people: int) -> NDArray[np.float32]:
    """One day of an endless standard-normal series for each person, minutes by people."""
    quick = _autoregression(model.quick_minutes, draws, "quick", day, people)
    slow = _autoregression(model.slow_minutes, draws, "slow", day, people)
    quick *= math.sqrt(1 - model.slow_share)
    slow *= math.sqrt(model.slow_share)
    quick += slow
    return quick


def persistent_normals(
    people: int, minutes: int, *, seed: int | None = None
) -> NDArray[np.float32]:
    """Independent people by consecutive minutes; every entry is standard normal.

    Each row is a lasting personal offset plus the model's minute-to-minute wander, in the
    proportion that waking people show. It has no daily rhythm, so it can serve as a copula.
    """
    model, draws = fitted(), Draws(seed)
    between = math.hypot(model.levels.resting_bpm.sd, model.levels.waking_rise_bpm.sd)
    total = math.hypot(between, model.wander.awake_sd_bpm)
    series = np.empty((people, minutes), np.float32)
    for row in range(0, people, _BATCH_PEOPLE):
        batch = series[row : row + _BATCH_PEOPLE]
        own = Draws(int(draws.stream("batch", row).integers(2**63)))
        for day, first in enumerate(range(0, minutes, MINUTES_PER_DAY)):
            wander = wander_day(model.wander, own, day, len(batch))
            batch[:, first : first + MINUTES_PER_DAY] = wander[: minutes - first].T
    series *= model.wander.awake_sd_bpm / total
    series += between / total * draws.stream("offset").standard_normal((people, 1), np.float32)
    return series


def _autoregression(
    memory_minutes: float, draws: Draws, name: str, day: int, people: int
) -> NDArray[np.float32]:
    """One day of an AR(1) series. It continues the days around it, which are not computed.

    Midnights are drawn first, independently, which is right while the memory is far shorter than
    a day. The day runs freely from one midnight and is then conditioned on the next.
    """
    kept = math.exp(-1 / memory_minutes)
    first, last = (
        draws.stream(name, "midnight", day + ahead).standard_normal(people, np.float32)
        for ahead in (0, 1)
    )
    series = draws.stream(name, day).standard_normal((MINUTES_PER_DAY + 1, people), np.float32)
    series *= math.sqrt(1 - kept**2)
    series[0] = first
    for minute in range(MINUTES_PER_DAY):
        series[minute + 1] += kept * series[minute]
    minutes = np.arange(MINUTES_PER_DAY)
    pull = kept ** (MINUTES_PER_DAY - minutes) * (1 - kept ** (2 * minutes))
    near = int(np.argmax(pull > 1e-6))
    series[near:-1] += pull[near:, None].astype(np.float32) * (last - series[-1])
    return series[:-1]
