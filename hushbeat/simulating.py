"""Running a simulated fleet."""

import logging
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from threading import Event

from hushbeat.files import create_text
from hushbeat_core.errors import UnavailableError, UserError
from hushbeat_core.times import DAY, Instant, format_time, parse_optional_time
from hushbeat_device_sim import importers
from hushbeat_device_sim.delivery import Network
from hushbeat_device_sim.fleet import Fleet, ModelSource
from hushbeat_device_sim.importers import Input, Readings, ReadOptions
from hushbeat_device_sim.people import load_scenario, populate
from hushbeat_device_sim.people.scenario import Scenario
from hushbeat_device_sim.simulation import Simulation, Watcher
from hushbeat_device_sim.truth import TruthWriter
from hushbeat_device_sim.uplink import Route, Uplink
from hushbeat_privacy.clock import Time
from hushbeat_releases.models import ModelReader
from hushbeat_releases.store import Address, Store
from hushbeat_schemas.files import File, load_lock
from hushbeat_schemas.locks import Lock
from hushbeat_schemas.models import Model, model_names
from hushbeat_transport.address import open_log
from hushbeat_transport.log import Log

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
    log: File | None = None,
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
    ohttp_relay: str | None = None,
    gateway_key: File | None = None,
    issuer: str | None = None,
    identity_key: File | None = None,
    ca_file: File | None = None,
    models: Address | None = None,
    stop: Event | None = None,
    watch: Watcher | None = None,
) -> int:
    """Send a fleet's reports to a log or a gateway, and return how many were made.

    With `since` and `until` it writes that span at full speed and seals the log. Otherwise it
    follows the clock until `until`, or until `stop` is set. `seed` fixes the people only.
    Both times are on the plan's clock.

    With `ohttp_relay` in place of `log`, a live fleet takes the way of real devices. `models` is
    a store whose newest models a live fleet holds. The options are those of `hushbeat simulate`.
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
    if (log is None) == (ohttp_relay is None):
        raise UserError("The reports need one place to go. Give --log or --ohttp-relay.")
    target: Log | Uplink
    if ohttp_relay is None:
        for_a_gateway = (gateway_key, issuer, identity_key, ca_file)
        if any(option is not None for option in for_a_gateway):
            raise UserError(
                "--gateway-key, --issuer, --identity-key and --ca-file are for a gateway. "
                "Give --ohttp-relay in place of --log."
            )
        target = _open_log(str(log), kafka_config, replay)
    else:
        if replay or corrupt or pack is not None or kafka_config is not None:
            raise UserError(
                "A gateway takes whole reports, live and one at a time. Leave out --since, "
                "--corrupt, --pack and --kafka-config, or give --log in place of --ohttp-relay."
            )
        if gateway_key is None:
            raise UserError("--ohttp-relay needs the gateway's public key. Give --gateway-key.")
        files = (None if file is None else Path(file) for file in (identity_key, ca_file))
        target = Uplink(lock, devices, Route(ohttp_relay, str(gateway_key), issuer, *files), stop)
    if pack is None:
        pack = 1 if log is None or "://" in str(log) else _FOLDER_PACK
    network = Network(late, duplicates, corrupt, pack)
    source = None if models is None else _newest_models(models, lock, replay)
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
    fleet = Fleet(lock, people, source)
    _check_zones(fleet, start, end or start)
    if story is not None:
        _warn_of_missed_events(story, start, end)

    with ExitStack() as stack:
        sink = None if truth is None else TruthWriter(stack.enter_context(create_text(truth)), lock)
        if isinstance(target, Uplink):
            stack.enter_context(closing(target)).open(start, end)
            simulation = Simulation(fleet, target, start, network, sink)
            simulation.live(end, stop, partial(_watch_uplink, target, watch))
            target.flush()
            return simulation.reports
        target.prepare(replay=replay, keep_seconds=lock.plan.time.keep_seconds)
        writer = stack.enter_context(closing(target.writer()))
        simulation = Simulation(fleet, writer, start, network, sink)
        if replay and end is not None:
            simulation.advance(end, watch, stop)
            simulation.seal()
        else:
            simulation.live(end, stop, watch)
    return simulation.reports


def _open_log(address: str, kafka_config: File | None, replay: bool) -> Log:
    log = open_log(address, None if kafka_config is None else Path(kafka_config))
    found = log.state()
    if replay and found and found.replay and found.oldest_ms is not None:
        what = "is sealed" if found.sealed_until else "holds an unfinished span"
        raise UserError(f"The log {log.address} {what}. Give a new folder or topic.")
    return log


def _watch_uplink(uplink: Uplink, watch: Watcher | None, now: int, reports: int) -> None:
    uplink.check()
    if watch:
        watch(now, reports)


def _newest_models(address: Address, lock: Lock, replay: bool) -> ModelSource:
    if replay:
        raise UserError(
            "A past span would not wait for --models to learn. Leave out --since, or use "
            "`hushbeat train`."
        )
    store = Store(address)
    store.require(lock)
    names = model_names(lock)
    if not names:
        raise UserError(f"The plan {lock.plan.name} has no model. Leave out --models.")
    readers = {name: ModelReader(store, name) for name in names}

    def newest(name: str) -> Model | None:
        try:
            return readers[name].newest()
        except UnavailableError as error:
            _LOGGER.warning("%s Devices keep the model that they have.", error)
            return None

    return newest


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
