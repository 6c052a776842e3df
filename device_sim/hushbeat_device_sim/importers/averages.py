"""Tells averages over days and workouts from samples, so that they are not counted together."""

import numpy as np

from hushbeat_core.arrays import Bools, Floats
from hushbeat_device_sim.importers.batch import LONGEST_READING, Series

SAMPLE_SECONDS = 60
"""An average over this long or less is what a wearable reports as a sample."""


def averaged_seconds(series: list[Series]) -> float:
    """How long each of a file's averages spans: the usual gap between one person's times."""
    gaps = [np.diff(np.unique(each.rows[:, 0])) for each in series if each.averaged]
    pooled = np.concatenate(gaps) if gaps else np.empty(0)
    return float(np.median(pooled)) if len(pooled) else np.inf


def is_summary(seconds: float) -> bool:
    return seconds > LONGEST_READING


def covered(times: Floats, seconds: float, sample_times: Floats) -> Bools:
    """Which of the averages that start at `times` span any of the sorted `sample_times`."""
    spanning: Bools = np.searchsorted(sample_times, times + seconds) > np.searchsorted(
        sample_times, times
    )
    return spanning
