"""Compare salient points with window sampling and with the published scheme, on real days.

python benchmarks/salient_points.py [--data ../shared/data]    # exit status 1 on a miss

Every scheme estimates the mean of each 15-minute window over the devices worn in it, from the
same fleet at the same local ε. Hushbeat's two also carry release noise of the lock's scale, drawn
here from numpy. The published scheme sends its times in the clear, and so exists only here.
"""

import argparse
import sys
from pathlib import Path

import numpy as np

from hushbeat_device_sim.importers import read_readings
from hushbeat_privacy.derive import derive
from hushbeat_privacy.estimates import Totals
from hushbeat_privacy.observations import Observations, SignalMinutes
from hushbeat_privacy.plan import Plan
from hushbeat_privacy.questions import curves
from hushbeat_privacy.release.tuning import range_variances
from hushbeat_privacy.signals import HEART_RATE

ROOT = Path(__file__).resolve().parent.parent
WINDOWS = 96
LOW, HIGH = 40, 200
TARGET_RMSE_BPM = 1.5
random = np.random.default_rng()


def person_days(data):
    """Person-days by minutes."""
    readings = read_readings(sorted((data / "population").glob("*.csv.gz")))
    day, minute = np.divmod((readings.time // 60).astype(int), 1440)
    keys, row = np.unique(readings.person.astype(int) * 2**20 + day, return_inverse=True)
    minutes = np.full((len(keys), 1440), np.nan, np.float32)
    minutes[row, minute] = readings.bpm
    return minutes


def lock_for(devices, epsilon, *questions):
    document = {
        "version": 1,
        "name": "benchmark",
        "cohorts": ["all"],
        "expected_devices": devices,
        "time": {"window": "15m"},
        "heart_rate": {"range_bpm": [LOW, HIGH]},
        "device": {"epsilon_per_period": epsilon},
        "release": {"epsilon_per_period": 1.0, "delta": 1e-8},
        "question": questions,
    }
    return derive(Plan.model_validate(document))


def fleet_mean(values, owners):
    """Of each window, over the devices with a value in it."""
    return np.ma.average(np.ma.masked_invalid(values), axis=0, weights=owners).filled(np.nan)


def window_sampling(means, owners, epsilon, runs):
    """Each scheme returns its curve without noise, and its noisy curve in each run."""
    lock, windows = lock_for(int(owners.sum()), epsilon), np.arange(WINDOWS)
    question, day = lock.questions[0], np.repeat(np.arange(len(owners)), owners)
    noise = range_variances(lock.strategy, np.square(lock.noise_scales[0]), windows, windows + 1)

    def run():
        window = random.integers(WINDOWS, size=len(day))
        sums = question.aggregator.features.tally(
            question.client.perturb(means[day, window, None]), window, WINDOWS
        )
        noisy = random.normal(sums, np.sqrt(noise)[:, None])
        read = question.collector.estimate(Totals(noisy, noise, 1 / WINDOWS))
        mean = next(read[statistic] for statistic in read if statistic.measure == "mean")
        return mean.only_where(mean.clarity >= 1).value

    return fleet_mean(means, owners), [run() for _ in range(runs)]


def salient_points(minutes, owners, epsilon, runs, points):
    table = {"name": "q", "kind": "salient-points", "points": points, "weight": 1000}
    lock = lock_for(int(owners.sum()), epsilon, table)
    question, (scale,), rate = lock.questions[1], lock.noise_scales[1], lock.plan.sampling_rate(1)
    signals = {HEART_RATE.name: SignalMinutes.steady(0, 60 * minutes.shape[1], minutes)}
    observations = question.client.observe(Observations(len(minutes), signals, {}))
    curve = [one for one in question.collector.statistics if one.name == "q.curve_bpm"]

    def run():
        symbols = question.client.perturb(
            observations.repeat(random.binomial(owners, rate), axis=0)
        )
        sums = question.aggregator.features.tally(symbols, np.zeros(len(symbols), int), 1)
        read = question.collector.estimate(
            Totals(random.normal(sums, scale), np.array([scale**2]), rate)
        )
        return [read[step].value[0] if read[step].clarity[0] >= 1 else np.nan for step in curve]

    truth = question.reference.truth(observations, owners.astype(float))
    return np.array([truth[step] for step in curve]), [run() for _ in range(runs)]


def published(means, owners, epsilon, runs, points):
    """Kim, Jang and Yoo's collection, given the same points as Hushbeat's.

    A device splits ε evenly over its points and adds Laplace noise to each value. The collector
    joins each device's points with straight lines, and averages the lines.
    """
    times = [np.unique(own) for own in curves.simplify(means, points)]

    def collected(noisy):
        lines = []
        for own, bpm, devices in zip(times, means, owners, strict=True):
            # A sum of n Laplace variables is the difference of two gamma variables of shape n.
            gains, losses = random.gamma(devices, (HIGH - LOW) * len(own) / epsilon, (2, len(own)))
            values = bpm[own] + noisy * (gains - losses) / devices
            lines.append(np.interp(np.arange(WINDOWS), own, values, np.nan, np.nan))
        return fleet_mean(lines, owners)

    return collected(False), [collected(True) for _ in range(runs)]


def turning_points_alone(means, owners, points):
    """Without noise: the mean height of the turning points that fall in each window."""
    steps = curves.simplify(means, points)
    heights = np.take_along_axis(means, steps, axis=1)
    days, places = np.nonzero(curves.turns(heights))
    kept = np.full(means.shape, np.nan)
    kept[days, steps[days, places]] = heights[days, places]
    return fleet_mean(kept, owners)


def rms(errors):
    return float(np.sqrt(np.nanmean(np.square(errors))))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data")
    parser.add_argument("--devices", type=int, default=1_000_000)
    parser.add_argument("--points", type=int, default=10)
    parser.add_argument("--runs", type=int, default=10)
    options = parser.parse_args()
    minutes = person_days(options.data)
    means = curves.step_means(minutes, WINDOWS).clip(LOW, HIGH)
    owners = np.bincount(np.arange(options.devices) % len(minutes))
    truth, epsilons = fleet_mean(means, owners), (1.0, 2.0, 4.0, 8.0)
    runs, points = options.runs, options.points
    schemes = {
        "window sampling": lambda epsilon: window_sampling(means, owners, epsilon, runs),
        "salient points": lambda epsilon: salient_points(minutes, owners, epsilon, runs, points),
        "published scheme": lambda epsilon: published(means, owners, epsilon, runs, points),
    }
    print(f"{len(minutes)} person-days, {options.devices:,} devices, {points} points. In bpm:\n")
    print("| scheme | mean bias | RMS bias |", *(f"RMSE, ε = {e:g} |" for e in epsilons))
    print("|---" * (3 + len(epsilons)) + "|")
    errors, suppressed = {}, 0
    for name, scheme in schemes.items():
        for epsilon in epsilons:
            noiseless, noisy = scheme(epsilon)
            errors[name, epsilon] = rms(noisy - truth)
            suppressed += np.isnan(noisy).sum()
        bias = noiseless - truth
        cells = (f"{errors[name, epsilon]:.2f} |" for epsilon in epsilons)
        print(f"| {name} | {bias.mean():+.2f} | {rms(bias):.2f} |", *cells, flush=True)
    bias = turning_points_alone(means, owners, points) - truth
    print(f"| turning points alone | {np.nanmean(bias):+.2f} | {rms(bias):.2f} |", "| " * 4)
    print(f"\nSuppressed values, left out of the RMSE: {suppressed}")
    return 0 if errors["salient points", 4.0] <= TARGET_RMSE_BPM else 1


if __name__ == "__main__":
    sys.exit(main())
