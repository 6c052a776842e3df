"""Accuracy and coverage of secure aggregation, beside the local model, on real heart rates.

    python benchmarks/secure.py [--data ../shared/data] [--scale 1] [--sealed-days 3] [--no-speed]

It then runs secure_speed.py and prio3.py, which need `openssl` and `cargo`. Prints Markdown tables,
and exits 1 if a target is missed.
"""

import argparse
import csv
import logging
import math
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from threading import Event

import numpy as np

import hushbeat
from hushbeat.demo.aggregators import AggregatorPair
from hushbeat.plans import lock_of
from hushbeat_core.times import DAY, format_time, parse_duration, parse_time
from hushbeat_device_sim.importers import read_readings
from hushbeat_privacy.design import Design
from hushbeat_privacy.plan import MAX_EPSILON

START = parse_time("2026-03-01")
PLAN = """
version = 2
name = "secure-accuracy"
cohorts = ["all"]
expected_devices = {devices}
[time]
window = "{window}"
[heart_rate]
range_bpm = [40, 200]
[release]
epsilon_per_period = 1.0
delta = 1e-8
[device]
"""
LOCAL = "epsilon_per_period = 4.0\n"
SECURE = """reports_per_period = {reports}
[secure]
leader_key = "{leader_key}"
helper_key = "{helper_key}"
"""
# Devices, window, the most RMSE, and days enough for about 1,000 windows.
FLEETS = ((10_000, "1h", 1.0, 60), (100_000, "15m", 0.22, 12))
MOST_SEALED_DEVICES = 10_000
SPEED_SCRIPTS = ("secure_speed.py", "prio3.py")


def without_sharing(lock):
    """A secure lock's tables and features for one aggregator, who adds both sides' noise.

    It protects nobody. Its symbols are those that a device would split, so its sums are the same.
    """
    budget = lock.plan.device.model_copy(update={"epsilon_per_period": float(MAX_EPSILON)})
    plan = lock.plan.model_copy(update={"secure": None, "device": budget})
    scales = tuple(
        tuple(map(math.sqrt, lock.noise_variances(number))) for number in range(len(lock.questions))
    )
    return hushbeat.Lock.of(Design(plan, lock.rho, lock.strategy, lock.questions, scales))


@dataclass
class Result:
    windows: int
    shown: int  # those whose mean is not suppressed
    rmse: float
    coverage: float


def trial(model, devices, window, days, readings):
    """The real path, from the fleet to the exported rows. `model` is local, sealed or unshared."""
    print(f"running {days} days of {devices:,} devices, {model}", file=sys.stderr)
    with tempfile.TemporaryDirectory() as place:
        folder = Path(place)
        plan, log, store, truth = (folder / n for n in ("plan.toml", "log", "db", "truth.csv"))
        pair = AggregatorPair(folder, lambda _: None)
        secure = SECURE.format(reports=DAY // parse_duration(window), **pair.keys)
        text = PLAN.format(devices=devices, window=window)
        plan.write_text(text + (LOCAL if model == "local" else secure))
        if model == "unshared":
            lock, plan = without_sharing(lock_of(plan)), folder / "unshared.lock.json"
            plan.write_text(lock.text)
        hushbeat.init(plan, store)
        span = {"since": START, "until": START + days * DAY}
        hushbeat.simulate(plan, log=log, devices=devices, readings=readings, truth=truth, **span)
        run = pair.run if model == "sealed" else hushbeat.run
        run(plan, log=log, store=store, since=START, stop=Event())
        return compare(store, truth)


def compare(store, truth_file):
    with truth_file.open() as file:
        true_means = {
            row["window_start"]: float(row["value"])
            for row in csv.DictReader(file)
            if (row["cohort"], row["statistic"]) == ("all", "mean_bpm")
        }
    rows = hushbeat.read_releases(store, cohort="all", statistic="mean_bpm")
    starts = rows["window_start"].cast("int64").to_pylist()
    assert list(map(format_time, starts)) == list(true_means), "some windows were not released"
    truth = np.array(list(true_means.values()))
    value, low, high = (rows[column].to_numpy() for column in ("value", "low", "high"))
    shown = ~np.isnan(value)
    rmse = np.sqrt(np.mean((value - truth)[shown] ** 2))
    return Result(len(truth), shown.sum(), rmse, ((low <= truth) & (truth <= high))[shown].mean())


def print_accuracy(readings, scale, sealed_days):
    """Returns whether every target is met."""
    print("| devices | window | model | windows | RMSE (bpm) | target | coverage | target |")
    print("|--:|---|---|--:|--:|---|--:|---|")
    all_met = True
    for devices, window, most, days in FLEETS:
        days = math.ceil(days * scale)
        runs = [("unshared", "secure, sharing left out", days), ("local", "local, ε = 4", days)]
        if sealed_days and devices <= MOST_SEALED_DEVICES:
            runs.insert(0, ("sealed", "secure, all cryptography real", sealed_days))
        for model, label, length in runs:
            result = trial(model, devices, window, length, readings)
            targets = {}
            if model != "local":
                # A suppressed window would flatter the figure.
                targets["rmse"] = (
                    f"≤ {most}",
                    result.rmse <= most and result.shown == result.windows,
                )
            if model == "unshared":  # the sealed run has too few windows to tell 92% from 98%
                targets["coverage"] = "92% to 98%", 0.92 <= result.coverage <= 0.98
            all_met &= all(met for _, met in targets.values())
            said = {
                key: text + ("" if met else " **missed**") for key, (text, met) in targets.items()
            }
            windows = f"{result.shown:,} of " * int(result.shown < result.windows)
            cells = [f"{devices:,}", window, label, f"{windows}{result.windows:,}"]
            cells += [f"{result.rmse:.3f}", said.get("rmse", "")]
            cells += [f"{result.coverage:.1%}", said.get("coverage", "")]
            print(f"| {' | '.join(cells)} |", flush=True)
    return all_met


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--scale", type=float, default=1, help="of the days that are not sealed")
    parser.add_argument("--sealed-days", type=int, default=3, help="with all cryptography real")
    parser.add_argument("--no-speed", action="store_true", help="measure accuracy alone")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)  # of the ε of the lock without sharing
    readings = read_readings(sorted((arguments.data / "population").glob("*.csv.gz")))
    all_met = print_accuracy(readings, arguments.scale, arguments.sealed_days)
    for script in () if arguments.no_speed else SPEED_SCRIPTS:
        print(flush=True)
        done = subprocess.run([sys.executable, Path(__file__).with_name(script)], check=False)
        all_met &= done.returncode == 0
    return int(not all_met)


if __name__ == "__main__":
    sys.exit(main())
