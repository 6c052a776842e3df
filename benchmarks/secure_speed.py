"""Both aggregators' whole processes, in CPU time, beside opening both seals and nothing else.

    python benchmarks/secure_speed.py [--reports 300000]

A fleet writes a day of 18-bucket reports to a folder. `hushbeat helper` and `hushbeat run` then
release it over HTTPS, start-up included. That is done for a tenth of the reports too. Needs
`openssl`. Prints a Markdown table, and exits with 1 if a target is missed.
"""

import argparse
import logging
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from threading import Event, Thread

from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from hushbeat_core.times import DAY, format_time
from hushbeat_privacy.prio3 import Histogram, Prio3
from hushbeat_privacy.secure.shares import vdaf_of
from support.plans import DAY_ONE
from support.secure import SecureTrial, share_nodes

BUCKETS, WINDOWS, LEAST_RATIO, MOST_GROWTH, MOST_MEGABYTES = 18, 24, 0.3, 11, 1000
PLAN = {
    "version": 2,
    "cohorts": ["a", "b", "c"],
    "expected_devices": 10_000,
    "time__window": "1h",
    "device": {"reports_per_period": WINDOWS},
}
REPORTS_A_ROUND, INFO_BYTES = 100, 137


@dataclass(frozen=True)
class Cost:
    cpu_seconds: float
    megabytes: float


@dataclass(frozen=True)
class Run:
    reports: int
    leader: Cost
    helper: Cost
    opening_rate: float  # reports a CPU second

    @property
    def cpu_seconds(self) -> float:
        return self.leader.cpu_seconds + self.helper.cpu_seconds

    @property
    def rate(self) -> float:
        return self.reports / self.cpu_seconds


@contextmanager
def opening_meanwhile() -> Iterator[list[float]]:
    """Opens seals of both sides' sizes twice a second, so as to see the machine as they do.

    Yields the CPU seconds that each round took for one report.
    """
    suite = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_128_GCM)
    key, info = X25519PrivateKey.generate(), bytes(INFO_BYTES)
    sizes = Prio3(Histogram(BUCKETS)).sizes
    shares = [bytes(sizes.leader_share), bytes(sizes.helper_share)] * REPORTS_A_ROUND
    seals = [suite.encrypt(share, key.public_key(), info=info) for share in shares]
    rounds, done = [], Event()

    def sample() -> None:
        while not done.wait(0.5):
            began = time.thread_time()
            for seal in seals:
                suite.decrypt(seal, key, info=info)
            rounds.append((time.thread_time() - began) / REPORTS_A_ROUND)

    (sampler := Thread(target=sample)).start()
    try:
        yield rounds
    finally:
        done.set()
        sampler.join()


def start(*arguments: object) -> subprocess.Popen[str]:
    command = [sys.executable, "-m", "hushbeat", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def cost_of(process: subprocess.Popen[str]) -> Cost:
    _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        sys.exit(f"{process.args} failed.")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return Cost(usage.ru_utime + usage.ru_stime, peak)


def filled(folder: Path, reports: int) -> SecureTrial:
    trial = SecureTrial(folder, PLAN, tls=True)
    assert vdaf_of(trial.lock.questions[0]).circuit.layout.output == BUCKETS
    day = ["--since", format_time(DAY_ONE), "--until", format_time(DAY_ONE + DAY)]
    cost_of(
        start("simulate", trial.plan, "--log", trial.log, "--devices", reports // WINDOWS, *day)
    )
    return trial


def released(trial: SecureTrial) -> Run:
    with opening_meanwhile() as rounds, start(*trial.helper_command()) as helper:
        try:
            trial.url = helper.stdout.readline().strip()
            with start(*trial.replay_run()) as leader:
                led = cost_of(leader)
        finally:
            helper.send_signal(signal.SIGINT)
        helped = cost_of(helper)
    assert trial.released_until() == DAY_ONE + DAY
    assert not trial.progress().gaps
    reports = int(share_nodes(trial.helper_store)[:, :, -2].sum())
    return Run(reports, led, helped, 1 / fmean(rounds))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--reports", type=int, default=300_000)
    most = parser.parse_args().reports
    logging.disable(logging.WARNING)
    runs = []
    for reports in (most // 10, most):
        with tempfile.TemporaryDirectory() as folder:
            runs.append(released(filled(Path(folder), reports)))

    rows = {
        "the leader's CPU seconds": lambda run: f"{run.leader.cpu_seconds:.1f}",
        "the helper's": lambda run: f"{run.helper.cpu_seconds:.1f}",
        "reports a CPU second, for both": lambda run: f"{round(run.rate, -1):,.0f}",
        "opening both seals alone": lambda run: f"{round(run.opening_rate, -1):,.0f}",
        "ratio": lambda run: f"{run.rate / run.opening_rate:.2f}×",
        "the leader's peak MB": lambda run: f"{run.leader.megabytes:.0f}",
        "the helper's peak MB": lambda run: f"{run.helper.megabytes:.0f}",
    }
    small, large = runs
    print(f"| reports | {small.reports:,} | {large.reports:,} |\n|---|--:|--:|")
    for what, cell in rows.items():
        print(f"| {what} | {cell(small)} | {cell(large)} |")
    ratio, growth = large.rate / large.opening_rate, large.cpu_seconds / small.cpu_seconds
    peak = max(large.leader.megabytes, large.helper.megabytes)
    print(
        f"\nThe larger run's ratio must be {LEAST_RATIO}× or more. Ten times the reports take "
        f"{growth:.1f}× the time, of at most {MOST_GROWTH}×."
    )
    return int(ratio < LEAST_RATIO or growth > MOST_GROWTH or peak >= MOST_MEGABYTES)


if __name__ == "__main__":
    sys.exit(main())
