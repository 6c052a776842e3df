"""The closed loop: the fleet reports, the job releases, and the fleet takes the new models."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import Event
from typing import Self

from hushbeat import running
from hushbeat.demo.aggregators import AggregatorPair
from hushbeat_core.errors import UserError
from hushbeat_device_sim.delivery import Network
from hushbeat_device_sim.fleet import Fleet, ModelSource
from hushbeat_device_sim.population import Population
from hushbeat_device_sim.simulation import Simulation
from hushbeat_releases.models import ModelReader, model_names
from hushbeat_releases.store import Store
from hushbeat_transport.address import open_log

Watcher = Callable[[int, int], object]  # called with the windows done so far, and their total
_LOOK_SECONDS = 0.1  # a pair's processes send no news


@dataclass(frozen=True)
class Folder:
    """What a rehearsal leaves behind."""

    lock: Path
    log: Path
    store: Path
    model: Path

    @classmethod
    def unused(cls, path: Path) -> Self:
        if path.exists() and (not path.is_dir() or any(path.iterdir())):
            raise UserError(f"{path} is not an empty folder. Give an --out that is new or empty.")
        return cls(path / "plan.lock.json", path / "log", path / "store.db", path / "model.json")


def newest_models(store: Store) -> ModelSource:
    readers = {name: ModelReader(store, name) for name in model_names(store.lock)}
    return lambda name: readers[name].newest()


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
        log.prepare(replay=True, keep_seconds=time.keep_seconds)
        writer = stack.enter_context(closing(log.writer()))
        fleet = Fleet(store.lock, people, newest_models(store))
        simulation = Simulation(fleet, writer, windows.start, network)
        simulation.advance(windows.start)

        news, ended = Event(), Event()
        run: Callable[..., None] = partial(running.run, watch=lambda _: news.set())
        job = stack.enter_context(ThreadPoolExecutor(1, "job")).submit(
            pair.run if pair else run,
            folder.lock,
            log=folder.log,
            store=folder.store,
            since=windows.start,
            stop=ended,
        )
        stack.callback(ended.set)
        job.add_done_callback(lambda _: news.set())

        def await_job(until: int | None) -> None:
            """Until it has released all that is due at that Unix time, or has ended."""
            while not stop.is_set():
                news.clear()
                if job.done():
                    job.result()
                    return
                if until is not None and (store.progress().next_deadline or until) > until:
                    return
                news.wait(_LOOK_SECONDS)

        for done, start in enumerate(windows, 1):
            simulation.catch_up(time.window)
            await_job(start + time.window - time.offsets[1])
            if stop.is_set():
                return simulation.reports
            simulation.advance(start + time.window)
            if watch:
                watch(done, len(windows))
        simulation.seal()
        await_job(None)
        return simulation.reports
