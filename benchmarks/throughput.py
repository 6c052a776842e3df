"""The whole `run` and `simulate` processes on real Kafka, beside their peers in the same run.

    python benchmarks/throughput.py [--scale 0.1] [--cpu] [--only PART] [--against PYTHON]

Prints Markdown tables, and exits with 1 on a missed target. The targets are for --scale 1.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hushbeat.broker import Broker
from hushbeat_core.times import format_time

ROOT = Path(__file__).resolve().parents[1]
PLANS = ROOT / "examples" / "plans"
DAY = ("--since", "2026-03-01", "--until", "2026-03-02")
PARTS = ("single", "packed", "flink", "questions", "live")
LIVE_SECONDS = 30

# It reads the records and does nothing with them, at the best settings found: fitted fetches, whole
# polls, and no checksums, metrics or garbage collection. It prints its seconds after its imports.
BARE_CONSUMER = """
import gc, sys, time
from kafka import KafkaConsumer, TopicPartition

gc.disable()
server, topic, fetch_bytes = sys.argv[1:]
wall, cpu = time.perf_counter(), time.process_time()
consumer = KafkaConsumer(
    bootstrap_servers=server,
    max_poll_records=1_000_000,
    max_partition_fetch_bytes=int(fetch_bytes),
    metrics_enabled=False,
    check_crcs=False,
)
partitions = [TopicPartition(topic, p) for p in consumer.partitions_for_topic(topic)]
consumer.assign(partitions)
consumer.seek_to_beginning()
left = sum(consumer.end_offsets(partitions).values())
while left > 0:
    left -= sum(map(len, consumer.poll(1000).values()))
print(time.perf_counter() - wall, time.process_time() - cpu)
"""
# Timed from after its imports, which favours it. It prints wall and CPU seconds.
PIPELINE_DP = """
import random, sys, time
import apache_beam as beam, pipeline_dp as dp
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

rows = [(i, random.randrange(288), random.uniform(40, 200)) for i in range(int(sys.argv[1]))]
wall, cpu = time.perf_counter(), time.process_time()
with beam.Pipeline(FnApiRunner()) as pipeline:
    budget = dp.NaiveBudgetAccountant(total_epsilon=1, total_delta=1e-8)
    dp.DPEngine(budget, dp.BeamBackend()).aggregate(
        pipeline | beam.Create(rows, reshuffle=False),
        dp.AggregateParams(
            metrics=[dp.Metrics.MEAN, dp.Metrics.COUNT],
            noise_kind=dp.NoiseKind.GAUSSIAN,
            max_partitions_contributed=1,
            max_contributions_per_partition=1,
            min_value=40,
            max_value=200,
        ),
        dp.DataExtractors(
            privacy_id_extractor=lambda row: row[0],
            partition_extractor=lambda row: row[1],
            value_extractor=lambda row: row[2],
        ),
        public_partitions=list(range(288)),
    )
    budget.compute_budgets()
print(time.perf_counter() - wall, time.process_time() - cpu)
"""


@dataclass
class Cost:
    label: str
    reports: int
    wall_seconds: float
    cpu_seconds: float
    megabytes: float
    output: str


class Bench:
    def __init__(self, folder: Path, broker: Broker, scale: float, by_cpu: bool) -> None:
        self.folder, self.broker, self.scale, self.by_cpu = folder, broker, scale, by_cpu
        self.costs: list[Cost] = []
        self.targets: list[tuple[str, str, str, bool]] = []

    def seconds(self, cost: Cost) -> float:
        return cost.cpu_seconds if self.by_cpu else cost.wall_seconds

    def rate(self, cost: Cost) -> float:
        return cost.reports / self.seconds(cost)

    def at_least(self, what: str, value: float, target: float, form: str = "{:,.2f}×") -> None:
        self.targets.append((what, form.format(value), f"≥ {form.format(target)}", value >= target))

    def at_most(self, what: str, value: float, target: float, form: str = "{:,.2f}×") -> None:
        self.targets.append((what, form.format(value), f"≤ {form.format(target)}", value <= target))

    def time(self, label: str, reports: int, *command: object) -> Cost:
        """Run a process to its end. One with a label gets a row in the table."""
        with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
            start = time.perf_counter()
            process = subprocess.Popen(list(map(str, command)), stdout=out, stderr=errors)
            _, status, usage = os.wait4(process.pid, 0)
            wall, process.returncode = time.perf_counter() - start, status
            out.seek(0)
            errors.seek(0)
            if status:
                sys.exit(f"{label or command} failed:\n{errors.read()[-2000:]}")
            peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
            cost = Cost(label, reports, wall, usage.ru_utime + usage.ru_stime, peak, out.read())
        if label:
            print(f"{label}: {wall:.1f} s, {cost.cpu_seconds:.1f} s of CPU", file=sys.stderr)
            self.costs.append(cost)
        return cost

    def peer(self, label: str, reports: int, *command: object) -> Cost:
        """A process that prints its own wall and CPU seconds."""
        cost = self.time(label, reports, *command)
        cost.wall_seconds, cost.cpu_seconds = map(float, cost.output.split())
        return cost

    def bare_consumer(self, what: str, reports: int, topic: str, fetch_bytes: int) -> Cost:
        command = (sys.executable, "-c", BARE_CONSUMER, self.broker.server, topic, fetch_bytes)
        return self.peer(f"bare kafka-python consumer, {what}", reports, *command)

    def hushbeat(self, label: str, reports: int, *arguments: object) -> Cost:
        return self.time(label, reports, sys.executable, "-m", "hushbeat", *arguments)

    def deploy(self, name: str, example: str = "city-pulse") -> Path:
        plan = self.folder / f"{example}.toml"
        if not plan.exists():
            shutil.copy(PLANS / plan.name, plan)
        self.hushbeat("", 0, "init", plan, "--store", self.folder / f"{name}.db")
        return plan

    def simulate(
        self, label: str, plan: Path, log: object, devices: int, pack: int, *network: object
    ) -> Cost:
        """A day, in which each device reports once."""
        more = ("--devices", devices, "--pack", pack, "--seed", 1, *DAY, *network)
        return self.hushbeat(label, devices, "simulate", plan, "--log", log, *more)

    def through(
        self,
        what: str,
        millions: int,
        pack: int,
        example: str = "city-pulse",
        beam: Sequence[str] = (),
    ) -> tuple[Cost, Cost]:
        """Fill a topic, then release it. Returns the fleet's cost and the job's."""
        devices, name = (
            int(millions * 1e6 * self.scale),
            f"{example}-{millions}-{pack}{'-beam' if beam else ''}",
        )
        plan, log = self.deploy(name, example), f"{self.broker.address}/{name}"
        fleet = self.simulate(f"`simulate` to Kafka, {what}", plan, log, devices, pack)
        metrics = self.folder / f"{name}.prom"
        more = (
            "--store",
            self.folder / f"{name}.db",
            "--replay",
            "--metrics-file",
            metrics,
            "--",
            *beam,
        )
        job = self.hushbeat(f"`run`, {what}", devices, "run", plan, "--log", log, *more)
        counted = re.search(r'outcome="counted"} (\S+)', metrics.read_text())
        if not counted or float(counted[1]) != devices:
            sys.exit(f"The job did not count all {devices:,} reports ({what}).")
        return fleet, job


def single(bench: Bench) -> float:
    """Returns the bare consumer's rate."""
    _, job = bench.through("one report a record", 2, 1)
    bare = bench.rate(
        bench.bare_consumer("one report a record", job.reports, "city-pulse-2-1", 256 << 10)
    )
    bench.at_least("one report a record, against the bare consumer", bench.rate(job) / bare, 0.6)
    return bare


def packed(bench: Bench, bare: float | None, peer_python: str) -> None:
    fleet, large = bench.through("1,000 a record", 10, 1000)
    _, small = bench.through("1,000 a record, a tenth", 1, 1000)
    plan, log = bench.folder / "city-pulse.toml", bench.folder / "log"
    folder = bench.simulate("`simulate` to a folder", plan, log, large.reports, 1000)
    rows = int(50_000 * bench.scale)
    peer = bench.peer("PipelineDP on Beam, in process", rows, peer_python, "-c", PIPELINE_DP, rows)
    rate = bench.rate(large)
    bench.at_least("1,000 a record, against PipelineDP", rate / bench.rate(peer), 80, "{:,.0f}×")
    limit = bench.rate(
        bench.bare_consumer("1,000 a record", large.reports, "city-pulse-10-1000", 4 << 20)
    )
    bench.targets.append(
        (
            "1,000 a record, against a bare consumer of those",
            f"{rate / limit:.2f}×",
            "the limit is 1×",
            True,
        )
    )
    if bare:
        bench.at_least("1,000 a record, against a bare consumer of single ones", rate / bare, 3)
    bench.at_least("the fleet to a folder", bench.rate(folder), 500_000, "{:,.0f} a second")
    bench.at_least("the fleet to Kafka, packed", bench.rate(fleet), 500_000, "{:,.0f} a second")
    bench.at_most("ten times the reports: time", bench.seconds(large) / bench.seconds(small), 11)
    bench.at_most("ten times the reports: memory", large.megabytes, 1000, "{:,.0f} MB")


def flink(bench: Bench) -> None:
    """From submission to the last release. CPU and memory are the Python worker's, not Java's."""
    sys.path.insert(0, str(ROOT / "tests"))
    from support.flink import starting_flink

    with starting_flink(bench.folder / "flink") as cluster:
        cluster.wait_until_ready()
        bench.through("1,000 a record, on Flink", 10, 1000, beam=cluster.beam_options())


def against(bench: Bench, python: str) -> None:
    """Another installation's `run` and this one's in turn, on topics filled alike."""
    devices, costs = int(1e7 * bench.scale), {python: [], sys.executable: []}
    for index, interpreter in enumerate([*costs] * 3):
        name, run = f"against-{index}", (interpreter, "-P", "-m", "hushbeat")
        plan, log = bench.deploy(name), f"{bench.broker.address}/{name}"
        bench.simulate("", plan, log, devices, 1000, "--late", 0.1, "--duplicates", 0.01)
        more = ("--log", log, "--store", bench.folder / f"{name}.db", "--replay")
        costs[interpreter].append(bench.time("", devices, *run, "run", plan, *more))
    other, own = (min(runs, key=lambda cost: cost.cpu_seconds) for runs in costs.values())
    other.label, own.label = "`run` of the other installation, 10% late", "`run`, 10% late"
    bench.costs += [other, own]
    bench.at_most("CPU against the other installation", own.cpu_seconds / other.cpu_seconds, 1.15)


def live(bench: Bench) -> None:
    """Each device reports once a minute, in a record of its own: 1,440 times the usual load."""
    text = (PLANS / "city-pulse.toml").read_text()
    for key, value in {"window": "2s", "period": "1m", "grace": "2s"}.items():
        text = re.sub(rf'(?m)^{key} = "\w+"', f'{key} = "{value}"', text)
    (bench.folder / "live.toml").write_text(text)
    plan, devices = bench.deploy("live", "live"), int(1e6 * bench.scale)
    until = (int(time.time()) + LIVE_SECONDS) // 2 * 2
    more = ("--log", f"{bench.broker.address}/live", "--devices", devices)
    cores = os.sched_getaffinity(0) if sys.platform == "linux" else None
    if cores:
        os.sched_setaffinity(0, {max(cores)})
    fleet = bench.hushbeat("", 0, "simulate", plan, *more, "--until", format_time(until))
    behind = time.time() - until
    if cores:
        os.sched_setaffinity(0, cores)
    what = f"a live fleet of {devices:,}"
    bench.at_most(f"{what}: exit after its last window", behind, 5, "{:.1f} s")
    bench.at_most(f"{what}: share of one core", fleet.cpu_seconds / fleet.wall_seconds, 1, "{:.0%}")
    bench.at_most(f"{what}: memory", fleet.megabytes, 1000, "{:,.0f} MB")


def report(bench: Bench) -> None:
    print("| process | reports | seconds | CPU seconds | reports a second | peak MB |")
    print("|---|--:|--:|--:|--:|--:|")
    for cost in bench.costs:
        print(
            f"| {cost.label} | {cost.reports:,} | {cost.wall_seconds:.1f} | {cost.cpu_seconds:.1f} "
            f"| {round(bench.rate(cost), -2):,.0f} | {cost.megabytes:,.0f} |"
        )
    print("\n| measure | result | target | met |\n|---|--:|--:|---|")
    for what, value, target, met in bench.targets:
        print(f"| {what} | {value} | {target} | {'yes' if met else 'no'} |")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--scale", type=float, default=1, help="a share of the full sizes")
    parser.add_argument("--cpu", action="store_true", help="rates by CPU time, on a busy machine")
    parser.add_argument("--only", choices=PARTS, action="append")
    parser.add_argument("--pipelinedp-python", default=sys.executable, metavar="PYTHON")
    parser.add_argument("--against", metavar="PYTHON", help="of an installation to compare with")
    options = parser.parse_args()
    parts = options.only or (() if options.against else PARTS)
    probe = "import importlib.util as u, sys; sys.exit(not u.find_spec('pipeline_dp'))"
    if "packed" in parts and subprocess.run([options.pipelinedp_python, "-c", probe]).returncode:
        parser.error("PipelineDP is missing. Install pipeline-dp, or give --pipelinedp-python.")
    with tempfile.TemporaryDirectory() as name, Broker(Path(name, "broker")) as broker:
        # As after `pip install`, no timed process should have to compile its imports.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        bench = Bench(Path(name), broker, options.scale, options.cpu)
        warm_up = "import hushbeat.running, hushbeat.simulating, hushbeat_pipelines.passes, kafka"
        bench.time("", 0, sys.executable, "-c", warm_up)
        bare = single(bench) if "single" in parts else None
        if "packed" in parts:
            packed(bench, bare, options.pipelinedp_python)
        if "flink" in parts:
            flink(bench)
        if options.against:
            against(bench, options.against)
        if "questions" in parts:
            bench.through("1,000 a record, five questions", 10, 1000, "all-questions")
        if "live" in parts:
            live(bench)
    report(bench)
    return int(not all(met for *_, met in bench.targets))


if __name__ == "__main__":
    sys.exit(main())
