"""The demo's fleet and job, joined by a replay log whose clock the fleet sets."""

import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from threading import Event
from typing import Any

from hushbeat import running
from hushbeat.demo.aggregators import AggregatorPair
from hushbeat.demo.folder import Folder
from hushbeat.demo.truth import TrueMeans
from hushbeat.files import create_text
from hushbeat_device_sim.delivery import Network
from hushbeat_device_sim.fleet import Fleet
from hushbeat_device_sim.importers import Readings
from hushbeat_device_sim.people import populate
from hushbeat_device_sim.people.scenario import Scenario
from hushbeat_device_sim.simulation import Simulation
from hushbeat_releases.store import Store
from hushbeat_schemas.locks import Lock
from hushbeat_transport.address import open_log
from hushbeat_transport.folder.disk import file_numbers, numbered_path
from hushbeat_transport.folder.segments import read_header
from hushbeat_transport.log import Log

LATE_SHARE = 0.1
# It strikes the plan's last cohort.
FEVER: dict[str, Any] = {"name": "fever", "since": "31h", "until": "39h", "bpm": 5}
_LOOK_SECONDS = 0.05


@dataclass
class City:
    store: Store
    truth: TrueMeans
    start: int
    simulation: Simulation
    log: Log
    _log_folders: list[Path]
    _job: Future[None]
    _stop: Event

    def now(self) -> int:
        """The simulated clock."""
        return self.simulation.time + self.store.lock.plan.time.grace

    def simulate(self, until: int) -> None:
        self.simulation.advance(until, stop=self._stop)
        self.simulation.catch_up(self.store.lock.plan.time.grace)

    def await_releases(self, lag: int = 0) -> None:
        """Wait until the job has released what was due `lag` seconds ago. Its error is raised."""
        due = self.now() - lag
        while (
            not self._stop.is_set() and (self.store.progress().next_deadline or self.start) <= due
        ):
            if wait([self._job], _LOOK_SECONDS).done:
                self._job.result()
                return

    def finish(self) -> None:
        """Let the last late reports arrive, and wait for the final revisions."""
        self.simulation.seal()
        self._job.result()

    def trim_log(self) -> None:
        """Drop what the job can no longer need, as a broker's retention would."""
        oldest_ms = 1000 * (self.simulation.time - self.store.lock.plan.time.keep_seconds)
        for folder in self._log_folders:
            for number, following in pairwise(file_numbers(folder)):
                header = read_header(folder, following)
                if header is None or header.first_ms >= oldest_ms:
                    break
                numbered_path(folder, number).unlink()


@contextmanager
def running_city(
    folder: Folder,
    lock: Lock,
    devices: int,
    start: int,
    readings: Readings | None,
    stop: Event,
    pair: AggregatorPair | None = None,
) -> Iterator[City]:
    """Start the job, or a secure plan's `pair`, on an empty log.

    Leaving sets `stop`, and removes the log.
    """
    time = lock.plan.time
    fever = {**FEVER, "cohorts": [lock.plan.cohorts[-1]]}
    story = Scenario.model_validate({"version": 1, "events": [fever]})
    people = populate(lock.plan.cohorts, devices, start=start, readings=readings, scenario=story)
    with ExitStack() as stack:
        place = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hushbeat-demo-")))
        log = open_log(str(place), None)
        log.prepare(replay=True, keep_seconds=time.keep_seconds)
        writer = stack.enter_context(closing(log.writer()))
        truth = TrueMeans(stack.enter_context(create_text(folder.truth)), lock)
        network = Network(late=LATE_SHARE if time.revisions else 0, pack=1000)
        simulation = Simulation(Fleet(lock, people), writer, start, network, truth)
        simulation.advance(start)
        store = stack.enter_context(Store(folder.store))
        run: Callable[..., None] = pair.run if pair else running.run
        job = stack.enter_context(ThreadPoolExecutor(1, "job")).submit(
            run, folder.plan, log=place, store=folder.store, since=start, stop=stop
        )
        stack.callback(stop.set)
        logs = [place, *(pair.share_logs if pair else ())]
        yield City(store, truth, start, simulation, log, logs, job, stop)
