"""The demo's live part: the dashboard, over a fleet and a job that go on at a quickened pace."""

import math
import socket
import time
from collections.abc import Callable
from threading import Event

from hushbeat.demo.city import FEVER, City
from hushbeat_core.errors import UserError
from hushbeat_core.times import DAY, describe_duration, parse_duration
from hushbeat_releases.changes import detectable_change
from hushbeat_services import server
from hushbeat_services.dashboard.access import Access
from hushbeat_services.dashboard.app import create_app
from hushbeat_services.dashboard.flags import SMALLEST_CHANGE_BPM
from hushbeat_services.dashboard.source import Simulated

DASHBOARD_PORT = 8050
LIVE_DAYS = 30
SECONDS_A_WINDOW = 2.0


def listen(port: int | None) -> socket.socket:
    try:
        return server.listen("127.0.0.1", DASHBOARD_PORT if port is None else port)
    except UserError:
        if port is not None:
            raise
        return server.listen("127.0.0.1", 0)


def go_live(city: City, listener: socket.socket, say: Callable[[str], object], stop: Event) -> None:
    """Returns once `stop` is set."""
    plan, ended = city.store.lock.plan, Event()
    window = plan.time.window
    pace = ", or as fast as its reports can be verified" if plan.secure else ""
    struck = "the oldest cohort" if len(plan.cohorts) > 1 else "everyone"
    simulated = Simulated(city.now, city.truth.mean, lambda: not ended.is_set())
    with server.serving(create_app(city.store, Access(), simulated), listener) as url:
        say(
            f"\nThe fleet goes on: {describe_duration(window)} every {SECONDS_A_WINDOW:g} seconds"
            f"{pace}. On its second morning a fever adds {FEVER['bpm']} bpm to {struck}."
        )
        if warning := _fever_warning(city):
            say(warning)
        say(f"Open {url} to watch. Ctrl-C stops it.")
        due = time.monotonic()
        while city.simulation.time < city.start + LIVE_DAYS * DAY:
            due = max(due + SECONDS_A_WINDOW, time.monotonic())
            if stop.wait(due - time.monotonic()):
                return
            city.simulate(city.simulation.time + window)
            city.await_releases()
            city.trim_log()
        city.finish()
        ended.set()
        say(f"The fleet stops here, after {LIVE_DAYS} simulated days. The page stays up.")
        while not stop.wait(0.5):
            pass


def _fever_warning(city: City) -> str | None:
    """Why the fever may get no flag, judged by the noise in the same hours of the first day."""
    since, until = (city.start + parse_duration(FEVER[key]) - DAY for key in ("since", "until"))
    cohort = city.store.lock.plan.cohorts[-1]
    needed = detectable_change(
        city.store, city.truth.statistic, SMALLEST_CHANGE_BPM, cohort, since, until
    )
    if needed <= FEVER["bpm"]:
        return None
    why = (
        f"a change there needs about {math.ceil(needed)} bpm to stand clear of the noise"
        if math.isfinite(needed)
        else "the noise drowns that cohort's mean in those hours"
    )
    return f"This fleet is too small to be sure of a flag for it: {why}. Try more --devices."
