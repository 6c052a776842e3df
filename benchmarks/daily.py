"""Daily signals through the real path (fleet, folder log, Beam, store, export), on real people.

    python benchmarks/daily.py [--data ../shared/data] [--days 180] [--runs 20] [--only PART]

Prints a Markdown table, and exits 1 if a target is missed.
"""

import argparse
import csv
import json
import math
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import hushbeat
from hushbeat_core.times import DAY, format_time, parse_time

PLAN = (Path(__file__).resolve().parents[1] / "examples/plans/fever-watch.toml").read_text("utf-8")
START = parse_time("2026-01-05")
# `cells` comes first: a child's peak memory counts that of its parent, which is then still small.
PARTS = ("cells", "fleet", "planner", "flags", "zones")
MEANS = {"resting.mean": "resting_bpm", "steps.mean": "steps"}
QUIET_DAYS = 10
FEVER = f"""
version = 1
[[events]]
name = "fever"
since = "{QUIET_DAYS}d"
until = "{QUIET_DAYS + 2}d"
share = 0.03
bpm = 8
"""
SIX_ZONES = """
version = 1
[time_zones]
"America/Los_Angeles" = 1
"America/New_York" = 1
"Europe/Berlin" = 1
"Asia/Kolkata" = 1
"Asia/Tokyo" = 1
"Pacific/Auckland" = 1
"""
CURVE = """
version = 2
name = "curve"
cohorts = ["all"]
expected_devices = 1_000_000
[time]
window = "15m"
clock = "{clock}"
[heart_rate]
range_bpm = [40, 200]
statistics = ["mean_bpm"]
[device]
epsilon_per_period = 4.0
[release]
epsilon_per_period = 1.0
delta = 1e-8
"""


def write_plan(folder, text):
    path = Path(tempfile.mkdtemp(dir=folder), "plan.toml")
    path.write_text(text, "utf-8")
    return path


def changed(text, *replacements):
    for pattern, replacement in replacements:
        text, count = re.subn(pattern, replacement, text, flags=re.MULTILINE)
        assert count, f"the example plan no longer has {pattern}"
    return text


def for_devices(count):
    return r"^expected_devices.*", f"expected_devices = {count}"


@dataclass
class Trial:
    plan: Path
    store: Path
    truth: dict  # by group and statistic, the value in each window

    @classmethod
    def run(cls, folder, text, readings, days, scenario=None):
        plan = write_plan(folder, text)
        store, log, truth, story = map(plan.with_name, ("db", "log", "truth.csv", "story.toml"))
        if scenario:
            story.write_text(scenario)
        devices = hushbeat.init(plan, store).plan.expected_devices
        print(f"running {days} days of {devices:,} devices", file=sys.stderr)
        people = {"devices": devices, "readings": readings, "scenario": scenario and story}
        hushbeat.simulate(
            plan, log=log, truth=truth, since=START, until=START + days * DAY, **people
        )
        hushbeat.run(plan, log=log, store=store)
        shutil.rmtree(log)
        values = defaultdict(list)
        with truth.open() as file:
            for row in csv.DictReader(file):
                values[row["cohort"], row["statistic"]].append(float(row["value"] or "nan"))
        return cls(plan, store, dict(values))

    def compare(self, groups, *statistics):
        """The truths, values and bounds of these groups in all windows. NaN where suppressed."""
        columns = []
        for group in groups:
            for name in statistics:
                rows = hushbeat.read_releases(self.store, cohort=group, statistic=name)
                numbers = (rows[key].to_numpy() for key in ("value", "low", "high"))
                columns.append(np.stack([self.truth[group, name], *numbers]))
        return np.hstack(columns)

    def rmse(self, groups, statistic):
        """Over the rows that are shown, and the share that they are of all."""
        truth, value, _, _ = self.compare(groups, statistic)
        errors = (value - truth)[~np.isnan(value)]
        return math.sqrt(np.mean(errors**2)) if len(errors) else math.nan, len(errors) / len(value)


def measure_fleet(folder, arguments):
    """Each part gives rows of what was measured, its figure, and the least and most it may be."""
    trial = Trial.run(folder, PLAN, daily_readings(arguments), arguments.days)
    for statistic, unit, most in (("resting.mean", "bpm", 0.12), ("steps.mean", "steps", 60)):
        rmse, shown = trial.rmse([""], statistic)
        assert shown == 1, "a suppressed day would flatter the figure"
        yield f"RMSE of `{statistic}`, whole fleet of 200k ({unit})", rmse, 0, most
    for statistic in (*MEANS, "elevated.share_yes"):
        shown = trial.rmse(["islands/*"], statistic)[1]
        yield f"share of days on which `islands/*` shows `{statistic}`", shown, 1, None
    cells = hushbeat.load_lock(trial.plan).plan.cells
    for level, groups in (("cells", cells.names), ("roll-ups", cells.roll_ups), ("fleet", [""])):
        truth, value, low, high = trial.compare(groups, *MEANS)
        covered = ((low <= truth) & (truth <= high))[~np.isnan(value)]
        yield f"coverage of means, {level} ({len(covered):,} shown)", covered.mean(), 0.92, 0.98


def measure_planner(folder, arguments):
    readings = daily_readings(arguments)
    asking = 'statistics = ["mean", "sd", "share_with_value"]'
    text = changed(PLAN, (r"^statistics.*\n", ""), (r"^(range.*)", rf"\1\n{asking}"))
    pilot, informed = Trial.run(folder, text, readings, 7), PLAN
    for statistic, signal in MEANS.items():
        informed += f"[signals.{signal}]\n"
        for key, name in (("share_with_value",) * 2, ("mean", "mean"), ("spread", "sd")):
            figure = np.mean(pilot.truth["", statistic.replace("mean", name)])
            informed += f"{key} = {figure:.3g}\n"
    trial = Trial.run(folder, informed, readings, arguments.days)
    for size in hushbeat.assess_plan(trial.plan)["groups"]:
        for error in size["errors"]:
            if error["statistic"] in MEANS:
                rmse, shown = trial.rmse(size["cohorts"], error["statistic"])
                label = (
                    f"the planner's error over the measured one, `{error['statistic']}`, "
                    f"{size['level']} of {size['devices']:,.0f} ({shown:.0%} shown)"
                )
                yield label, error["rmse"] / rmse, 0.8, 1.2


def measure_flags(folder, arguments):
    numbers = r'^\[\[question\]\]\n.*\nkind = "number"\n(.+\n)+'
    text, readings = changed(PLAN, (numbers, ""), for_devices(50_000)), daily_readings(arguments)
    onset, caught, false_days, quiet_days = START + QUIET_DAYS * DAY, 0, 0, 0
    for _ in range(arguments.runs):
        trial = Trial.run(folder, text, readings, QUIET_DAYS + 2, FEVER)
        report, early, found = hushbeat.read_flags(trial.store), set(), False
        for flag in report["flags"]:
            start, end = parse_time(flag["start"]), parse_time(flag["end"])
            early.update(range(start, min(end, onset), DAY))
            rose = flag["statistic"] == "elevated.share_yes" and flag["change"] > 0
            found |= rose and flag["cohort"] == "" and end > onset
        caught, false_days = caught + found, false_days + len(early)
        quiet_days += QUIET_DAYS - 1  # the first day has none to be compared with
    label = f"share of {arguments.runs} runs that flag 3% of 50k at +8 bpm within two days"
    yield label, caught / arguments.runs, 0.9, None
    label = f"share of {quiet_days} quiet days with any flag, in any group"
    yield label, false_days / quiet_days, 0, report["false_alarm_chance"]


def measure_zones(folder, arguments):
    readings = hushbeat.read_readings(sorted((arguments.data / "population").glob("*.csv.gz")))
    days, errors = max(arguments.days // 30, 1), []
    for label, clock, scenario in (
        ("one zone", "utc", None),
        ("six zones on the local clock", "local", SIX_ZONES),
    ):
        trial = Trial.run(folder, CURVE.format(clock=clock), readings, days, scenario)
        rmse, shown = trial.rmse([""], "mean_bpm")
        assert shown == 1, "a suppressed window would flatter the figure"
        errors.append(rmse)
        curve = np.reshape(trial.truth["", "mean_bpm"], (days, -1)).mean(axis=0)
        span = f"{curve.min():.0f} to {curve.max():.0f} bpm"
        yield f"RMSE of the daily curve, 1M devices, {label}; it spans {span}", rmse, None, None
    yield "… six zones over one", errors[1] / errors[0], 0, 1.2


def measure_cells(folder, arguments):
    seconds = []
    for regions in (25, 100):
        region, age = (json.dumps([f"v{i}" for i in range(count)]) for count in (regions, 100))
        cohorts = (r"^region =.*\nage =.*", f"region = {region}\nage = {age}")
        plan = write_plan(folder, changed(PLAN, cohorts, for_devices(1_000_000)))
        store, log = ("--store", plan.with_name("db")), ("--log", plan.with_name("log"))
        span = ("--since", format_time(START), "--until", format_time(START + DAY))
        files = [part for path in daily_files(arguments) for part in ("--readings", path)]
        cost_of("init", plan, *store)
        cost_of("simulate", plan, *log, *span, *files, "--devices", 1_000_000)
        wall, cpu, megabytes = cost_of("run", plan, *log, *store)
        seconds.append(cpu)
        label = f"`run` on a day of {100 * regions:,} cells and 1M devices"
        yield f"{label} (seconds)", wall, 0, 60
        yield "… its peak memory (MB)", megabytes, 0, 1000
        wall, _, _ = cost_of("export", store[1], "--out", plan.with_name("releases.csv"))
        yield "… `export` of it (seconds)", wall, None, None
    yield "four times the cells: CPU time of `run`, as a multiple", seconds[1] / seconds[0], 0, 4


def cost_of(*words):
    """The wall seconds, CPU seconds and peak megabytes of a whole command."""
    with tempfile.TemporaryFile("w+") as output:
        command, start = [sys.executable, "-m", "hushbeat", *map(str, words)], time.perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=output)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        if process.returncode:
            output.seek(0)
            sys.exit(f"{words[0]} failed:\n{output.read()[-2000:]}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak


def daily_files(arguments):
    return sorted((arguments.data / "daily").glob("*.csv"))


def daily_readings(arguments):
    return hushbeat.read_readings(daily_files(arguments))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--days", type=int, default=180, help="a 30th of them for the zones")
    parser.add_argument("--runs", type=int, default=20, help="of the fever that is to be flagged")
    parser.add_argument("--only", choices=PARTS, action="append", help="may be repeated")
    arguments = parser.parse_args()
    if not daily_files(arguments):
        parser.error(f"{arguments.data / 'daily'} holds no CSV file. Give another --data")
    measures = (measure_cells, measure_fleet, measure_planner, measure_flags, measure_zones)
    print("| | measured | target |\n|---|---|---|")
    missed = False
    with tempfile.TemporaryDirectory() as folder:
        for part, measure in zip(PARTS, measures, strict=True):
            if part not in (arguments.only or PARTS):
                continue
            for label, figure, least, most in measure(folder, arguments):
                met = least is None or least <= figure <= (most or math.inf)
                missed |= not met
                target = _target(least, most) + ("" if met else " **missed**")
                print(f"| {label} | {figure:.4g} | {target} |", flush=True)
    return int(missed)


def _target(least, most):
    if least is None:
        return ""
    return f"≥ {least}" if most is None else f"{least} to {most}" if least else f"≤ {most}"


if __name__ == "__main__":
    sys.exit(main())
