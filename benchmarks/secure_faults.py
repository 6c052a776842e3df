"""kill -9 the leader or the helper at random moments, and watch all that either side shows.

    python benchmarks/secure_faults.py [--kills 100] [--seed S]

As in faults.py, one deployment has real noise, where a second draw would show as a changed value,
and one has ε = 10,000, where the final counts must equal the truth. The reports and both sides'
shares are in Kafka. A side is killed only while a window is on its way to the release store, and
the other side runs on. Prints a Markdown table, and exits with 1 if a promise is broken.
"""

import argparse
import logging
import random
import sys
import tempfile
import time
from collections.abc import Callable
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

import hushbeat
from faults import FINISH_SECONDS, FORKS, NOISY, PRELOADED, START, Deployment, report
from hushbeat.broker import Broker, free_port
from hushbeat_releases.store import Store

PLAN = """
version = 2
name = "secure-faults"
cohorts = ["a", "b"]
expected_devices = 1000
time = {{ window = "3h", period = "12h", grace = "2m", revisions = ["6h", "30h"] }}
heart_rate = {{ range_bpm = [70, 80] }}
device = {{ reports_per_period = 1 }}
release = {{ epsilon_per_period = {epsilon}, delta = 1e-8 }}
[secure]
"""
SIDES = ("leader", "helper")


def side_main(function: Callable[..., None], plan: Path, options: dict[str, Any]) -> None:
    logging.disable(logging.WARNING)
    try:
        function(plan, since=START, replay=True, **options)
    except hushbeat.UserError as error:
        print(error, file=sys.stderr)
        sys.exit(2)


class SecureDeployment(Deployment):
    devices = 1000

    def __init__(self, folder: Path, address: str, name: str, epsilon: int) -> None:
        own = {
            side: {
                "key": folder / f"{name}-{side}.key",
                "share_log": f"{address}/{name}-{side}",
                "share_store": folder / f"{name}-{side}.db",
            }
            for side in SIDES
        }
        keys = (f'{side}_key = "{hushbeat.keygen(own[side]["key"])}"\n' for side in SIDES)
        self.plan_text = PLAN + "".join(keys)
        super().__init__(folder, address, name, epsilon)
        self.shares = {side: own[side]["share_store"] for side in SIDES}
        for store in self.shares.values():
            hushbeat.init(self.plan, store, shares=True)
            self.watched.append(store)
        port = free_port()
        leader = hushbeat.Leader(helper=f"http://127.0.0.1:{port}", **own["leader"])
        self.calls = {
            "leader": (hushbeat.run, {"log": self.log, "store": self.store, "leader": leader}),
            "helper": (hushbeat.run_helper, {"port": port, **own["helper"]}),
        }
        self.running: dict[str, BaseProcess] = {}

    def revive(self) -> None:
        for side in self.calls.keys() - self.running.keys():
            function, options = self.calls[side]
            self.running[side] = FORKS.Process(
                target=side_main, args=(function, self.plan, options), daemon=True
            )
            self.running[side].start()

    def has_caught_up(self) -> bool:
        for side, process in self.running.items():
            if not process.is_alive():
                sys.exit(f"The {side} failed by itself, with exit status {process.exitcode}.")
        return self.released_until() >= self.simulation.time

    def work(self, seconds: float, until: Callable[[], bool] = lambda: False) -> None:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and not (self.has_caught_up() or until()):
            time.sleep(0.02)

    def turn(self, chance: random.Random) -> None:
        """Kill one side, unless all is released before its time comes."""
        self.feed()
        self.revive()
        side, began = chance.choice(SIDES), time.monotonic()
        if self.life_seconds is None:
            self.work(FINISH_SECONDS)
        elif chance.random() < 0.5:
            self.work(chance.uniform(0, 1.2 * self.life_seconds))
        else:  # between a side's commit and the release, which is the part that matters most
            with Store(self.shares[side]) as store:
                before = store.progress().next_span
                self.work(2 * self.life_seconds, lambda: store.progress().next_span != before)
            self.work(chance.uniform(0, 0.02 * self.life_seconds))
        if self.has_caught_up():
            self.life_seconds = time.monotonic() - began
        elif self.life_seconds is None:
            sys.exit("Gave up waiting for the first release.")
        else:
            self.kill(side)
            self.kills[side] += 1
            self.life_seconds *= 1.1  # so that kills reach the end of the work too
        self.look()

    def kill(self, side: str) -> None:
        process = self.running.pop(side)
        process.kill()
        process.join()

    def kills_made(self) -> dict[str, int]:
        return {f"kills of the {side}": self.kills[side] for side in SIDES}

    def run(self, chance: random.Random, kills: int) -> dict[str, int]:
        try:
            while self.kills.total() < kills:
                self.turn(chance)
                print(f"{self.kills.total()} kills", end="\r", file=sys.stderr)
            self.revive()
            return self.finish(self.running["leader"])
        finally:
            for side in list(self.running):
                self.kill(side)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=100, help="half of them in each deployment")
    parser.add_argument("--seed", type=int, help="fixes the draws, though not the machine's pace")
    options = parser.parse_args()
    if options.kills < 2:
        parser.error("Give --kills of 2 or more.")
    chance, half = random.Random(options.seed), options.kills // 2
    secure = ["hushbeat_pipelines.secure.leading", "hushbeat_services.helper.app", "uvicorn"]
    FORKS.set_forkserver_preload([*PRELOADED, *secure])
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as name, Broker(Path(name) / "broker") as broker:
        noisy = SecureDeployment(Path(name), broker.address, "noisy", 1)
        exact = SecureDeployment(Path(name), broker.address, "exact", 10_000)
        results = {NOISY: noisy.run(chance, half)}
        results["ε = 10,000"] = exact.run(chance, options.kills - half)
    return report(results)


if __name__ == "__main__":
    sys.exit(main())
