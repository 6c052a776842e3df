"""kill -9 the job at random moments, and the broker among them, and watch what readers see.

    python benchmarks/faults.py [--kills 200] [--broker-kills 10] [--leader-kills 10] [--seed S]

Two deployments take turns. One has real noise, where a second draw would show as a changed value.
The other has ε = 10,000, where the final counts must equal the truth. Each victim is forked with
Beam already imported, and has windows to release, so a kill lands in work and never in waiting.
A third deployment, also exact, runs one job on three brokers while partition leaders are killed.
Prints a Markdown table, and exits with 1 if a promise is broken.
"""

import argparse
import gc
import logging
import multiprocessing
import random
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from contextlib import closing
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

from kafka import KafkaAdminClient
from kafka.admin import ConfigResource

import hushbeat
from hushbeat.broker import Broker, BrokerCluster
from hushbeat_device_sim.delivery import Network
from hushbeat_device_sim.fleet import Fleet
from hushbeat_device_sim.people import populate
from hushbeat_device_sim.simulation import Simulation
from hushbeat_device_sim.truth import TruthRow
from hushbeat_releases.store import Store
from hushbeat_transport.address import open_log

START, WINDOW_SECONDS, DEVICES = 1_772_323_200, 3 * 3600, 5000
FINISH_SECONDS = 300
NOISY = "ε = 1"
PLAN = """
version = 1
name = "faults"
cohorts = ["a", "b"]
expected_devices = 5000
time = {{ window = "3h", period = "12h", grace = "2m", revisions = ["6h", "30h"] }}
heart_rate = {{ range_bpm = [60, 100] }}
device = {{ epsilon_per_period = {epsilon}, mechanism = "randomized-response" }}
release = {{ epsilon_per_period = {epsilon}, delta = 1e-8 }}
"""
REPLICATED = ["replicated", "replicated.claims", "replicated.rejected"]
FORKS = multiprocessing.get_context("forkserver")
PRELOADED = [
    "hushbeat.running",
    "hushbeat_device_sim.people",
    "hushbeat_device_sim.simulation",
    "hushbeat_pipelines.passes",
    "hushbeat_transport.kafka.log",
    "opendp.measurements",
    "sqlalchemy.dialects.sqlite",
]


class Witness:
    """Remembers every value that was ever visible."""

    def __init__(self) -> None:
        self.seen: dict[Hashable, object] = {}
        self.changed: set[Hashable] = set()

    def look(self, visible: Mapping[Hashable, object]) -> None:
        """A value that has vanished counts as changed."""
        self.changed |= {k for k, v in self.seen.items() if k not in visible or visible[k] != v}
        self.seen = {**visible, **self.seen}


def victim(plan: Path, log: str, store: Path, until: int | None) -> None:
    gc.freeze()  # a collection would walk, and so copy, every page of the imported modules
    logging.disable(logging.WARNING)
    try:
        hushbeat.run(plan, log=log, store=store, since=START, until=until, replay=True)
    except hushbeat.UserError as error:
        print(error, file=sys.stderr)
        sys.exit(2)


def nodes_of(address: Path) -> dict[Hashable, object]:
    found: dict[Hashable, object] = {}
    with Store(address) as store:
        for stream in store.progress().next_span:
            for level in range(len(store.lock.noise_scales[0])):
                nodes = store.nodes(stream, level, 0, 2**32)
                for start, sums in zip(nodes.span_starts.tolist(), nodes.sums, strict=True):
                    found[address, stream, level, start] = sums.tobytes()
    return found


class Deployment:
    plan_text, devices = PLAN, DEVICES

    def __init__(self, folder: Path, address: str, name: str, epsilon: int) -> None:
        self.plan, self.store = folder / f"{name}.toml", folder / f"{name}.db"
        self.log = f"{address}/{name}"
        self.plan.write_text(self.plan_text.format(epsilon=epsilon))
        self.lock = hushbeat.init(self.plan, self.store)
        log = open_log(self.log)
        log.prepare(replay=True, keep_seconds=0)
        self.watched = [self.store]
        people = populate(self.lock.plan.cohorts, self.devices, start=START, seed=1)
        fleet = Fleet(self.lock, people)
        network = Network(late=0.2, duplicates=0.1, corrupt=0.01, pack=20)
        self.truth: list[TruthRow] = []
        self.simulation = Simulation(fleet, log.writer(), START, network, self.truth.extend)
        self.witness, self.kills = Witness(), Counter[str]()
        self.life_seconds: float | None = None  # of the last victim that was left to finish

    def released_until(self) -> int:
        with Store(self.store) as store:
            return store.progress().next_span.get((0, 0), START)

    def feed(self) -> None:
        """Another window, unless the victims are a period behind."""
        if self.simulation.time - self.released_until() <= self.lock.plan.time.period:
            self.simulation.advance(self.simulation.time + WINDOW_SECONDS)
            self.simulation.catch_up(self.lock.plan.time.grace)

    def start(self, *, sealed: bool = False) -> BaseProcess:
        until = None if sealed else self.simulation.time + self.lock.plan.time.grace
        child = FORKS.Process(target=victim, args=(self.plan, self.log, self.store, until))
        child.daemon = True
        child.start()
        return child

    def look(self) -> int:
        """Show the witness every node, and every row of every revision. Returns their number."""
        visible = {key: sums for store in self.watched for key, sums in nodes_of(store).items()}
        for revision in range(len(self.lock.plan.time.delays)):
            table = hushbeat.read_releases(self.store, revision=revision)
            names = ("cohort", "statistic", "revision", "value", "low", "high")
            starts = table["window_start"].cast("int64").to_pylist()
            for row in zip(starts, *(table[name].to_pylist() for name in names), strict=True):
                visible[row[:4]] = row[4:]
        self.witness.look(visible)
        return len(visible)

    def await_commit(self, child: BaseProcess) -> None:
        with Store(self.store) as store:
            before = store.progress().next_span
            while child.is_alive() and store.progress().next_span == before:
                child.join(0.01)

    def round(self, chance: random.Random, broker: Broker | None) -> None:
        """One victim. It may finish before its time comes, which counts as no kill."""
        self.feed()
        before = len(self.witness.seen)
        child, born = self.start(), time.monotonic()
        if self.life_seconds is None:
            child.join()
        elif chance.random() < 0.5:
            child.join(chance.uniform(0, 1.2 * self.life_seconds))
        else:  # the commits are a small part of a life, and the part that matters most
            self.await_commit(child)
            child.join(chance.uniform(0, 0.05 * self.life_seconds))
        if broker:
            broker.kill()
            broker.start()
            child.join(chance.uniform(0, self.life_seconds or 1))
        child.kill()
        child.join()
        wrote = self.look() > before
        if child.exitcode == -signal.SIGKILL:
            self.kills["after" if wrote else "before"] += 1
            self.life_seconds = 1.05 * (self.life_seconds or 1)  # so that kills reach its end too
        elif not broker:  # a job that starts with no broker refuses, as it should
            if child.exitcode:
                sys.exit(f"A victim failed by itself, with exit status {child.exitcode}.")
            self.life_seconds = time.monotonic() - born

    def release_window(self, job: BaseProcess) -> None:
        """Write a window, and wait until the running job has released it."""
        self.feed()
        wait_for(lambda: self.released_until() >= self.simulation.time, job, "a release")

    def kills_made(self) -> dict[str, int]:
        return {
            "kills before the victim's first commit": self.kills["before"],
            "kills after it": self.kills["after"],
        }

    def finish(self, running: BaseProcess | None = None) -> dict[str, int]:
        self.simulation.seal()
        child = running or self.start(sealed=True)
        child.join(FINISH_SECONDS)
        if child.exitcode != 0:
            sys.exit("The last run did not finish.")
        self.look()
        true = {(r.cohort, r.window_start): r.value for r in self.truth if r.statistic == "reports"}
        final = {
            (row["cohort"], int(row["window_start"].timestamp())): row["value"]
            for row in hushbeat.read_releases(self.store).to_pylist()
            if row["statistic"] == "reports" and row["final"]
        }
        return {
            **self.kills_made(),
            "reports": self.simulation.reports,
            "windows": len({start for _, start in true}),
            "nodes and rows watched": len(self.witness.seen),
            "values that changed or vanished": len(self.witness.changed),
            "windows missing": len({start for _, start in true.keys() - final.keys()}),
            "final counts unlike the truth": sum(final.get(key) != true[key] for key in true),
        }


def wait_for(condition: Callable[[], bool], job: BaseProcess, what: str) -> None:
    deadline = time.monotonic() + FINISH_SECONDS
    while not condition():
        job.join(0.2)
        if not job.is_alive():
            sys.exit(f"The job stopped before {what}, with exit status {job.exitcode}.")
        if time.monotonic() > deadline:
            sys.exit(f"Gave up waiting for {what}.")


def partitions(cluster: BrokerCluster) -> list[dict[str, Any]]:
    with closing(KafkaAdminClient(bootstrap_servers=cluster.servers)) as admin:
        topics = admin.describe_topics(REPLICATED)
    return [partition for found in topics for partition in found["partitions"]]


def require_two_in_sync(cluster: BrokerCluster) -> None:
    """With fewer, a kill that loses nothing would be luck."""
    resources = [ConfigResource("topic", topic) for topic in REPLICATED]
    with closing(KafkaAdminClient(bootstrap_servers=cluster.servers)) as admin:
        settings = admin.describe_configs(resources, config_filter="all")["topic"]
    for topic in REPLICATED:
        if settings[topic]["min.insync.replicas"]["value"] != "2":
            sys.exit(f"The topic {topic} does not require two copies in sync.")


def kill_jobs(
    folder: Path, chance: random.Random, job_kills: int, broker_kills: int
) -> list[dict[str, int]]:
    restarts = 0
    with Broker(folder / "broker") as broker:
        noisy = Deployment(folder, broker.address, "noisy", 1)
        exact = Deployment(folder, broker.address, "exact", 10_000)
        while (kills := noisy.kills.total() + exact.kills.total()) < job_kills or (
            restarts < broker_kills
        ):
            turn = min(noisy, exact, key=lambda deployment: deployment.kills.total())
            due = restarts < min(broker_kills, kills * broker_kills / job_kills)
            restart = due and turn.life_seconds is not None
            turn.round(chance, broker if restart else None)
            restarts += restart
            print(f"{kills} kills, {restarts} of the broker", end="\r", file=sys.stderr)
        return [noisy.finish(), exact.finish()]


def kill_leaders(folder: Path, chance: random.Random, kills: int) -> dict[str, int]:
    """One job must outlive every kill, and release windows while the killed broker is away."""
    with BrokerCluster(folder / "cluster") as cluster:
        deployment = Deployment(folder, cluster.address, REPLICATED[0], 10_000)
        job = deployment.start(sealed=True)

        def in_sync() -> bool:
            return all(len(p["isr_nodes"]) == 3 for p in partitions(cluster))

        deployment.release_window(job)
        require_two_in_sync(cluster)
        for number in range(kills):
            wait_for(in_sync, job, "three copies in sync")
            began = time.monotonic()
            deployment.release_window(job)
            delay = chance.uniform(0, time.monotonic() - began)
            leader = cluster.brokers[chance.choice(partitions(cluster))["leader_id"]]
            killer = threading.Timer(delay, leader.kill)  # during the next writing or releasing
            killer.start()
            deployment.release_window(job)
            killer.join()
            deployment.release_window(job)
            deployment.look()
            leader.start()
            print(f"{number + 1} kills of a leader".ljust(30), end="\r", file=sys.stderr)
        return deployment.finish(job)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=200, help="of the job; 0 skips that part")
    parser.add_argument("--broker-kills", type=int, default=10)
    parser.add_argument("--leader-kills", type=int, default=10, help="0 skips that part")
    parser.add_argument("--seed", type=int, help="fixes the draws, though not the machine's pace")
    options = parser.parse_args()
    if options.kills <= 0 and options.leader_kills <= 0:
        parser.error("Give --kills or --leader-kills above 0.")
    chance = random.Random(options.seed)
    FORKS.set_forkserver_preload(PRELOADED)
    logging.disable(logging.WARNING)
    results: dict[str, dict[str, int]] = {}
    with tempfile.TemporaryDirectory() as name:
        if options.kills > 0:
            both = kill_jobs(Path(name), chance, options.kills, options.broker_kills)
            results[NOISY], results["ε = 10,000"] = both
            print(f"\nThe only broker was killed and restarted {options.broker_kills} times.")
        if options.leader_kills > 0:
            replicated = kill_leaders(Path(name), chance, options.leader_kills)
            results["ε = 10,000, three brokers"] = replicated
            print(f"\nA leader among three brokers was killed {options.leader_kills} times.")
    return report(results)


def report(results: dict[str, dict[str, int]]) -> int:
    """Print a column for each deployment, and return the exit status."""
    print(f"\n| | {' | '.join(results)} |\n|---|{'--:|' * len(results)}")
    for what in next(iter(results.values())):
        print(f"| {what} | {' | '.join(f'{result[what]:,}' for result in results.values())} |")
    return int(
        any(
            result["values that changed or vanished"]
            or result["windows missing"]
            or bool(result["final counts unlike the truth"]) != (column == NOISY)
            for column, result in results.items()
        )
    )


if __name__ == "__main__":
    sys.exit(main())
