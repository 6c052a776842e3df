"""The dashboard's first view on a week and on a year, and the job's writes under 50 readers.

    python benchmarks/dashboard.py

Both stores have 15-minute windows and 10 cohorts. Two more hold a month of fever-watch, in its own
9 cells and in 10,000. Their nodes hold typical sums with noise of the lock's scale, written
directly, since reading them costs the same whatever they say.
"""

import argparse
import json
import multiprocessing
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection
from multiprocessing.synchronize import Event
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np

from hushbeat_core.times import DAY, parse_time
from hushbeat_privacy.cohorts import Dimension, cell_names
from hushbeat_privacy.derive import derive
from hushbeat_releases.store import Level, Store
from hushbeat_schemas.files import load_plan
from hushbeat_schemas.locks import Lock
from hushbeat_services.dashboard.access import Access
from hushbeat_services.dashboard.app import create_app
from hushbeat_services.server import listen, serving

PLAN = Path(__file__).parents[1] / "examples" / "plans" / "city-pulse.toml"
DAILY_PLAN = PLAN.with_name("fever-watch.toml")
START = parse_time("2026-01-05")
READERS = 50
POLL_SECONDS = 0.5  # as the page does
WRITES_A_ROUND = 10


def write(store: Store, revision: int, start: int, stop: int, question: int = 0) -> float:
    """Release the windows [start, stop) of one day, and return the commit's seconds."""
    lock, window, day = store.lock, store.lock.plan.time.window, start // DAY * DAY
    reports = lock.plan.expected_reports(question) * (revision == 0)
    typical = lock.questions[question].reference.typical_features()
    leaf = np.tile(reports * typical, len(lock.plan.cohorts))
    leaves = np.tile(leaf.astype(np.int64), ((stop - day) // window, 1))
    noisy = np.random.default_rng().normal
    levels = [
        Level(level, day + due * window, noisy(sums, lock.noise_scales[question][level]).round())
        for level, due, sums in lock.strategy_of(question).nodes(leaves, (start - day) // window)
    ]
    began = time.perf_counter()
    store.write((question, revision), start, stop, levels)
    return time.perf_counter() - began


def fill(path: Path, lock: Lock, days: int) -> Store:
    store = Store.create(path, lock)
    store.begin(START)
    for day in range(START, START + days * DAY, DAY):
        for revision in range(len(lock.plan.time.delays)):
            for question in range(len(lock.questions)):
                write(store, revision, day, day + DAY, question)
    return store


def get(connection: HTTPConnection, path: str) -> bytes:
    connection.request("GET", path)
    response = connection.getresponse()
    if response.status != 200:
        raise RuntimeError(f"{path} gave {response.status}")
    return response.read()


def first_view(address: str, query: str) -> float:
    """Seconds for the page's three requests to a new server, which has nothing cached."""
    with (
        Store(address) as store,
        listen("127.0.0.1", 0) as listener,
        serving(create_app(store, Access()), listener) as url,
    ):
        connection = HTTPConnection(urlsplit(url).netloc)
        get(connection, "/healthz")
        began = time.perf_counter()
        for path in ("plan?cells=false", "status", f"board?{query}"):
            get(connection, f"/api/v1/{path}")
        seconds = time.perf_counter() - began
        connection.close()
        return seconds


def read(url: str, cohorts: tuple[str, ...], reading: Event, done: Event) -> None:
    def reader(number: int) -> None:
        time.sleep(POLL_SECONDS * number / READERS)
        cohort, shown = cohorts[number % len(cohorts)], None
        while not done.wait(POLL_SECONDS):
            if reading.is_set():
                connection = HTTPConnection(urlsplit(url).netloc)
                version = json.loads(get(connection, "/api/v1/status"))["version"]
                if version != shown:
                    get(connection, f"/api/v1/board?cohort={cohort}")
                shown = version
                connection.close()

    with ThreadPoolExecutor(READERS) as pool:
        list(pool.map(reader, range(READERS)))


@contextmanager
def readers(store: Store) -> Iterator[Event]:
    """A server and its readers, each in a process of its own. They read while the event is set."""
    command = [sys.executable, "-m", "hushbeat", "dashboard", store.address, "--port", "0"]
    context = multiprocessing.get_context("fork")
    reading, done = context.Event(), context.Event()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        assert server.stdout is not None
        url = server.stdout.readline().decode().strip()
        crowd = context.Process(target=read, args=(url, store.lock.plan.cohorts, reading, done))
        crowd.start()
        try:
            yield reading
        finally:
            done.set()
            crowd.join()
            server.terminate()
    if crowd.exitcode:
        raise RuntimeError("A reader failed.")


def time_writes(store: Store, rounds: int) -> dict[bool, list[float]]:
    """One window each second, in alternating rounds without readers and with them."""
    seconds: dict[bool, list[float]] = {False: [], True: []}
    start, window = store.progress().next_span[0, 0], store.lock.plan.time.window
    with readers(store) as reading:
        for crowded in (False, True) * rounds:
            (reading.set if crowded else reading.clear)()
            time.sleep(1)
            for _ in range(WRITES_A_ROUND):
                time.sleep(1)
                seconds[crowded].append(write(store, 0, start, start + window))
                start += window
    return seconds


def compare_cells(folder: Path, rounds: int) -> None:
    few = load_plan(DAILY_PLAN)
    dimensions = [
        Dimension(name=name, values=tuple(f"{name}-{n}" for n in range(count)), sizes=(1,) * count)
        for name, count in (("district", 1000), ("age", 10))
    ]
    changes = {"dimensions": tuple(dimensions), "cohorts": cell_names(dimensions)}
    many = load_plan(DAILY_PLAN).model_copy(update={**changes, "expected_devices": 50_000_000})
    with (
        fill(folder / "few.db", Lock.of(derive(few)), 30) as small,
        fill(folder / "many.db", Lock.of(derive(many)), 30) as large,
    ):
        pairs = [[first_view(s.address, "") for s in (small, large)] for _ in range(3 * rounds)]
    short, long = 1000 * np.median(pairs, axis=0)
    print("| view | 9 cells | 10,000 cells | ratio |\n|---|---|---|---|")
    print(f"| a month, daily | {short:.0f} ms | {long:.0f} ms | {long / short:.2f} |\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    cohorts = tuple(f"district-{number}" for number in range(10))
    lock = Lock.of(derive(load_plan(PLAN).model_copy(update={"cohorts": cohorts})))
    with (
        tempfile.TemporaryDirectory() as folder,
        fill(Path(folder, "week.db"), lock, 7) as week,
        fill(Path(folder, "year.db"), lock, 365) as year,
    ):
        compare_cells(Path(folder), rounds)
        print("| view | a week's store | a year's store | ratio |\n|---|---|---|---|")
        for label, query in (("first view", ""), ("the whole store", "range=all")):
            pairs = [
                [first_view(s.address, query) for s in (week, year)] for _ in range(3 * rounds)
            ]
            short, long = 1000 * np.median(pairs, axis=0)
            print(f"| {label} | {short:.0f} ms | {long:.0f} ms | {long / short:.2f} |", flush=True)
        seconds = time_writes(year, rounds)
    print(f"\n| the job's commit | no readers | {READERS} readers | ratio |\n|---|---|---|---|")
    for label, summary in (("median", statistics.median), ("slowest", max)):
        alone, crowded = (1000 * summary(seconds[key]) for key in (False, True))
        print(f"| {label} | {alone:.1f} ms | {crowded:.1f} ms | {crowded / alone:.2f} |")


if __name__ == "__main__":
    main()
