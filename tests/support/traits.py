"""Plans that hide a trait, and people to train them on."""

from functools import cache
from pathlib import Path

import numpy as np

import hushbeat
from hushbeat_privacy.traits.people import Sample

STORED = Path(__file__).parents[1] / "compatibility" / "format-2" / "learned"
HIGH_RESTING = {"attribute": "resting_bpm", "above": 68, "leakage_bits": 0.005}
# `make_plan(**LEARNED)`.
LEARNED = {
    "version": 2,
    "time__window": "6h",
    "device__mechanism": "learned",
    "device__trait": HIGH_RESTING,
}


@cache
def stored_lock():
    """Trained in full on the built-in people: 6-hour windows, and the cohort `everyone`."""
    return hushbeat.load_lock(STORED / "plan.toml")


def some_sample(seed=0, count=4000):
    """A quarter have the trait, which adds 12 bpm, and halves the time that a device is worn."""
    random = np.random.default_rng(seed)
    trait = np.arange(count) % 4 == 0
    values = random.normal([62, 80, 85], 10, (count, 3)) + 12 * trait[:, None]
    values[random.random(values.shape) > np.where(trait, 0.45, 0.9)[:, None]] = np.nan
    return Sample(values, trait, "people")
