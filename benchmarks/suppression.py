"""Whether shown values are honest, for cohort sizes on both sides of the point of suppression.

    python benchmarks/suppression.py [--days 100]

Each size gets its own plan: 16 cohorts, range 40-200, local ε = 4 and release ε = 1 per device per
day. Prints a Markdown table, and exits 1 if a target is missed.
"""

import argparse
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.plans import make_lock
from support.questions import TABLES, some_people, wearing
from support.sweeps import cohort_rows, filled_store, judge, named

COHORTS = [f"c{number}" for number in range(16)]
JUDGED_FROM, LEAST_COVERAGE, MOST_BIAS_BPM = 0.05, 0.90, 2.0
HOURLY = (8_000, 16_000, 18_000, 20_000, 22_000, 24_000, 32_000, 48_000)
NIGHTS = (48_000, 60_000, 66_000, 72_000, 96_000)
ZONES = {"heart_rate__zone_edges_bpm": [60, 100, 140]}


@dataclass(frozen=True)
class Case:
    title: str
    statistic: str
    people: object
    plan: dict
    sizes: tuple
    dip: int = 1  # the fleet is this many times smaller from 00:00 to 08:00, whose rows are judged


def everyone_at(bpm):
    return wearing(np.full((1, 60), bpm))


def asking(kind):
    """One device in 20 answers it each day."""
    question = {"name": "q", **TABLES[kind]}
    return {"question": [question], "heart_rate__weight": 19, "time__window": "1d"}


CASES = [
    Case("mean, all at 64 bpm", "mean_bpm", everyone_at(64), {}, HOURLY),
    Case("mean, at night with a third", "mean_bpm", everyone_at(64), {}, NIGHTS, dip=3),
    Case("mean, all at 150 bpm", "mean_bpm", everyone_at(150), {}, HOURLY[1:-1]),
    Case("mean, mixed people", "mean_bpm", some_people(), {}, HOURLY[2:]),
    Case("zone share", "share_zone_60_100", some_people(), ZONES, (*HOURLY[3:], 64_000)),
    Case(
        "yes-no share",
        "q.share_yes",
        some_people(),
        asking("yes-no"),
        (10_000, 13_000, 15_000, 32_000),
    ),
    Case(
        "slope",
        "q.slope",
        some_people(),
        asking("regression"),
        (140_000, 170_000, 200_000, 320_000),
    ),
]


def measure(case, devices, days, folder):
    lock = make_lock(
        cohorts=COHORTS,
        expected_devices=devices,
        **{"time__window": "1h", "device__mechanism": "optimal", **case.plan},
    )
    number = len(lock.questions) - 1
    question = lock.questions[number]
    observations = question.client.observe(case.people)
    truth = question.reference.truth(observations, np.ones(len(observations)))[
        named(question, case.statistic)
    ]
    windows = lock.plan.time.windows
    judged = np.arange(windows) < (8 if case.dip > 1 else windows)
    sizes = np.where(judged, devices // case.dip, devices)[:, None] // len(COHORTS)
    store = Path(tempfile.mkdtemp(dir=folder), "store.db")
    filled_store(store, lock, observations, [sizes] * (days * 24 // windows), number=number)
    rows = cohort_rows(store, case.statistic).reshape(3, -1, windows, len(COHORTS))
    return judge(rows[:, :, judged].reshape(3, -1), truth)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=100, help="24 rows a cohort for each")
    days, missed = parser.parse_args().days, False
    print("| statistic | devices | shown | bias | coverage | |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for case in CASES:
            for devices in case.sizes:
                shown, bias, coverage = measure(case, devices, days, folder)
                biased = case.statistic == "mean_bpm" and abs(bias) >= MOST_BIAS_BPM
                miss = shown >= JUDGED_FROM and (biased or coverage < LEAST_COVERAGE)
                miss |= case is CASES[0] and devices == 48_000 and shown < 0.95
                missed |= miss
                print(
                    f"| {case.title} | {devices:,} | {shown:.1%} | {bias:+.3f} | {coverage:.1%} "
                    f"| {'MISSED' if miss else ''} |",
                    flush=True,
                )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
