"""Check each question's estimators: variance against a derivation, and coverage of the intervals.

python benchmarks/questions.py [--runs 4000] [--epsilon 4]    # exit status 1 on a miss

A run draws which devices report, then uses the real client, sums and collector. Release noise
has the lock's scale, but is a rounded Gaussian from numpy in place of the slower exact sampler.
The derivations take the lock's tables and the people, and nothing from the collector.
"""

import argparse
import sys
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np
from scipy.interpolate import BSpline
from scipy.linalg import hadamard

from hushbeat_device_sim.people import populate
from hushbeat_privacy.derive import derive
from hushbeat_privacy.estimates import Totals
from hushbeat_privacy.local.oracles import Direct
from hushbeat_privacy.local.sketch import Sketch
from hushbeat_privacy.observations import Observations, SignalMinutes
from hushbeat_privacy.plan import Plan

DAY_ONE = 1_772_323_200
PROFILES = 1000
WORKOUTS = ["none", "walking", "running", "cycling", "strength"]
CATEGORY = {"kind": "category", "attribute": "workout", "candidates": WORKOUTS}
LINE = {"attribute": "age", "attribute_range": [18, 90], "range_bpm": [50, 110]}
# Fleets are small, so that sampling, local noise and release noise each count.
CASES = {
    "yes-no": (2_000, {"kind": "yes-no", "above_bpm": 100, "for_at_least": "10m"}),
    "category, direct": (10_000, CATEGORY),
    "category, sketch": (10_000, {**CATEGORY, "method": "sketch"}),
    "category, rappor": (10_000, {**CATEGORY, "method": "rappor"}),
    "regression": (20_000, {"kind": "regression", **LINE}),
    "salient-points": (60_000, {"kind": "salient-points", "curve_step": "1h", "turn_step": "12h"}),
}


@dataclass(frozen=True)
class Error:
    """A statistic's error to first order, as a sum over reports plus weighted release noise."""

    mean: np.ndarray  # for each profile: what one report adds, times the expected reports
    square: np.ndarray  # the mean square of that
    noise_gain: float  # the features' squared weights, summed

    @classmethod
    def of_table(cls, chances, by_symbol, weights):
        return cls(chances @ by_symbol, chances @ by_symbol**2, weights @ weights)

    def variances(self, devices, rate, scale):
        """Sampling, local and release."""
        reports = devices * rate
        sampling = (1 - rate) * np.mean(self.mean**2)
        local = np.mean(self.square - self.mean**2)
        return np.array([sampling, local, scale**2 * self.noise_gain / reports]) / reports


def hats(values, knots):
    """The chance of rounding each value to each knot. A last column stands for NaN."""
    near = np.column_stack([np.interp(values, knots, unit) for unit in np.eye(len(knots))])
    return np.column_stack([np.nan_to_num(near), np.isnan(values)])


def derive_direct(table, inputs, names):
    chances = table.probabilities
    kept, other = chances[0, :2]
    for index, name in enumerate(names):
        errors = (np.eye(len(chances))[index] - other) / (kept - other) - np.mean(inputs == index)
        yield name, Error.of_table(chances[inputs], errors, errors)


def derive_yes_no(question, observations, wearers):
    return derive_direct(question.oracle.table, 1 - observations[:, 0].astype(int), ["share_yes"])


def derive_category(question, observations, wearers):
    oracle, inputs = question.oracle, observations[:, 0].astype(int)
    names = [f"share_{name}" for name in WORKOUTS]
    if isinstance(oracle, Direct):
        yield from derive_direct(oracle.table, inputs, names)
        return
    contrast = 2 * oracle.table.probabilities[0, 0] - 1
    if isinstance(oracle, Sketch):
        codes = hadamard(oracle.columns)[oracle.hashes[:, :, 0]]  # rows, inputs, columns
        mean_scores = contrast * np.einsum("rvc,rjc->vj", codes, codes) / codes[:, 0].size
        offset = 0
    else:
        codes = np.eye(oracle.bits)[oracle.hashes].sum(axis=2)  # rows, inputs, bits
        mean_scores = 2 * contrast * np.einsum("rvb,rjb->vj", codes, codes) / oracle.rows
        offset = contrast * oracle.bits_set
    for index, name in enumerate(names):
        weights = np.linalg.solve(mean_scores, np.eye(len(mean_scores))[index])
        constant = offset * weights.sum() - np.mean(inputs == index)
        by_bit = np.einsum("j,rjb->rb", weights, codes)[:, None]
        if isinstance(oracle, Sketch):  # one bit is sent
            means = contrast * codes * by_bit + constant
            flips, drawn = (1 - contrast**2) * by_bit**2, (0, 2)
        else:  # every bit is sent, and flips on its own
            means = (contrast * (2 * codes - 1) * by_bit).sum(axis=2) + constant
            flips, drawn = (1 - contrast**2) * (by_bit**2).sum(axis=2), 0
        gain = weights @ weights + (constant / oracle.count_scale) ** 2
        yield name, Error(means.mean(drawn)[inputs], (means**2 + flips).mean(drawn)[inputs], gain)


def derive_regression(question, observations, wearers):
    known = ~np.isnan(observations).any(axis=1)
    joints = np.pad(np.linspace(*LINE["attribute_range"], question.intervals + 1), 2, "edge")
    ages = BSpline.design_matrix(np.nan_to_num(observations[:, 0], nan=joints[0]), joints, 2)
    bpms = hats(observations[:, 1], question.grid.knots)[:, :-1]
    pairs = np.einsum("pi,pj->pij", ages.toarray(), bpms).reshape(len(known), -1)
    inputs = np.column_stack([pairs * known[:, None], ~known])
    values = [
        [1, (a + b) / 2, a * b, y, (a + b) / 2 * y]
        for a, b in pairwise(joints[1:-1])
        for y in question.grid.knots
    ]
    values = np.array([*values, [0] * 5])

    def line(n, x, xx, y, xy):
        return np.linalg.solve([[n, x], [x, xx]], [y, xy])

    totals, chances = inputs.mean(axis=0) @ values, question.table.probabilities
    gradient = np.array([line(*(totals + 1e-20j * unit)).imag * 1e20 for unit in np.eye(5)])
    by_symbol = np.linalg.solve(chances, values @ gradient)
    for name, errors in zip(("intercept", "slope"), by_symbol.T, strict=True):
        yield name, Error.of_table(inputs @ chances, errors, errors)


def step_means(question, wearers):
    minutes = wearers.signals["heart_rate"].means
    means = np.ma.masked_invalid(minutes).reshape(PROFILES, question.steps, -1).mean(axis=2)
    return means.filled(np.nan).clip(40, 200)


def derive_salient_points(question, observations, wearers):
    count, steps = question.points, question.steps
    points = [
        np.unique(row[: 2 * count].reshape(2, count), axis=1) for row in np.asarray(observations)
    ]
    heights = np.array([np.interp(np.arange(steps), *own) for own in points])
    heights[np.isnan(step_means(question, wearers))] = np.nan
    curve, encoding = question.curve, question.curve.encoding
    for step, bpm in enumerate(heights.T):
        combination = curve.grid.sum_of_values() - np.nanmean(bpm) * curve.grid.between(40, 200)
        weights = encoding.decoder_matrix @ combination * 2 * steps / np.mean(~np.isnan(bpm))
        chances = hats(bpm, curve.grid.knots) @ encoding.table.probabilities / (2 * steps)
        by_symbol = encoding.feature_matrix @ weights
        yield f"curve_bpm@{step}", Error.of_table(chances, by_symbol, weights)

    slots, knots = question.turning.slots, np.array(question.turning.grid.knots)
    inputs = np.zeros((PROFILES, 2, slots, len(knots)))
    for own, (times, bpm) in zip(inputs, points, strict=True):
        moved = np.flatnonzero(np.diff(bpm, prepend=np.nan) != 0)
        bends = np.diff(np.sign(np.diff(bpm[moved])))
        for point, bend in zip(moved[1:-1][bends != 0], bends[bends != 0], strict=True):
            chance = hats(bpm[[point]], knots)[0, :-1] / np.count_nonzero(bends)
            own[int(bend > 0), int(times[point]) * slots // steps] += chance
    flat, table = inputs.reshape(PROFILES, -1), question.turning.table.probabilities
    chances = np.column_stack([flat, 1 - flat.sum(axis=1)]) @ table / 2
    mix = inputs.mean(axis=0) / 2
    for side, slot in np.ndindex(2, slots):
        cell, whole = np.zeros((2, *mix.shape))
        cell[side, slot] = whole[side] = 1
        for name, top, bottom in (("share", cell, whole), ("bpm", cell * knots, cell)):
            errors = (top - bottom * np.sum(mix * top) / np.sum(mix * bottom)) / np.sum(
                mix * bottom
            )
            by_symbol = np.linalg.solve(table, np.append(errors, 0))
            weights = by_symbol / np.floor(np.sqrt(question.aggregator.squared_sensitivity))
            statistic = f"{('peak', 'trough')[side]}_{name}@{slot}"
            yield statistic, Error.of_table(chances, by_symbol, weights)


DERIVATIONS = {
    "yes-no": derive_yes_no,
    "category": derive_category,
    "regression": derive_regression,
    "salient-points": derive_salient_points,
}


def built_in_wearers():
    people = populate(["18-39", "40-64", "65+"], 100_000, start=DAY_ONE, seed=1)
    minutes = people.minutes(DAY_ONE // 60, 1440)
    chosen = np.random.default_rng(1).choice(people.profile_of_device, PROFILES)
    day = SignalMinutes.steady(DAY_ONE, DAY_ONE + 86_400, minutes[chosen])
    attributes = {name: values[chosen] for name, values in people.attributes(DAY_ONE).items()}
    return Observations(PROFILES, {"heart_rate": day}, attributes)


def by_name(by_statistic):
    """Keyed as the derivations name them, with `@` and the number of a span's part."""
    return {
        key.name if key.part is None else f"{key.name}@{key.part[0] // key.part[1]}": value
        for key, value in by_statistic.items()
    }


def lock_for(table, devices, epsilon):
    document = {
        "version": 1,
        "name": "benchmark",
        "cohorts": ["all"],
        "expected_devices": devices,
        "time": {"window": "15m"},
        "heart_rate": {"range_bpm": [40, 200]},
        "device": {"epsilon_per_period": epsilon},
        "release": {"epsilon_per_period": 1.0, "delta": 1e-8},
        "question": [{"name": "q", **table}],
    }
    return derive(Plan.model_validate(document))


def measure(label, wearers, runs, epsilon, growth):
    """Print a row for each family of statistics. Returns whether all are in bounds."""
    devices, table = CASES[label][0] * growth, CASES[label][1]
    lock = lock_for(table, devices, epsilon)
    question, (scale,), rate = lock.questions[1], lock.noise_scales[1], lock.plan.sampling_rate(1)
    observations, random = question.client.observe(wearers), np.random.default_rng()
    sums = np.rint(random.normal(0, scale, (runs, question.aggregator.width)))
    for run in range(runs):
        reporting = observations.repeat(
            random.binomial(devices // PROFILES, rate, PROFILES), axis=0
        )
        sums[run] += question.aggregator.features.tally(
            question.client.perturb(reporting), np.zeros(len(reporting), int), 1
        )[0]
    estimates = by_name(question.collector.estimate(Totals(sums, np.full(runs, scale**2), rate)))
    truth = by_name(question.reference.truth(observations, np.ones(PROFILES)))

    families = {}
    for name, error in DERIVATIONS[table["kind"]](question, observations, wearers):
        estimate, target = estimates[f"q.{name}"], truth[f"q.{name}"]
        parts = error.variances(devices, rate, scale)
        # A suppressed value counts as a miss.
        covered = np.mean((estimate.low <= target) & (target <= estimate.high))
        row = [np.nanvar(estimate.value) / parts.sum(), covered, *parts / parts.sum()]
        family = "share" if table["kind"] == "category" else name.partition("@")[0]
        families.setdefault(family, []).append(row)
    good = True
    for family, rows in families.items():
        ratio, covered, *parts = np.array(rows).T
        fits = np.all((abs(ratio - 1) <= 0.1) & (covered >= 0.92) & (covered <= 0.98))
        good &= bool(fits)
        split = " / ".join(f"{100 * part.mean():.0f}" for part in parts)
        print(
            f"| {label} | {devices:,} | `{family}` ({len(rows)}) | {split} "
            f"| {extent(ratio, 2)} | {extent(100 * covered, 1)} |{'' if fits else ' MISS'}",
            flush=True,
        )
    if table["kind"] == "salient-points":
        simplified = [truth[f"q.curve_bpm@{step}"] for step in range(question.steps)]
        bias = simplified - np.nanmean(step_means(question, wearers), axis=0)
        print(f"\nBias of the curve: mean {bias.mean():+.2f} bpm, worst {abs(bias).max():.2f} bpm")
    return good


def compare_methods():
    """The stated 95% margin for 100,000 reports over equally common candidates."""
    print("| candidates | ε | direct | sketch | rappor |\n|---|---|---|---|---|")
    for count, epsilon in product((7, 200, 1000), (1.0, 4.0, 8.0)):
        cells = []
        for method in ("direct", "sketch", "rappor"):
            if method == "direct" and count > 255:
                cells.append("")
                continue
            table = {**CATEGORY, "method": method, "candidates": [*map(str, range(count))]}
            lock = lock_for(table, 200_000, epsilon)
            question, (scale,) = lock.questions[1], lock.noise_scales[1]
            totals = Totals(
                1e5 * question.reference.typical_features()[None], np.array([scale**2]), 0.5
            )
            share = by_name(question.collector.estimate(totals))["q.share_0"]
            cells.append(f"{196 * np.sqrt(share.variance[0]):.2f}")
        print(f"| {count:,} | {epsilon:g} |", *(f"{cell} |" for cell in cells), flush=True)


def extent(values, digits):
    return "–".join(dict.fromkeys(f"{value:.{digits}f}" for value in (values.min(), values.max())))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=4000)
    parser.add_argument("--epsilon", type=float, default=4.0, help="per device per day")
    parser.add_argument("--growth", type=int, default=1, help="multiplies the fleets")
    parser.add_argument("--only", choices=CASES, action="append")
    parser.add_argument("--methods", action="store_true", help="compare the category methods")
    options = parser.parse_args()
    if options.methods:
        compare_methods()
        return 0
    wearers = built_in_wearers()
    print("| kind | devices | statistics | sampling / local / release, % ", end="")
    print("| variance ÷ derived | coverage, % |\n|---|---|---|---|---|---|")
    settings = (options.runs, options.epsilon, options.growth)
    results = [measure(label, wearers, *settings) for label in options.only or CASES]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
