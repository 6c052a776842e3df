"""A demo from start to end: one day at full speed, then live at a quickened pace."""

import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from threading import Event

from rich.console import Console
from rich.progress import track

from hushbeat import deployments
from hushbeat.demo.aggregators import AggregatorPair
from hushbeat.demo.city import City, running_city
from hushbeat.demo.folder import Folder, fresh_folder
from hushbeat.demo.plan import plan_text, secure_plan_text
from hushbeat.demo.report import show_day
from hushbeat.files import output
from hushbeat_core.times import DAY
from hushbeat_device_sim.importers import Readings
from hushbeat_releases.export import write_csv
from hushbeat_releases.rows import Query, row_chunks

_WINDOWS_AHEAD = 3  # of the aggregators, that the fleet may be


def run_demo(
    devices: int,
    readings: Readings | None,
    out: Path,
    serve: bool,
    port: int | None,
    stop: Event,
    secure: bool = False,
) -> None:
    notes = _console(stderr=True)
    start = int(time.time()) // DAY * DAY - DAY
    with ExitStack() as stack:
        if serve:
            from hushbeat.demo import live

            listener = stack.enter_context(live.listen(port))
        pair = None
        if secure:
            place = stack.enter_context(tempfile.TemporaryDirectory(prefix="hushbeat-demo-"))
            pair = AggregatorPair(Path(place), lambda text: notes.print(f"    {text}"))
            text = secure_plan_text(devices, readings, pair.keys)
        else:
            text = plan_text(devices, readings)
        folder = stack.enter_context(fresh_folder(out, text))
        notes.print("1/3 Locking the plan: solving the devices' table and sizing the noise")
        lock = deployments.init(folder.plan, folder.store)
        whose = "" if readings is None else ", each replaying a day from your files"
        notes.print(f"2/3 Simulating a day of {devices:,} devices{whose}")
        city = stack.enter_context(running_city(folder, lock, devices, start, readings, stop, pair))
        if secure:
            _seal_and_verify(city, devices, notes, stop)
        else:
            city.simulate(start + DAY)
            notes.print("3/3 Running the Beam job: check, de-duplicate, sum, add noise")
        if serve:
            city.await_releases()
        else:
            city.finish()
        if stop.is_set():
            notes.print("Stopped before the day was released.")
            return
        _export(city, folder)
        show_day(city, devices, _console(stderr=False))
        notes.print(f"The plan, its lock, the store, releases.csv and truth.csv are in {out}")
        if serve:
            live.go_live(city, listener, notes.print, stop)
            _export(city, folder)


def _seal_and_verify(city: City, devices: int, notes: Console, stop: Event) -> None:
    """Window by window, so that the fleet and both aggregators work side by side."""
    window = city.store.lock.plan.time.window
    ends = range(city.start + window, city.start + DAY + 1, window)
    notes.print(
        f"3/3 Sealing {devices * len(ends):,} reports. Two aggregators verify them, and each sums "
        "its shares and adds noise"
    )
    for end in track(ends, "   ", console=notes, transient=True, disable=not notes.is_terminal):
        if stop.is_set():
            return
        city.simulate(end)
        city.await_releases(lag=_WINDOWS_AHEAD * window)


def _console(*, stderr: bool) -> Console:
    console = Console(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=stderr)
    console.width = min(console.width, 100)
    return console


def _export(city: City, folder: Folder) -> None:
    with output(folder.releases) as file:
        write_csv(row_chunks(city.store, Query()), file)
