"""The designs of `hushbeat plan --duration`, measured on real people: their errors and their power.

    python benchmarks/study.py [--data ../shared/data] [--trials 500] [--runs 10]

Prints a Markdown table, and exits 1 if a target is missed.
"""

import argparse
import csv
import logging
import re
import shutil
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import hushbeat
from hushbeat_core.times import DAY
from hushbeat_privacy import schedule
from hushbeat_privacy.release.noise import add_noise
from hushbeat_releases.store import Level, Store

ROOT = Path(__file__).resolve().parents[1]
DRAFT = (ROOT / "examples/plans/study.toml").read_text("utf-8")
DAYS, STEP, RANGE, STATISTIC = 180, 30, (50, 100), "resting.mean"
BUDGETS = {"lifetime_epsilon": 8, "lifetime_release_epsilon": 1}
ARMS = ("participants", "controls")


def real_days(files):
    """A row for each recorded person and starting day: 180 days of theirs, over and over."""
    by_person = defaultdict(dict)
    for path in files:
        with path.open(encoding="utf-8") as file:
            for row in csv.DictReader(file):
                day = np.datetime64(row["date"]).astype(int)
                by_person[path, row["person"]][day] = float(row["resting_bpm"] or "nan")
    rows = []
    for values in by_person.values():
        own = np.array([values.get(day, np.nan) for day in range(min(values), max(values) + 1)])
        starts = np.linspace(0, len(own), 40, endpoint=False).astype(int)
        rows.append(own[(starts[:, None] + np.arange(DAYS)) % len(own)])
    return np.vstack(rows)


def window_means(days, length):
    """People by windows, with NaN for a window that has no reading."""
    blocks = days.reshape(len(days), -1, length)
    counts = np.count_nonzero(~np.isnan(blocks), axis=2)
    return np.nansum(blocks, axis=2) / np.where(counts, counts, np.nan)


def write_draft(folder, pool):
    """The example's draft, given the true mean, spread and share with a value."""
    means, text = np.clip(window_means(pool, STEP), *RANGE), DRAFT
    for key, value in (
        ("mean", np.nanmean(means)),
        ("spread", np.nanstd(means)),
        ("share_with_value", np.mean(~np.isnan(means))),
    ):
        text = re.sub(rf"(?m)^{key} = .*", f"{key} = {value:.2f}", text)
    path = Path(folder, "draft.toml")
    path.write_text(text, "utf-8")
    return path


@dataclass
class Study:
    """Trials with the lock's own schedule, tables and noise. Sums go straight into a store."""

    plan: Path
    lock: hushbeat.Lock
    pool: np.ndarray
    enrolment_days: int

    @classmethod
    def of(cls, folder, design, pool, enrolment_days):
        plan = Path(tempfile.mkdtemp(dir=folder), "plan.toml")
        plan.write_text(design["plan"], "utf-8")
        return cls(plan, hushbeat.init(plan, plan.with_name("empty.db")), pool, enrolment_days)

    def trial(self, random, difference):
        """A store, and each arm's true mean in each step."""
        plan, question = self.lock.plan, self.lock.questions[0]
        people, time = plan.expected_devices, plan.time
        arms = np.arange(people) % 2
        days = self.pool[random.integers(len(self.pool), size=people)]
        days = days + difference * (0.5 - arms)[:, None]
        joined = random.uniform(0, self.enrolment_days, people)
        days[np.arange(DAYS) + 1 <= joined[:, None]] = np.nan
        values = np.clip(window_means(days, time.window // DAY), *RANGE)
        path = shutil.copy(self.plan.with_name("empty.db"), self.plan.with_name("trial.db"))
        with Store(path, writable=True) as store:
            store.begin(time.origin)
            for first in range(0, values.shape[1], time.windows):
                phases = schedule.draw_phases(time.windows, people)
                slots = schedule.windows_of(phases, time.windows, plan.device.reports_per_period)
                leaves = []
                for window in range(time.windows):
                    enrolled = joined * DAY < (first + window + 1) * time.window
                    sending = (slots == window).any(axis=1) & enrolled
                    symbols = question.client.perturb(values[sending, first + window, None])
                    leaves.append(question.encoding.tally(symbols, arms[sending], 2).ravel())
                self._release(store, time.origin + first * time.window, np.array(leaves))
        steps = np.clip(window_means(days, STEP), *RANGE)
        return path, np.array([np.nanmean(steps[arms == arm], axis=0) for arm in (0, 1)])

    def _release(self, store, start, leaves):
        levels, time = [], self.lock.plan.time
        for level, due, sums in self.lock.strategy.nodes(leaves, 0):
            for _ in range(self.lock.plan.noise_draws):
                sums = add_noise(sums, self.lock.noise_scales[0][level])
            levels.append(Level(level, start + due * time.window, sums))
        store.write((0, 0), start, start + time.period, levels)

    def through_the_job(self, files, run):
        """The same from the simulator, a log and Beam."""
        folder = Path(tempfile.mkdtemp(dir=self.plan.parent))
        store, log, truth = folder / "store.db", folder / "log", folder / "truth.csv"
        origin, people = self.lock.plan.time.origin, self.lock.plan.expected_devices
        hushbeat.init(self.plan, store)
        span = {"since": origin, "until": origin + DAYS * DAY}
        hushbeat.simulate(
            self.plan, log=log, devices=people, readings=files, truth=truth, seed=run, **span
        )
        hushbeat.run(self.plan, log=log, store=store)
        with truth.open(encoding="utf-8") as file:
            rows = [row for row in csv.DictReader(file) if row["statistic"] == STATISTIC]
        return store, [[float(r["value"]) for r in rows if r["cohort"] == arm] for arm in ARMS]


def released(store):
    """Arms by windows. NaN where suppressed, so that no such row goes unnoticed."""
    rows = hushbeat.read_releases(store, statistic=STATISTIC).to_pylist()
    return np.array([[row["value"] for row in rows if row["cohort"] == a] for a in ARMS], float)


def rmse(errors):
    return float(np.sqrt(np.mean(np.square(errors))))


def measure(folder, files, arguments):
    """Rows of what is measured, the planner's figure, the measured one, and its bounds."""
    pool, random = real_days(files), np.random.default_rng(1)
    draft = write_draft(folder, pool)
    for enrolment in (0, 60):
        found = hushbeat.design_study(draft, f"{DAYS}d", enrolment=f"{enrolment}d", **BUDGETS)
        for model in ("local", "secure"):
            design = next(one for one in found["designs"] if one["trust_model"] == model)
            assert design["window"] == f"{STEP}d", "errors are read from single windows"
            study, size = Study.of(folder, design, pool, enrolment), design["detectable_difference"]
            name = f"{model}, {design['period']} periods"
            name += f", enrolling for {enrolment} days" * bool(enrolment)
            print(f"running {name}", file=sys.stderr)
            errors, detected = [], 0
            for _ in range(arguments.trials):
                store, truth = study.trial(random, size)
                detected += (hushbeat.compare(store, *ARMS)["low"] or 0) > 0
                errors += [] if enrolment else [released(store) - truth]
            if not enrolment:
                bounds = (0, 1.2) if model == "local" else None
                yield f"{name}: RMSE in bpm", design["rmse"], rmse(errors), bounds
            if model == "local" and not enrolment and arguments.runs:
                readings = hushbeat.read_readings(files)
                runs = (study.through_the_job(readings, run) for run in range(arguments.runs))
                errors = [released(store) - truth for store, truth in runs]
                yield "the same through the simulator and the job", None, rmse(errors), None
            power = detected / arguments.trials
            yield f"{name}: power at {size:.2f} bpm", found["power"], power, (0.7, 0.9)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data")
    parser.add_argument("--trials", type=int, default=500, help="of each design")
    parser.add_argument("--runs", type=int, default=10, help="through the simulator and the job")
    arguments = parser.parse_args()
    if not (files := sorted((arguments.data / "daily").glob("*.csv"))):
        parser.error(f"{arguments.data / 'daily'} holds no CSV file. Give another --data")
    logging.disable(logging.WARNING)  # of stand-in keys and spent caps, in every trial
    print("| | planner | measured | target |\n|---|--:|--:|---|")
    missed = False
    with tempfile.TemporaryDirectory() as folder:
        for label, expected, figure, bounds in measure(folder, files, arguments):
            met = bounds is None or bounds[0] <= figure <= bounds[1]
            missed |= not met
            target = "{} to {}".format(*bounds) if bounds else ""
            planned = "" if expected is None else f"{expected:.2f}"
            target += "" if met else " **missed**"
            print(f"| {label} | {planned} | {figure:.2f} | {target} |", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
