"""Error, coverage and speed of the smoothed view, on real heart rates that vary from day to day.

    python benchmarks/smoothing.py [--data ../shared/data] [--repeats 10] [--plot FILE]

One cohort, 15-minute windows, range 40-200, local ε = 4 and release ε = 1 per device per day.
Prints a Markdown table, and exits 1 if a target is missed.
"""

import argparse
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import hushbeat
from hushbeat_core.times import DAY
from support.answered import answered_store
from support.plans import DAY_ONE, make_lock
from support.secure import KEYS

WINDOW, WINDOWS = 900, 96
LEAST_VARIATION = 0.6
FEVER_BPM, FEVER_WINDOWS = 5, 32
SECURE = {"version": 2, "secure": KEYS, "device": {"reports_per_period": 4}}


def person_days(folder):
    """Window means, by real person-day and window. NaN where there is no reading."""
    minutes = pd.concat(map(pd.read_csv, sorted((folder / "population").glob("*.csv.gz"))))
    day, window = np.divmod(pd.to_datetime(minutes.time).dt.as_unit("s").astype("int64"), DAY)
    means = minutes.groupby([minutes.person.astype(str), day, window // WINDOW]).bpm.mean()
    return means.unstack().to_numpy()


@dataclass
class World:
    """Each day the fleet is a mix of the real person-days, and each window has a shift."""

    people: np.ndarray
    mixes: np.ndarray  # days by person-days
    shifts: np.ndarray  # days by windows

    @classmethod
    def remixed(cls, people, days, random):
        """A new mix every day, so the curve varies as real people's days do."""
        return cls(people, random.dirichlet(np.ones(len(people)), days), np.zeros((days, WINDOWS)))

    @classmethod
    def stepping(cls, people, days, random):
        """One mix, whose level jumps every midnight."""
        steps = random.normal(size=(days, 1))
        steps *= 1.05 * LEAST_VARIATION / (steps.std() or 1)
        return cls(people, np.full((days, len(people)), 1 / len(people)), steps + np.zeros(WINDOWS))

    @property
    def truth(self):
        worn = ~np.isnan(self.people)
        return self.mixes @ np.nan_to_num(self.people) / (self.mixes @ worn) + self.shifts

    @property
    def variation(self):
        """The deviation of the truth from the same window's mean over all days."""
        return np.sqrt(self.truth.var(axis=0).mean())

    def release(self, folder, devices, random, days=None, **plan):
        lock = make_lock(
            cohorts=["all"], expected_devices=devices, **plan or {"device__mechanism": "optimal"}
        )

        def answers(start):
            day, window = divmod((start - DAY_ONE) // WINDOW, WINDOWS)
            reports = random.binomial(devices, lock.plan.sampling_rate(0))
            values = self.people[:, window] + self.shifts[day, window]
            return [np.clip(random.choice(values, reports, p=self.mixes[day]), 40, 200)]

        path = Path(tempfile.mkdtemp(dir=folder), "store.db")
        answered_store(path, lock, answers, days or len(self.mixes), random).close()
        return path


def read(store, view):
    rows = hushbeat.read_releases(store, view, cohort="all", statistic="mean_bpm")
    return np.array([rows[column].to_numpy() for column in ("value", "low", "high")])


def judge(folder, worlds, devices, random, days=None, **plan):
    """The raw and the smoothed RMSE where both have a value, and the smoothed coverage."""
    columns = []
    for world in worlds:
        store = world.release(folder, devices, random, days, **plan)
        raw, smoothed = read(store, "window"), read(store, "smoothed")
        columns.append([world.truth.ravel()[: raw.shape[1]], raw[0], *smoothed])
    truth, raw, value, low, high = np.hstack(columns)
    errors = (np.sqrt(np.mean((x - truth)[~np.isnan(raw)] ** 2)) for x in (raw, value))
    return *errors, np.mean((low <= truth) & (truth <= high))


def with_fever(world, random):
    """Gives the world a fever on a day after the first, and returns its windows."""
    first = random.integers(WINDOWS, world.shifts.size - FEVER_WINDOWS)
    world.shifts.ravel()[first : first + FEVER_WINDOWS] += FEVER_BPM
    return slice(first, first + FEVER_WINDOWS)


def height_kept(folder, world, random):
    """The smoothed curve's mean height over the eight hours, above the truth without the fever."""
    healthy, fever = world.truth.ravel(), with_fever(world, random)
    value = read(world.release(folder, 100_000, random), "smoothed")[0]
    return (value - healthy)[fever].mean() / FEVER_BPM


def cpu_seconds(store):
    def once():
        start = time.process_time()
        read(store, "smoothed")
        return time.process_time() - start

    return min(once(), once())


def measure(folder, people, repeats, random):
    """Each row's title, figure, least and most."""
    for kind in (World.remixed, World.stepping):
        worlds, name = [kind(people, 7, random) for _ in range(repeats)], kind.__name__
        variation = min(world.variation for world in worlds)
        yield f"{name}: variation from day to day, bpm", variation, LEAST_VARIATION, None
        for title, devices, days, most, plan in (
            ("100,000 devices, a week", 100_000, 7, 0.5, {}),
            ("100,000 devices, the first day", 100_000, 1, 0.7, {}),
            ("1M devices, a week", 1_000_000, 7, 1, {}),
            ("1M devices, the first day", 1_000_000, 1, 1, {}),
            ("20,000 devices, a week", 20_000, 7, 1, {}),
            ("100,000 devices, secure, a week", 100_000, 7, 1, SECURE),
        ):
            raw, smoothed, coverage = judge(folder, worlds, devices, random, days, **plan)
            yield f"{name}, {title}: {smoothed:.2f} bpm of {raw:.2f}", smoothed / raw, None, most
            yield f"{name}, {title}: coverage", coverage, 0.9, None
        for days in (7, 28):
            kept = [height_kept(folder, kind(people, days, random), random) for _ in range(repeats)]
            title = f"{name}: a fever's height in {days} days (least {min(kept):.2f})"
            yield title, np.mean(kept), 0.7, None
    month, year = (
        cpu_seconds(World.remixed(people, days, random).release(folder, 100_000, random))
        for days in (30, 365)
    )
    yield f"a year ({year:.2f} CPU seconds) against a month ({month:.2f})", year / month, None, 13


def plot(folder, people, random, path):
    import matplotlib.pyplot as plt

    world = World.remixed(people, 7, random)
    world.shifts[4, 4:36] += FEVER_BPM
    store, days = world.release(folder, 100_000, random), (np.arange(7 * WINDOWS) + 0.5) / WINDOWS
    value, low, high = read(store, "smoothed")
    figure, axes = plt.subplots(figsize=(11, 4), layout="constrained")
    axes.axvspan(4 + 4 / WINDOWS, 4 + 36 / WINDOWS, color="#fbe3d4", label="a fever of 5 bpm")
    axes.plot(days, read(store, "window")[0], ".", color="#9aa3ad", ms=3, label="released")
    axes.fill_between(days, low, high, color="#2a78d6", alpha=0.25, lw=0, label="95% interval")
    axes.plot(days, value, color="#2a78d6", lw=1.4, label="smoothed")
    axes.plot(days, world.truth.ravel(), color="black", lw=0.6, label="truth")
    axes.set(xlabel="day", ylabel="mean heart rate, bpm", xlim=(0, 7))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(ncols=5, loc="outside upper center", frameon=False)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared" / "data")
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--plot", type=Path, help="draw a week with a fever, and measure nothing")
    arguments, random, missed = parser.parse_args(), np.random.default_rng(), False
    people = person_days(arguments.data)
    with tempfile.TemporaryDirectory() as folder:
        if arguments.plot:
            return plot(folder, people, random, arguments.plot)
        print("| | measured | target |\n|---|---|---|")
        for title, figure, least, most in measure(folder, people, arguments.repeats, random):
            met = figure <= most if least is None else figure >= least
            target = f"≤ {most}" if least is None else f"≥ {least}"
            print(f"| {title} | {figure:.3f} | {target}{'' if met else ' MISSED'} |", flush=True)
            missed |= not met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
