"""How long after its deadline a live release is in the store, on 2-second windows and real Kafka.

    python benchmarks/latency.py [--seconds 60] [--devices 100000] [-- BEAM OPTIONS]

Measures passes and Prism, or else the runner that the options name. The fleet falls silent two
thirds of the way through. Exits with 1 if a release takes over 5 s.
"""

import argparse
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import hushbeat
from hushbeat.broker import Broker
from hushbeat_releases.store import Store

MOST_SECONDS = 5
WINDOW_SECONDS = GRACE_SECONDS = 2
START_SECONDS = 180
PLAN = f"""
version = 1
name = "latency"
cohorts = ["18-39", "40-64", "65+"]
expected_devices = 100_000
time = {{ window = "{WINDOW_SECONDS}s", period = "1m", grace = "{GRACE_SECONDS}s" }}
heart_rate = {{ range_bpm = [40, 200] }}
device = {{ epsilon_per_period = 4.0 }}
release = {{ epsilon_per_period = 1.0, delta = 1e-8 }}
"""


@contextmanager
def started(*arguments: object) -> Iterator[subprocess.Popen[bytes]]:
    command = [sys.executable, "-m", "hushbeat", *map(str, arguments)]
    with tempfile.TemporaryFile("w+") as errors, subprocess.Popen(command, stderr=errors) as child:
        try:
            yield child
        finally:
            child.send_signal(signal.SIGINT)
            if child.wait():
                errors.seek(0)
                sys.exit(f"`{arguments[0]}` failed:\n{errors.read()[-2000:]}")


def releases(store: Store, job: subprocess.Popen[bytes]) -> Iterator[float]:
    """Each window's delay, from the first that comes due after the job's first release."""
    newest, give_up = None, time.time() + START_SECONDS
    while job.poll() is None and time.time() < give_up:
        progress, now = store.progress(), time.time()
        end = progress.next_span.get((0, 0))
        if end != progress.since:
            newest = newest or (int(now) - GRACE_SECONDS) // WINDOW_SECONDS * WINDOW_SECONDS
            while newest < end:
                newest, give_up = newest + WINDOW_SECONDS, now + START_SECONDS
                yield now - (newest + GRACE_SECONDS)
        time.sleep(0.02)
    sys.exit("The job stopped releasing.")


def measure(
    plan: Path, log: str, store: Path, beam_options: list[str], devices: int, windows: int
) -> tuple[list[float], list[float]]:
    """The delays with a fleet, and without."""
    hushbeat.init(plan, store)
    with (
        Store(store) as opened,
        started("run", plan, "--log", log, "--store", store, "--", *beam_options) as job,
        started("simulate", plan, "--log", log, "--devices", devices) as fleet,
    ):
        delays = releases(opened, job)
        busy = [next(delays) for _ in range(windows * 2 // 3)]
        fleet.send_signal(signal.SIGINT)
        silent = [next(delays) for _ in range(windows - len(busy))]
        fleet.wait()
    return busy, silent


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--devices", type=int, default=100_000)
    parser.add_argument("beam_options", nargs="*")
    options = parser.parse_args()
    ways = {"passes": [], "Prism": ["--streaming", "--runner=PrismRunner"]}
    if options.beam_options:
        ways = {"streaming": options.beam_options}
    windows, worst = max(3, options.seconds // WINDOW_SECONDS), 0.0
    with tempfile.TemporaryDirectory() as name, Broker(Path(name, "broker")) as broker:
        plan = Path(name, "plan.toml")
        plan.write_text(PLAN)
        print("| way | fleet | windows | median delay | longest |\n|---|---|--:|--:|--:|")
        for way, beam_options in ways.items():
            log, store = f"{broker.address}/{way}", Path(name, f"{way}.db")
            phases = measure(plan, log, store, beam_options, options.devices, windows)
            for fleet, delays in zip(("reporting", "silent"), phases, strict=True):
                median, worst = statistics.median(delays), max(worst, *delays)
                print(f"| {way} | {fleet} | {len(delays)} | {median:.2f} s | {max(delays):.2f} s |")
    return int(worst > MOST_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
