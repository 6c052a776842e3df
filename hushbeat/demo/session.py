"""A demo from start to end: one day at full speed, then live at a quickened pace."""

import time
from contextlib import ExitStack
from pathlib import Path
from threading import Event

from rich.console import Console

from hushbeat import deployments
from hushbeat.demo.city import City, running_city
from hushbeat.demo.folder import Folder, fresh_folder
from hushbeat.demo.plan import plan_text
from hushbeat.demo.report import show_day
from hushbeat.files import output
from hushbeat_core.times import DAY
from hushbeat_device_sim.importers import Readings
from hushbeat_releases.export import write_csv
from hushbeat_releases.rows import Query, row_chunks


def run_demo(
    devices: int, readings: Readings | None, out: Path, serve: bool, port: int | None, stop: Event
) -> None:
    notes = _console(stderr=True)
    start = int(time.time()) // DAY * DAY - DAY
    with ExitStack() as stack:
        if serve:
            from hushbeat.demo import live

            listener = stack.enter_context(live.listen(port))
        folder = stack.enter_context(fresh_folder(out, plan_text(devices, readings)))
        notes.print("1/3 Locking the plan: solving the devices' table and sizing the noise")
        lock = deployments.init(folder.plan, folder.store)
        whose = "" if readings is None else ", each replaying a day from your files"
        notes.print(f"2/3 Simulating a day of {devices:,} devices{whose}")
        city = stack.enter_context(running_city(folder, lock, devices, start, readings, stop))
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


def _console(*, stderr: bool) -> Console:
    console = Console(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=stderr)
    console.width = min(console.width, 100)
    return console


def _export(city: City, folder: Folder) -> None:
    with output(folder.releases) as file:
        write_csv(row_chunks(city.store, Query()), file)
