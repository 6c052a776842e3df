"""How near a model that the fleet trains comes to one trained with no privacy.

    python benchmarks/learning.py [--runs 3] [--readings ../shared/data/population]

Each figure is the log loss after one day, on people left out, the mean of five folds by person.
The first table is `hushbeat train`, once a fold. The others repeat the training with the product's
client, aggregator, noise and learner, and reports that miss the first deadline are lost. They leave
out the log, the job, the store and the secret sharing, which change no sum. Prints Markdown tables,
and exits 1 if a target is missed.
"""

import argparse
import sys
import tempfile
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np

import hushbeat
from hushbeat.training.folds import FOLDS, two_populations
from hushbeat_core.times import DAY
from hushbeat_device_sim.importers import read_readings
from hushbeat_privacy import randomness, schedule
from hushbeat_privacy.derive import derive
from hushbeat_privacy.estimates import Totals
from hushbeat_privacy.observations import Observations, SignalMinutes
from hushbeat_privacy.release.noise import add_noise
from hushbeat_privacy.trust_models import twin
from hushbeat_schemas.files import save_lock
from hushbeat_schemas.locks import Lock
from hushbeat_schemas.plans import plan_of

ROOT = Path(__file__).parents[1]
START, WINDOW = 1_772_323_200, 900  # 2026-03-01, and the example's window
DEVICES = {"local": 100_000, "secure": 10_000}
MECHANISMS = ("tree", "sqrt", "independent")
MOST_EXCESS = 0.03
# The chance of a middling heart rate first rises with the last one, and then falls.
BAND = {
    "above": 70,
    "below": 90,
    "features": [{"last": "15m", "every": "5m", "range": [40, 160]}],
    "time_of_day": False,
}


def lock_of(trust, mechanism="tree", reports=None, **keys):
    """The example. In the secure model a device reports in every window, unless told otherwise."""
    document = tomllib.loads((ROOT / "examples/plans/learning.toml").read_text(encoding="utf-8"))
    document["expected_devices"] = DEVICES[trust]
    document["release"]["mechanism"] = mechanism
    document["question"][0].update(keys)
    plan = plan_of(document, "the example")
    return Lock.of(derive(twin(plan, reports) if trust == "secure" else plan))


class Days:
    """A population's day. Devices share a few hundred recorded days, each of which is read once."""

    def __init__(self, people, question):
        self.people, back = people, question.look_back // 60
        minutes = people.minutes(START // 60 - back, back + DAY // 60)
        keys = [row.tobytes() for row in minutes]
        _, firsts, day_of_profile = np.unique(keys, return_index=True, return_inverse=True)
        self.day_of_device, minutes = day_of_profile[people.profile_of_device], minutes[firsts]

        def between(start, end):
            first, last = (back + (time - START) // 60 for time in (start, end))
            return {"heart_rate": SignalMinutes.steady(start, end, minutes[:, first:last])}

        self.observations = [
            Observations(
                len(minutes), between(at, at + WINDOW), {}, earlier=between(at - 60 * back, at)
            )
            for at in range(START, START + DAY, WINDOW)
        ]

    def examples(self, learner):
        """The features and targets of every window that has a target."""
        features = np.vstack([learner.features(held) for held in self.observations])
        targets = np.concatenate([learner.targets(held) for held in self.observations])
        return features[~np.isnan(targets)], targets[~np.isnan(targets)]


def trained(lock, days):
    """The weights after a day in which devices hold the newest model."""
    (question,), (scales,), plan = lock.questions, lock.noise_scales, lock.plan
    strategy, people = lock.strategy, days.people
    client, aggregator, learner = question.client, question.aggregator, question.collector.learner
    phases = schedule.draw_phases(plan.time.windows, len(people.profile_of_device))
    leaves = aggregator.zeros(0, 1)
    nodes = [np.zeros((0, aggregator.width)) for _ in strategy.sizes]
    weights = learner.initial
    for number, held in enumerate(days.observations):
        due = schedule.phases_holding(number, plan.time.windows, plan.device.reports_per_period)
        devices = np.flatnonzero(np.isin(phases, due))
        devices = devices[people.delays(devices, START + (number + 1) * WINDOW) < plan.time.grace]
        answers = client.observe(replace(held, weights=weights))
        (payloads,) = client.encode(answers[days.day_of_device[devices]])
        cohorts = np.zeros(len(devices), np.uint16)
        reports = aggregator.decode(randomness.nonces(len(devices)), cohorts, payloads)
        leaves = np.vstack([leaves, aggregator.accumulate(reports, 1)])
        for level, _, new in aggregator.noisy_nodes(strategy, scales, leaves, number):
            with_helpers_noise = add_noise(new, scales[level]) if plan.secure else new
            nodes[level] = np.vstack([nodes[level], with_helpers_noise])
        rounds = np.array([number + 1])
        running = strategy.read(nodes, lock.noise_variances(0), 0 * rounds, rounds)
        (weights,) = learner.weights(Totals(*running, plan.sampling_rate(0)), rounds)
    return weights


def folds_of(lock, readings):
    """For each fold, the days of the people trained on, and of those left out."""
    for fold in range(1, FOLDS + 1):
        both = two_populations(lock, lock.plan.expected_devices, START, readings, fold, seed=fold)
        yield [Days(people, lock.questions[0]) for people in both]


def loss_of_constant(lock, readings):
    learner, total = lock.questions[0].collector.learner, 0
    for days in folds_of(lock, readings):
        chance, share = (own.examples(learner)[1].mean() for own in days)
        total -= share * np.log(chance) + (1 - share) * np.log(1 - chance)
    return total / FOLDS


def losses(locks, readings, runs):
    """For locks with one set of features: each one's loss with no privacy, and in each run."""
    plain, private = np.zeros(len(locks)), np.zeros((len(locks), runs))
    for seen, left_out in folds_of(locks[0], readings):
        for number, lock in enumerate(locks):
            learner = lock.questions[0].collector.learner
            models = [learner.fit(*seen.examples(learner))]
            models += [trained(lock, seen) for _ in range(runs)]
            examples = left_out.examples(learner)
            first, *rest = (learner.loss(weights, *examples).mean() / FOLDS for weights in models)
            plain[number] += first
            private[number] += rest
    return plain, private


def rehearsed(trust, readings):
    """By `hushbeat train`: folds by the loss, that with no privacy, and that of a constant."""
    keys, rows = ("log_loss", "log_loss_without_privacy", "log_loss_of_constant"), []
    for fold in range(1, FOLDS + 1):
        with tempfile.TemporaryDirectory() as folder:
            save_lock(plan := Path(folder, "plan.lock.json"), lock_of(trust))
            result = hushbeat.train(
                plan,
                devices=DEVICES[trust],
                out=Path(folder, "out"),
                readings=readings,
                fold=fold,
                seed=fold,
                unsealed=trust == "secure",
            )
        rows.append([result[key] for key in keys])
    return np.array(rows)


def show(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(*names):
    print()
    show(*names)
    print("|---" * len(names) + "|")


def excess(private, plain):
    """Its mean, then its least and greatest."""
    ratios = private / plain - 1
    mean = np.mean(private) / np.mean(plain) - 1
    return f"{mean:+.1%}", f"{ratios.min():+.1%} to {ratios.max():+.1%}"


def the_example(readings):
    heading("trust model", "log loss", "no privacy", "a constant", "excess", "by fold")
    met = True
    for trust in DEVICES:
        folds = rehearsed(trust, readings)
        private, plain, _ = means = folds.mean(axis=0)
        show(trust, *(f"{mean:.4f}" for mean in means), *excess(folds[:, 0], folds[:, 1]))
        met &= private <= plain * (1 + MOST_EXCESS)
    return met


def the_mechanisms(readings, runs):
    heading("trust model", "reports a day", "noise", "log loss", "no privacy", "excess", "by run")
    met = True
    for trust, counts in (("local", [1]), ("secure", [96, 1])):
        locks = [lock_of(trust, name, count) for count in counts for name in MECHANISMS]
        plains, private = losses(locks, readings, runs)
        for lock, plain, row in zip(locks, plains, private, strict=True):
            count, name = lock.plan.device.reports_per_period, lock.plan.release.mechanism
            show(
                trust, count, f"`{name}`", f"{row.mean():.4f}", f"{plain:.4f}", *excess(row, plain)
            )
        met &= private[0].mean() <= plains[0] * (1 + MOST_EXCESS)
    return met


def the_hidden_layer(readings, runs):
    heading("70 to 90 bpm", "logistic", "no privacy", "hidden layer", "its worst run", "no privacy")
    met = True
    for trust in DEVICES:
        locks = [lock_of(trust, model=model, **BAND) for model in ("logistic", "hidden-layer")]
        (line_plain, layer_plain), (line, layer) = losses(locks, readings, runs)
        figures = (line.mean(), line_plain, layer.mean(), layer.max(), layer_plain)
        show(trust, *(f"{figure:.3f}" for figure in figures))
        met &= layer.mean() < min(line.mean(), line_plain)
    print(f"\nA constant scores {loss_of_constant(locks[0], readings):.3f}.")
    return met


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--readings", type=Path, default=ROOT.parent / "shared/data/population")
    options = parser.parse_args()
    readings = read_readings(sorted(options.readings.glob("*.csv.gz")))
    met = (
        the_example(readings),
        the_mechanisms(readings, options.runs),
        the_hidden_layer(readings, options.runs),
    )
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
