"""How often `compare` finds a difference between two arms that are drawn from one pool.

    python benchmarks/comparing.py [--data ../shared/data] [--trials 500]

Each arm has 1,000 people, drawn independently from the real daily table. Daily windows, range
50-100, release ε = 1 per device per day, and local ε = 4 or secure aggregation. Prints a Markdown
table, and exits 1 if a target is missed.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from hushbeat_core.times import DAY
from hushbeat_privacy.estimates import Z_95
from hushbeat_releases.comparing.difference import comparison_report
from hushbeat_releases.comparing.request import Comparison
from support.answered import answered_store
from support.plans import DAY_ONE, RESTING, make_lock
from support.secure import KEYS

ARM, DAYS, RANGE = 1000, 60, [50, 100]
MOST, LEAST_OVER_ONE_WINDOW = 0.07, 0.02
MIDDLE = DAY_ONE + DAYS // 2 * DAY
COMPARISONS = {
    "one window": Comparison("a", "b", until=DAY_ONE + DAY),
    "30 windows": Comparison("a", "b", until=MIDDLE),
    "difference of differences": Comparison("a", "b", baseline_until=MIDDLE),
    "an arm against the fleet": Comparison("a", "", until=MIDDLE),
}
WITH_SD = {**RESTING, "range": RANGE, "statistics": ["mean", "sd"]}
PLANS = {"local": {"device__mechanism": "optimal"}, "secure": {"secure": KEYS, "device": {}}}


def pool(folder):
    """Resting heart rates by person and day since each one's first. NaN where there is none."""
    table = pd.read_csv(folder / "daily" / "lifesnaps_days.csv", parse_dates=["date"])
    table = table.dropna(subset="resting_bpm")
    table["day"] = (table.date - table.groupby("person").date.transform("min")).dt.days
    days = table.pivot_table("resting_bpm", "person", "day").reindex(columns=range(DAYS))
    return days.to_numpy()


def trial(path, lock, people, random):
    """For each comparison, whether it and the noise alone find a difference, and its margin."""
    answers = people[random.integers(len(people), size=(2, ARM))].clip(*RANGE)
    with answered_store(
        path, lock, lambda start: answers[:, :, (start - DAY_ONE) // DAY], DAYS, random
    ) as store:
        reports = [comparison_report(store, one) for one in COMPARISONS.values()]
    path.unlink()
    return [
        (
            one["low"] > 0 or one["high"] < 0,
            abs(one["difference"]) > Z_95 * one["noise_error"],
            (one["high"] - one["low"]) / 2,
        )
        for one in reports
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared" / "data")
    parser.add_argument("--trials", type=int, default=500)
    arguments, random, missed = parser.parse_args(), np.random.default_rng(), False
    people = pool(arguments.data)
    print(
        "| plan | over | finds a difference | by the noise alone | margin | |\n" + "|---" * 6 + "|"
    )
    for title, plan in PLANS.items():
        lock = make_lock(
            version=2,
            expected_devices=2 * ARM,
            heart_rate=None,
            time__window="1d",
            question=[WITH_SD],
            **plan,
        )
        with tempfile.TemporaryDirectory() as folder:
            trials = [
                trial(Path(folder, f"{number}.db"), lock, people, random)
                for number in range(arguments.trials)
            ]
        for over, (found, naive, margin) in zip(COMPARISONS, np.mean(trials, axis=0), strict=True):
            miss = not (LEAST_OVER_ONE_WINDOW if over == "one window" else 0) <= found <= MOST
            missed |= miss
            print(
                f"| {title} | {over} | {found:.1%} | {naive:.1%} | ±{margin:.2g} "
                f"| {'MISSED' if miss else ''} |",
                flush=True,
            )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
