"""How closely synthetic people follow the real days behind a store's releases.

    python benchmarks/synthetic.py [--devices 1000000] [--people 10000] [--data ../shared/data]

Each plan goes the whole way: fleet, log, job, store, `hushbeat synthesize`. Exits with 1 on a
missed target.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

import hushbeat
from hushbeat_core.times import DAY, parse_time
from hushbeat_device_sim.importers import Readings, read_readings
from hushbeat_device_sim.people import populate

MOST_RMSE_BPM = 1.2
MOST_DISTANCE = 0.06
START = parse_time("2026-03-01")
STATISTICS = (["mean_bpm", "histogram"], ["histogram"])
PLAN = """
version = 1
name = "synthetic"
cohorts = ["all"]
expected_devices = {devices}
time = {{ window = "15m" }}
heart_rate = {{ range_bpm = [40, 200], statistics = {statistics} }}
device = {{ epsilon_per_period = 4.0 }}
release = {{ epsilon_per_period = 1.0, delta = 1e-8 }}
"""


def synthesize(
    folder: Path, statistics: list[str], readings: Readings, devices: int, people: int
) -> tuple[np.ndarray, np.ndarray]:
    """The hour and the bpm of each synthetic reading."""
    plan, log, store, out = (folder / name for name in ("plan.toml", "log", "store.db", "out.csv"))
    plan.write_text(PLAN.format(devices=devices, statistics=statistics))
    hushbeat.init(plan, store)
    span = {"since": START, "until": START + DAY}
    hushbeat.simulate(plan, log=log, devices=devices, readings=readings, seed=1, **span)
    hushbeat.run(plan, log=log, store=store)
    command = ["synthesize", store, "--people", str(people), "--out", out]
    subprocess.run([sys.executable, "-m", "hushbeat", *command], check=True)
    only = pyarrow.csv.ConvertOptions(include_columns=["time", "bpm"])
    table = pyarrow.csv.read_csv(out, convert_options=only)
    return (table["time"].cast(pa.int64()).to_numpy() - START) // 3600, table["bpm"].to_numpy()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--devices", type=int, default=1_000_000)
    parser.add_argument("--people", type=int, default=10_000)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    options = parser.parse_args()
    readings = read_readings(sorted((options.data / "population").glob("*.csv.gz")))
    crowd = populate(["all"], options.devices, start=START, seed=1, readings=readings)
    minutes = crowd.minutes(START // 60, DAY // 60)
    true_hourly = np.nanmean(minutes.reshape(len(minutes), 24, 60), axis=(0, 2), dtype=np.float64)
    true_bpm = np.sort(minutes[~np.isnan(minutes)])

    missed = False
    print("| statistics | RMSE of hourly means (bpm) | Kolmogorov distance |\n|---|---|---|")
    for statistics in STATISTICS:
        with tempfile.TemporaryDirectory() as folder:
            hour, bpm = synthesize(
                Path(folder), statistics, readings, options.devices, options.people
            )
        rmse = np.sqrt(np.mean((np.bincount(hour, bpm) / np.bincount(hour) - true_hourly) ** 2))
        steps = np.union1d(true_bpm, bpm)
        true_cdf, cdf = (
            np.searchsorted(x, steps, "right") / len(x) for x in (true_bpm, np.sort(bpm))
        )
        distance = np.abs(true_cdf - cdf).max()
        print(f"| {', '.join(statistics)} | {rmse:.2f} | {distance:.3f} |", flush=True)
        missed |= rmse > MOST_RMSE_BPM or distance > MOST_DISTANCE
    sys.exit(int(missed))


if __name__ == "__main__":
    main()
