"""Running a simulated fleet."""

import logging
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from threading import Event

from hushbeat.files import create_text
from hushbeat_core.errors import UserError
from hushbeat_core.times import DAY, Instant, format_time, parse_optional_time
from hushbeat_device_sim import importers
from hushbeat_device_sim.delivery import Network
from hushbeat_device_sim.fleet import Fleet
from hushbeat_device_sim.importers import Input, Readings, ReadOptions
from hushbeat_device_sim.people import load_scenario, populate
from hushbeat_device_sim.people.scenario import Scenario
from hushbeat_device_sim.simulation import Simulation, Watcher
from hushbeat_device_sim.truth import TruthWriter
from hushbeat_privacy.clock import Time
from hushbeat_schemas.files import File, load_lock
from hushbeat_transport.address import open_log

MAX_DEVICES = 100_000_000
MAX_WINDOWS = 1_000_000
_FOLDER_PACK = 1000
_LOGGER = logging.getLogger(__name__)


def read_readings(
    readings: Input | Sequence[Input],
    *,
    timezone: str | None = None,
    date_order: str | None = None,
    time_column: str | None = None,
    bpm_column: str | None = None,
    person_column: str | None = None,
    recorded: str | None = None,
) -> Readings:
    """The heart rates and daily signals in files, folders, archives, Arrow tables or data frames.

    The options are those of `hushbeat readings`. Each note is logged as a warning.
    """
    options = ReadOptions(timezone, date_order, time_column, bpm_column, person_column, recorded)
    found = importers.read_readings(readings, options)
    for note in found.notes():
        _LOGGER.warning("%s", note)
    return found


def simulate(
    plan: File,
    *,
    log: File,
    devices: int | None = None,
    since: Instant | None = None,
    until: Instant | None = None,
    readings: Readings | Input | Sequence[Input] | None = (),
    scenario: File | None = None,
    truth: File | None = None,
    seed: int | None = None,
    late: float = 0.0,
    duplicates: float = 0.0,
    corrupt: float = 0.0,
    pack: int | None = None,
    kafka_config: File | None = None,
    stop: Event | None = None,
    watch: Watcher | None = None,
) -> int:
    """Send a fleet's reports to a log, and return how many were made.

    With `since` and `until` it writes that span at full speed and seals the log. Otherwise it
    follows the clock until `until`, or until `stop` is set. `seed` fixes the people only.
    Both times are on the plan's clock.
    """
    lock, stop = load_lock(plan), stop or Event()
    start, end = parse_optional_time(since), parse_optional_time(until)
    replay, clock = start is not None, lock.plan.time
    if start is None:
        start = clock.floor(int(time.time()) + clock.offsets[0], clock.window)
    start = _from_origin(clock, start, end)
    _check_span(clock.ceil(start, clock.window), end, clock.window, replay)
    story = None if scenario is None else load_scenario(Path(scenario))
    if devices is None and story is not None:
        devices = story.devices
    if devices is None or not 1 <= devices <= MAX_DEVICES:
        raise UserError(f"Give the fleet's size with --devices, from 1 to {MAX_DEVICES:,}.")
    if seed is not None and seed < 0:
        raise UserError("A seed cannot be negative. Give 0 or more.")
    if pack is None:
        pack = 1 if "://" in str(log) else _FOLDER_PACK
    network = Network(late, duplicates, corrupt, pack)
    target = open_log(str(log), None if kafka_config is None else Path(kafka_config))
    found = target.state()
    if replay and found and found.replay and found.oldest_ms is not None:
        what = "is sealed" if found.sealed_until else "holds an unfinished span"
        raise UserError(f"The log {target.address} {what}. Give a new folder or topic.")
    real = None
    if isinstance(readings, Readings):
        real = readings
    elif readings is not None and not (isinstance(readings, Sequence) and not readings):
        real = read_readings(readings)
    people = populate(
        lock.plan.cells,
        devices,
        start=start,
        seed=seed,
        readings=real,
        scenario=story,
        local_clock=clock.clock == "local",
        signals={one.name: one for question in lock.questions for one in question.signals},
        share_with_value=lock.plan.expected_share_worn,
    )
    fleet = Fleet(lock, people)
    _check_zones(fleet, start, end or start)
    if story is not None:
        _warn_of_missed_events(story, start, end)

    with ExitStack() as stack:
        sink = None if truth is None else TruthWriter(stack.enter_context(create_text(truth)), lock)
        target.prepare(replay=replay, keep_seconds=lock.plan.time.keep_seconds)
        writer = stack.enter_context(closing(target.writer()))
        simulation = Simulation(fleet, writer, start, network, sink)
        if replay and end is not None:
            simulation.advance(end, watch, stop)
            simulation.seal()
        else:
            simulation.live(end, stop, watch)
    return simulation.reports


def _warn_of_missed_events(scenario: Scenario, start: int, end: int | None) -> None:
    """An event before the start is not missed, since it can move the baselines."""
    for number, event in enumerate(scenario.events, 1):
        if end is not None and (since := event.since.at(start)) >= end:
            _LOGGER.warning(
                "The event %s begins at %s, when the simulation is over.%s",
                event.name or number,
                format_time(since),
                " Its times count from the simulation's start." * event.since.relative,
            )


def _from_origin(clock: Time, start: int, end: int | None) -> int:
    if start >= clock.origin:
        return start
    origin = format_time(clock.origin)
    if end is not None and end <= clock.origin:
        raise UserError(
            f"The plan's `time.origin` is {origin}, and no window lies before it. "
            "Give an --until after that."
        )
    _LOGGER.warning("The simulation starts at the plan's origin, %s.", origin)
    return clock.origin


def _check_zones(fleet: Fleet, start: int, end: int) -> None:
    """Find a zone that the plan does not admit before any report is sent, summer time included."""
    for instant in (*range(start, min(end, start + 366 * DAY), 7 * DAY), end):
        fleet.offsets(instant)


def _check_span(start: int, end: int | None, window: int, replay: bool) -> None:
    if end is None:
        if replay:
            raise UserError("A past span needs an end. Add --until, or leave out --since for live.")
    elif end <= start:
        raise UserError(
            "No window starts in that span. Give a --since that is earlier than --until."
        )
    elif replay and end - start > MAX_WINDOWS * window:
        raise UserError(f"That span has over {MAX_WINDOWS:,} windows. Simulate a shorter one.")
