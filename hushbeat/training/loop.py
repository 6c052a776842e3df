"""The closed loop: the fleet reports, the job releases, and the fleet takes the new models."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import Self

from hushbeat import running
from hushbeat.demo.aggregators import AggregatorPair
from hushbeat_core.errors import UserError
from hushbeat_device_sim.delivery import Network
from hushbeat_device_sim.fleet import Fleet
from hushbeat_device_sim.population import Population
from hushbeat_device_sim.simulation import Simulation
from hushbeat_releases.models import ModelReader, model_names
from hushbeat_releases.store import Store
from hushbeat_transport.address import open_log

Watcher = Callable[[int, int], object]  # called with the windows done so far, and their total
_LOOK_SECONDS = 0.03


@dataclass(frozen=True)
class Folder:
    """What a rehearsal leaves behind."""

    lock: Path
    log: Path
    store: Path

    @classmethod
    def unused(cls, path: Path) -> Self:
        if path.exists() and (not path.is_dir() or any(path.iterdir())):
            raise UserError(f"{path} is in use. Give an --out that is new or an empty folder.")
        return cls(path / "plan.lock.json", path / "log", path / "store.db")


def run_loop(
    folder: Folder,
    people: Population,
    windows: range,
    network: Network,
    pair: AggregatorPair | None,
    stop: Event,
    watch: Watcher | None,
) -> int:
    """Return the number of reports made. One job, or one `pair`, stays open throughout.

    A window's reports are made with the newest models that are due when it ends.
    """
    with ExitStack() as stack:
        store = stack.enter_context(Store(folder.store))
        time, log = store.lock.plan.time, open_log(str(folder.log), None)
        readers = {name: ModelReader(store, name) for name in model_names(store.lock)}
        fleet = Fleet(store.lock, people, lambda name: readers[name].newest())
        log.prepare(replay=True, keep_seconds=time.keep_seconds)
        writer = stack.enter_context(closing(log.writer()))
        simulation = Simulation(fleet, writer, windows.start, network)
        simulation.advance(windows.start)
        run: Callable[..., None] = pair.run if pair else running.run
        ended = Event()
        job = stack.enter_context(ThreadPoolExecutor(1, "job")).submit(
            run, folder.lock, log=folder.log, store=folder.store, since=windows.start, stop=ended
        )
        stack.callback(ended.set)
        for done, start in enumerate(windows, 1):
            simulation.catch_up(time.window)
            _await_releases(store, job, start + time.window - time.offsets[1], stop)
            if stop.is_set():
                return simulation.reports
            simulation.advance(start + time.window)
            if watch:
                watch(done, len(windows))
        simulation.seal()
        while not (stop.is_set() or wait([job], _LOOK_SECONDS).done):
            pass
        if not stop.is_set():
            job.result()
        return simulation.reports


def _await_releases(store: Store, job: Future[None], clock: int, stop: Event) -> None:
    """Wait for all that is due at that Unix time. An error of the job's is raised."""
    while not stop.is_set() and (store.progress().next_deadline or clock) <= clock:
        if wait([job], _LOOK_SECONDS).done:
            if not stop.is_set():
                job.result()
            return
