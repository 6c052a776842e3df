"""What a learned table hides, at what error, beside the `optimal` table and a plain shift.

    python benchmarks/traits.py [--readings FOLDER]

The plan is examples/plans/hidden-trait.toml: ε = 4 and 100,000 devices. Every figure is computed
from the integer tables. Exits with 1 if a target on the built-in people is missed.
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hushbeat.audit import optimum
from hushbeat.audit.leakage import joint_chances
from hushbeat.trait_people import sample_of
from hushbeat_device_sim.importers import Readings, ReadOptions, read_readings
from hushbeat_privacy.advice import Change
from hushbeat_privacy.derive import derive
from hushbeat_privacy.design import Design
from hushbeat_privacy.estimates import Totals
from hushbeat_privacy.forecast import noise_of
from hushbeat_privacy.plan import Plan
from hushbeat_privacy.study.draft import with_changes
from hushbeat_privacy.traits.people import Sample, mutual_information_bits
from hushbeat_privacy.traits.tables import problem_and_estimates
from hushbeat_schemas.files import load_plan

ROOT = Path(__file__).resolve().parents[1]
MOST_LEAKAGE, MOST_ERROR, MOST_VARIANCE = 0.2, 1.25, 1.15
BOUNDS = (0.02, 0.005, 0.001, 0.0003)
FINE_GRID = (7, 49)
REAL_ABOVE = 65  # only two of the real people rest above the example's 68 bpm


class Score(NamedTuple):
    bits: float
    error: float  # of one window's mean, bias included: the root mean square over the windows
    bias: float  # the same of the bias alone
    empty: int  # windows left out of both, whose mean is too unclear for a reader to be shown it


def score(design: Design, people: Sample, offsets: tuple[float, float] = (0, 0)) -> Score:
    """`offsets` are taken from the readings of those without the trait, and with it."""
    plan, (question,) = design.plan, design.questions
    values = people.values[:, np.isfinite(people.values).any(axis=0)]
    shifted = values - np.array(offsets)[people.trait.astype(int), None]
    joint = joint_chances(question, shifted, people.trait)
    sums = plan.expected_reports(0) * joint.sum(axis=1) @ question.encoding.feature_matrix
    noise = noise_of(design.strategy, design.noise_variances(0), plan.time.windows, 1)
    totals = Totals(sums, np.full(len(sums), noise), plan.sampling_rate(0))
    estimates = question.collector.estimate(totals)
    (mean,) = (estimates[one] for one in estimates if one.measure == "mean")
    truth, shown = np.nanmean(np.clip(values, *question.options.range), 0), mean.clarity >= 1
    squared = np.mean((mean.value - truth)[shown] ** 2)
    error = (mean.variance[shown].mean() + squared) ** 0.5
    return Score(mutual_information_bits(joint), error, squared**0.5, int((~shown).sum()))


def compare(label: str, plan: Plan, training: Sample, test: Sample) -> tuple[Score, Score]:
    """Print a row for each mechanism. Gives the scores of the `optimal` and the learned table."""
    ordinary = derive(Change(device_mechanism="optimal").applied_to(plan))
    overall = np.nanmean(training.values)
    without, within = (
        np.nanmean(training.values[side]) - overall for side in (~training.trait, training.trait)
    )
    scores = {
        "`optimal`": score(ordinary, test),
        "shift, then `optimal`": score(ordinary, test, (without, within)),
        "`learned`": score(derive(plan, training), test),
    }
    base = scores["`optimal`"]
    for name, (bits, error, bias, empty) in scores.items():
        print(
            f"| {label} | {name} | {bits:.4f} | {bits / base.bits:.2f} | {error:.2f} | "
            f"{error / base.error:.2f} | {bias:.2f} | {empty} |",
            flush=True,
        )
        label = ""
    return base, scores["`learned`"]


def with_trait(plan: Plan, **keys: float) -> Plan:
    return with_changes(plan, device={"trait": plan.device.trait.model_dump() | keys})


def against_optimum(label: str, plan: Plan, training: Sample, bound: float) -> float:
    (question,) = derive(with_trait(plan, leakage_bits=bound), training).questions
    bits = question.leakage_bits
    problem, estimates = problem_and_estimates(question.grid, question.training, question.encoding)
    own = problem.variance(question.encoding.table.probabilities[: len(problem.prior)], estimates)
    epsilon = float(plan.device.epsilon_per_report)
    best = optimum.solve(problem, epsilon, bits, optimum.symbols_around(estimates, FINE_GRID))
    least = best.at_least if best else np.nan
    print(
        f"| {label} | {bound:g} | {bits:.5f} | {own:.0f} | {least:.0f} | {own / least:.3f} |",
        flush=True,
    )
    return own / least


def with_fewer_readings(people: Sample, seed: int) -> Sample:
    """Those with the trait lose a further 30% of their windows."""
    lost = np.random.default_rng(seed).random(people.values.shape) < 0.3
    return replace(people, values=np.where(lost & people.trait[:, None], np.nan, people.values))


def pooled(people: Sample) -> Sample:
    """Every reading as a person with one window, so that the time and wearing say nothing."""
    person, span = np.nonzero(np.isfinite(people.values))
    return replace(people, values=people.values[person, span][:, None], trait=people.trait[person])


def real_people(plan: Plan, readings: Readings) -> None:
    plan = with_trait(plan, above=REAL_ABOVE)
    built_in, everyone = sample_of(plan), sample_of(plan, readings)
    halves = [sample_of(plan, readings.only(readings.persons[n::2])) for n in (0, 1)]
    compare("real, in sample", plan, everyone, everyone)
    compare("real, in sample, windows pooled", plan, pooled(everyone), pooled(everyone))
    compare("real, first half to second", plan, *halves)
    compare("real, second half to first", plan, *halves[::-1])
    compare("built-in to real", plan, built_in, everyone)
    shares = ", ".join(f"{one.trait.mean():.0%}" for one in (built_in, everyone, *halves))
    print(
        f"\n{len(readings.persons)} real people, {len(everyone.trait)} days. The trait's share "
        f"among the built-in people, the real days and each half: {shares}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--readings", type=Path, default=ROOT.parent / "shared/data/population")
    folder = parser.parse_args().readings
    plan, met = load_plan(ROOT / "examples/plans/hidden-trait.toml"), []
    print("| people | table | bits | ratio | error, bpm | ratio | of it bias | empty windows |")
    print("|---" * 8 + "|")
    for window in (900, 3600):
        plan = Change(window=window).applied_to(plan)
        training, test = sample_of(plan), sample_of(plan, draw=1)
        base, own = compare(f"built-in, {window // 60}-minute windows", plan, training, test)
        met += [own.bits <= MOST_LEAKAGE * base.bits, own.error <= MOST_ERROR * base.error]
        met.append(own.empty <= base.empty)
    fewer = with_fewer_readings(training, 0), with_fewer_readings(test, 1)
    compare("built-in, worn less with the trait", plan, *fewer)
    real_people(plan, read_readings([folder], ReadOptions()))

    print("\n| people | bound | bits | variance, bpm² a report | optimum, at least | ratio |")
    print("|---" * 6 + "|")
    for bound in BOUNDS:
        met.append(against_optimum("built-in", plan, training, bound) <= MOST_VARIANCE)
    against_optimum("worn less with the trait", plan, fewer[0], plan.device.trait.leakage_bits)
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
