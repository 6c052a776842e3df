"""Fit the built-in people's daily signals. `benchmarks/people.py` runs this."""

import csv
import math
from datetime import date
from pathlib import Path

import numpy as np
from scipy.optimize import curve_fit

from hushbeat_core.times import DAY
from hushbeat_device_sim.people import populate
from hushbeat_device_sim.people.parameters import DailyParameters
from hushbeat_privacy.signals import BUILT_IN

FILE = Path("daily", "lifesnaps_days.csv")
CREDIT = (
    "Yfantidou, Karagianni, Efstathiou and others (2022), LifeSnaps, Scientific Data 9, 663, "
    "doi:10.5281/zenodo.6826682, CC BY 4.0. Daily values of 50 people."
)
# The scale on which each signal is roughly normal, and the decimals that wearables give.
SCALES = {
    "resting_bpm": ("linear", 1),
    "steps": ("root", 0),
    "hrv_ms": ("log", 1),
    "spo2_percent": ("linear", 1),
    "sleep_minutes": ("linear", 0),
}
TRANSFORMS = {"linear": np.asarray, "root": np.sqrt, "log": np.log}
BASELINE_DAYS = 28
ELEVATED_BPM = 5


def load_days(data: Path) -> dict[str, np.ndarray]:
    """For each signal, people by days from each one's first, with NaN for no reading."""
    with (data / FILE).open() as file:
        rows = list(csv.DictReader(file))
    _, person = np.unique([row["person"] for row in rows], return_inverse=True)
    day = np.array([date.fromisoformat(row["date"]).toordinal() for row in rows])
    day -= np.array([day[person == one].min() for one in range(person.max() + 1)])[person]
    days = {}
    for name in SCALES:
        values = np.array([float(row[name] or "nan") for row in rows])
        days[name] = np.full((person.max() + 1, day.max() + 1), np.nan)
        days[name][person, day] = np.where(BUILT_IN[name].is_reading(values), values, np.nan)
    return days


def fit_days(days: dict[str, np.ndarray]) -> DailyParameters:
    worn = np.any([np.isfinite(values) for values in days.values()], axis=0)
    spans = worn.shape[1] - worn[:, ::-1].argmax(axis=1)
    present = np.where(np.arange(worn.shape[1]) < spans[:, None], worn, np.nan)
    present -= np.nanmean(present, axis=1, keepdims=True)
    alike = np.nanmean(present[:, 1:] * present[:, :-1]) / np.nanvar(present)
    return DailyParameters(
        credits=(CREDIT,),
        wear_kept=round(math.sin(math.pi / 2 * alike), 3),  # from yes-or-no days to a normal
        signals={name: fit_signal(name, days, spans) for name in SCALES},
    )


def fit_signal(name: str, days: dict[str, np.ndarray], spans: np.ndarray) -> dict:
    scale, decimals = SCALES[name]
    values = TRANSFORMS[scale](days[name])
    lags, total = np.arange(1, BASELINE_DAYS + 1), np.nanvar(values)
    variogram = [np.nanmean((values[:, lag:] - values[:, :-lag]) ** 2) / 2 / total for lag in lags]
    (day, swing, kept), _ = curve_fit(
        lambda lag, day, swing, kept: day + swing * (1 - kept**lag),
        lags,
        variogram,
        p0=(0.1, 0.1, 0.8),
        bounds=(0, (1, 1, 0.95)),
    )
    counts = np.isfinite(values).sum(axis=1)
    known = (counts >= BASELINE_DAYS) & np.isfinite(days["resting_bpm"]).any(axis=1)
    levels = [np.nanmean(own[known], axis=1) for own in (values, days["resting_bpm"])]
    shares = np.quantile(np.repeat(counts / spans, spans), np.linspace(0, 1, 21))
    numbers = {
        "with_resting": np.corrcoef(levels)[0, 1],
        "swing_sd": math.sqrt(swing * total),
        "kept": kept,
        "day_sd": math.sqrt(day * total),
        "log_unrest_sd": np.log(np.nanstd(values[known], axis=1)).std(),
    }
    level = {"mean": np.nanmean(values), "sd": math.sqrt((1 - day - swing) * total)}
    return {
        "scale": scale,
        "decimals": decimals,
        "level": {key: round(float(value), 3) for key, value in level.items()},
        "shares_with_value": shares.round(3).tolist(),
        **{key: round(float(value), 3) for key, value in numbers.items()},
    }


def simulate_days(readings=None, devices: int = 20_000, days: int = 60) -> dict[str, np.ndarray]:
    signals = {name: BUILT_IN[name] for name in SCALES}
    people = populate(["all"], devices, start=0, seed=0, readings=readings, signals=signals)
    return {
        name: np.column_stack([day_values(people, signal, day) for day in range(days)])
        for name, signal in signals.items()
    }


def day_values(people, signal, day: int) -> np.ndarray:
    total, count = people.readings(signal, day * DAY, (day + 1) * DAY).totals()
    return np.where(count > 0, total, np.nan)


def figures(days: dict[str, np.ndarray]) -> dict[str, float]:
    found = {}
    for name, values in days.items():
        found |= {f"{name}, mean": np.nanmean(values), f"{name}, sd": np.nanstd(values)}
    resting, changes = days["resting_bpm"], []
    for day in range(1, resting.shape[1]):
        before = resting[:, max(day - BASELINE_DAYS, 0) : day]
        known = np.isfinite(resting[:, day]) & (2 * np.isfinite(before).sum(1) >= BASELINE_DAYS)
        changes += list(resting[known, day] - np.nanmedian(before[known], axis=1))
    found["resting_bpm against baseline, sd"] = np.std(changes)
    found["days 5 bpm or more above baseline, %"] = 100 * np.mean(
        np.round(changes, 4) >= ELEVATED_BPM
    )
    return found
