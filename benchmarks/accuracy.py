"""Accuracy of the real path (fleet, folder log, Beam, store, export) on real heart rates.

    python benchmarks/accuracy.py [--data ../shared/data] [--days 30] [--plot FILE | --mechanisms]

Prints a Markdown table, and exits 1 if a target is missed.
"""

import argparse
import csv
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import hushbeat
from hushbeat.plans import lock_of
from hushbeat_core.times import DAY, parse_time
from hushbeat_device_sim.importers import read_readings
from hushbeat_privacy.forecast import forecast, noise_of
from hushbeat_privacy.local.optimal import plain_table

START, WINDOW = parse_time("2026-03-01"), 900
EVERYTHING = '["mean_bpm", "share_worn", "zones", "histogram", "quantiles"]'
VIEWS = ("window", "trailing:1h", "to-date", "trailing:2d")
PLAN = """
version = 1
name = "accuracy"
cohorts = ["all"]
expected_devices = {devices}
[time]
window = "{window}"
[heart_rate]
range_bpm = [40, 200]
zone_edges_bpm = [60, 100, 140]
statistics = {statistics}
[device]
epsilon_per_period = {epsilon}
mechanism = "{local}"
[release]
epsilon_per_period = 1.0
delta = 1e-8
mechanism = "{release}"
"""
DEFAULTS = {
    "devices": 1_000_000,
    "window": "15m",
    "statistics": '["mean_bpm"]',
    "epsilon": 4.0,
    "local": "optimal",
    "release": "tree",
}


def write_plan(folder, **changes):
    path = Path(tempfile.mkdtemp(dir=folder), "plan.toml")
    path.write_text(PLAN.format(**DEFAULTS | changes))
    return path


@dataclass
class Trial:
    store: Path
    truth: dict  # for each statistic, its value in each window
    forecast: float

    @classmethod
    def run(cls, folder, readings, days, **changes):
        plan = write_plan(folder, **changes)
        store, log, truth = (plan.with_name(name) for name in ("store.db", "log", "truth.csv"))
        devices = hushbeat.init(plan, store).plan.expected_devices
        span = {"since": START, "until": START + days * DAY}
        hushbeat.simulate(plan, log=log, devices=devices, readings=readings, truth=truth, **span)
        hushbeat.run(plan, log=log, store=store)
        values = {}
        with truth.open() as file:
            for row in csv.DictReader(file):
                if row["cohort"]:
                    values.setdefault(row["statistic"], []).append(float(row["value"] or "nan"))
        forecast = hushbeat.assess_plan(plan)["mean_bpm_rmse"]
        return cls(store, {name: np.array(series) for name, series in values.items()}, forecast)

    def compare(self, view):
        """For each statistic, its truths, values and bounds in a view."""
        rows = hushbeat.read_releases(self.store, view, cohort="all")
        names = np.array(rows["statistic"].to_pylist())
        first, last = (
            (rows[column].cast("int64").to_numpy() - START) // WINDOW
            for column in ("window_start", "window_end")
        )
        numbers = [rows[column].to_numpy() for column in ("value", "low", "high")]
        for name in dict.fromkeys(names):
            if name == "reports" or (name.startswith("p") and view != "window"):
                continue  # the truth of a longer view's quantile does not follow from the windows'
            at = names == name
            weights = np.ones(len(self.truth[name]))
            if name != "share_worn":
                weights = self.truth.get("share_worn", weights)
            top, bottom = (np.r_[0, np.cumsum(x)] for x in (weights * self.truth[name], weights))
            truth = (top[last[at]] - top[first[at]]) / (bottom[last[at]] - bottom[first[at]])
            yield name, truth, *(column[at] for column in numbers)

    def rmse(self):
        _, truth, value, _, _ = next(row for row in self.compare("window") if row[0] == "mean_bpm")
        assert not np.isnan(value).any(), "a suppressed window would flatter the figure"
        return float(np.sqrt(np.mean((value - truth) ** 2)))

    def coverage(self, view):
        groups = {"mean": [], "shares": [], "shares near 0 or 1": [], "quantiles": []}
        for name, truth, _, low, high in self.compare(view):
            covered = (low - 1e-4 <= truth) & (truth <= high + 1e-4)  # both are rounded
            if name.endswith("bpm"):
                groups["mean" if name == "mean_bpm" else "quantiles"] += covered.tolist()
            else:
                extreme = np.minimum(truth, 1 - truth) < 0.01
                groups["shares"] += covered[~extreme].tolist()
                groups["shares near 0 or 1"] += covered[extreme].tolist()
        return {group: np.mean(hits) for group, hits in groups.items() if hits}


def worst_variance(epsilon):
    """Over all of [-1, 1]: rounding between two inputs mixes their second moments."""
    table, outputs = plain_table(epsilon)
    values = np.linspace(-1, 1, 4001)
    return (np.interp(values, np.linspace(-1, 1, len(table)), table @ outputs**2) - values**2).max()


def measure(folder, readings, days):
    """Rows of what was measured, its figure, and the least and most that it may be."""

    def trial(days, **changes):
        print(f"running {days} days of {changes}", file=sys.stderr)
        return Trial.run(folder, readings, days, **changes)

    baseline = {"local": "laplace", "release": "binary-tree"}
    large, small = trial(days // 3), trial(days, devices=100_000)
    rich = trial(days // 3, statistics=EVERYTHING)
    for label, ours, most, theirs in (
        ("1M devices", large, 0.55, trial(days // 6, **baseline)),
        ("100k devices", small, 2.2, trial(days // 6, devices=100_000, **baseline)),
        ("1M devices, with zones and a 16-bin histogram", rich, 1.0, None),
    ):
        yield f"RMSE of the window mean, {label} (bpm)", ours.rmse(), 0, most
        if theirs:
            yield (
                "… with `laplace` and `binary-tree`, as a multiple",
                theirs.rmse() / ours.rmse(),
                1,
                None,
            )
        yield "… the planner's figure over the measured one", ours.forecast / ours.rmse(), 0.8, 1.2
    for epsilon, most in ((1, 4.00), (2, 0.87), (4, 0.129)):
        yield f"worst variance of the plain table, ε = {epsilon}", worst_variance(epsilon), 0, most
    sqrt = hushbeat.assess_plan(write_plan(folder, window="1m", release="sqrt"))
    yield (
        "worst running-total variance of `sqrt`, 1,440 windows",
        sqrt["running_total_variance"],
        0,
        11.5,
    )
    # Long views overlap, so they need many more days than the window's error does.
    many = trial(12 * days, devices=100_000, statistics=EVERYTHING)
    yield (
        "coverage of the mean alone, 100k devices, window",
        small.coverage("window")["mean"],
        0.92,
        0.98,
    )
    for view in VIEWS:
        for group, share in many.coverage(view).items():
            most = 0.98 if group in ("mean", "shares") else None
            yield f"coverage of {group}, {view}", share, 0.92, most


def compare_mechanisms(folder):
    print("| | one window | an hour | the whole day |\n|---|---|---|---|")
    for mechanism in ("tree", "sqrt", "independent", "binary-tree"):
        lock = lock_of(write_plan(folder, release=mechanism, local="one-bit"))
        unit = lock.questions[0].aggregator.squared_sensitivity / (2 * lock.rho)
        variances = [scale**2 / unit for scale in lock.noise_scales[0]]
        figures = (f"{noise_of(lock.strategy, variances, 96, spans):.1f}" for spans in (1, 4, 96))
        print(f"| `{mechanism}` | {' | '.join(figures)} |")


def plot(folder, path):
    import matplotlib.pyplot as plt

    def rmse(**changes):
        return forecast(lock_of(write_plan(folder, **changes)))[0].rmse

    figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
    colours = ("#0072b2", "#d55e00", "#009e73", "#cc79a7")
    fleets, epsilons = np.geomspace(3e4, 3e7, 7).astype(int), (1, 2, 3, 4, 6, 8)
    for epsilon, colour in zip((1, 2, 4, 8), colours, strict=True):
        errors = [rmse(devices=devices, epsilon=epsilon) for devices in fleets]
        left.loglog(fleets, errors, "o-", color=colour, label=f"local ε = {epsilon}")
    mechanisms = ("optimal", "randomized-response", "laplace", "one-bit")
    for local, colour, marker in zip(mechanisms, colours, "os^D", strict=True):
        errors = [rmse(local=local, epsilon=epsilon) for epsilon in epsilons]
        right.semilogy(epsilons, errors, f"{marker}-", color=colour, label=local)
    left.set(xlabel="devices in the cohort", title="By fleet size", ylabel="RMSE (bpm)")
    right.set(xlabel="local ε per device per day", title="By mechanism, 1M devices")
    right.set_yticks([0.3, 0.5, 1, 2, 3], minor=False)
    for axes in (left, right):
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter("")
        axes.grid(alpha=0.3)
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False)
    figure.suptitle("Expected error of a 15-minute mean, with release ε = 1 per device per day")
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--days", type=int, default=30)
    parser.add_argument("--plot", type=Path, help="draw the planner's errors instead")
    parser.add_argument("--mechanisms", action="store_true", help="compare release noise instead")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.mechanisms:
            return compare_mechanisms(folder)
        if arguments.plot:
            return plot(folder, arguments.plot)
        readings = read_readings(sorted((arguments.data / "population").glob("*.csv.gz")))
        print("| | measured | target |\n|---|---|---|")
        missed = False
        for label, figure, least, most in measure(folder, readings, arguments.days):
            met = figure >= least and (most is None or figure <= most)
            missed |= not met
            target = (
                f"≥ {least}" if most is None else f"{least} to {most}" if least else f"≤ {most}"
            )
            print(
                f"| {label} | {figure:#.4g} | {target}{'' if met else ' **missed**'} |", flush=True
            )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
