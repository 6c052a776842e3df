"""A rehearsal from start to end."""

import logging
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np

from hushbeat import deployments
from hushbeat.demo.aggregators import AggregatorPair
from hushbeat.simulating import MAX_DEVICES, MAX_WINDOWS, read_readings
from hushbeat.training.folds import FOLDS, names_left_out, two_populations
from hushbeat.training.loop import Folder, Watcher, run_loop
from hushbeat.training.scoring import Examples, scores
from hushbeat.training.unsealed import run_unsealed
from hushbeat_core.errors import UserError
from hushbeat_device_sim.delivery import Network
from hushbeat_device_sim.importers import Input, Readings
from hushbeat_privacy.caps import affordable_periods, device_periods
from hushbeat_privacy.derive import derive
from hushbeat_privacy.plan import Plan
from hushbeat_privacy.secure.aggregators import Aggregators
from hushbeat_privacy.spend import Spend
from hushbeat_releases.models import ModelReader
from hushbeat_releases.store import Store
from hushbeat_schemas.files import File, plan_in, save_lock
from hushbeat_schemas.locks import Lock
from hushbeat_schemas.models import find_model

_PACK = 1000
_MANY_SEALED_REPORTS = 50_000  # they take minutes
_LOGGER = logging.getLogger(__name__)


def train(
    plan: File,
    *,
    devices: int,
    out: File,
    readings: Readings | Input | Sequence[Input] | None = None,
    periods: int = 1,
    question: str | None = None,
    fold: int = 1,
    late: float = 0.0,
    seed: int | None = None,
    unsealed: bool = False,
    stop: Event | None = None,
    watch: Watcher | None = None,
) -> dict[str, Any]:
    """Rehearse a plan's models in `out`, a new folder. Returns what `hushbeat train --json` prints.

    The plan is locked there for a fleet of `devices`, and a secure one with keys that are then
    deleted. `question` names the model to score. `seed` fixes the people only. `unsealed` leaves
    out a secure plan's cryptography, and with it the log and the aggregators.
    """
    _check_numbers(devices, periods, fold, seed)
    folder, network, stop = Folder.unused(Path(out)), Network(late, pack=_PACK), stop or Event()
    asked = plan_in(plan)
    if asked.device.trait:
        raise UserError("The plan has no model. Its learned table is trained by `hushbeat init`.")
    if unsealed and not asked.secure:
        raise UserError("--unsealed is for a plan with `[secure]`. Leave it out.")
    if unsealed and late:
        raise UserError("--unsealed has no log, so no report can be --late. Leave out one of them.")
    if isinstance(readings, Sequence) and not readings:
        readings = None
    if readings is None and fold != 1:
        raise UserError("--fold picks among the people of --readings. Give those, or leave it out.")
    real = readings if isinstance(readings, Readings | None) else read_readings(readings)
    with ExitStack() as stack:
        changes: dict[str, Any] = {"expected_devices": devices}
        pair = None
        if asked.secure:
            place = stack.enter_context(tempfile.TemporaryDirectory(prefix="hushbeat-train-"))
            pair = AggregatorPair(Path(place), lambda _: None)
            changes["secure"] = Aggregators(**pair.keys)
        lock = Lock.of(derive(asked.model_copy(update=changes)))
        number, learner = find_model(lock, question)
        windows, scored = _windows(lock, periods), lock.questions[number]
        people = two_populations(lock, devices, windows.start, real, fold, seed)
        trained, left_out = (Examples.of(own, scored, learner, windows) for own in people)
        if not (trained and left_out):
            raise UserError(
                f"None of the people {'left out' if trained else 'trained on'} has a window with "
                f"a target for {scored.name}. Give more --readings or --devices, or another --fold."
            )
        folder.lock.parent.mkdir(parents=True, exist_ok=True)
        save_lock(folder.lock, lock)
        deployments.init(folder.lock, folder.store)
        if unsealed:
            reports = run_unsealed(folder, people[0], windows, stop, watch)
        else:
            _warn_if_slow(lock.plan, periods)
            reports = run_loop(folder, people[0], windows, network, pair, stop, watch)
    with Store(folder.store) as store:
        model = ModelReader(store, scored.name).newest()
    folder.model.write_text(f"{model.text}\n", encoding="utf-8")
    return {
        "question": scored.name,
        "devices": devices,
        "reports": reports,
        "rounds": model.round,
        "stopped": model.round < len(windows),
        "people_left_out": None if real is None else len(names_left_out(real, fold)),
        **scores(learner, np.array(model.weights), trained, left_out),
        "weights": {one.name: w for one, w in zip(learner.statistics, model.weights, strict=True)},
        "store": str(folder.store),
    }


def _check_numbers(devices: int, periods: int, fold: int, seed: int | None) -> None:
    if not 1 <= devices <= MAX_DEVICES:
        raise UserError(f"Give the fleet's size with --devices, from 1 to {MAX_DEVICES:,}.")
    if periods < 1:
        raise UserError("--periods is out of range. Give 1 or more.")
    if not 1 <= fold <= FOLDS:
        raise UserError(f"--fold is out of range. Give 1 to {FOLDS}.")
    if seed is not None and seed < 0:
        raise UserError("A seed cannot be negative. Give 0 or more.")


def _warn_if_slow(plan: Plan, periods: int) -> None:
    reports = plan.expected_devices * plan.device.reports_per_period * periods
    if plan.secure and reports > _MANY_SEALED_REPORTS:
        _LOGGER.warning(
            "Sealing and verifying %s reports takes several milliseconds each. --unsealed trains "
            "the same model far sooner.",
            f"{reports:,}",
        )


def _windows(lock: Lock, periods: int) -> range:
    """The starts of the windows of the periods that have just ended, or of the plan's first."""
    clock = lock.plan.time
    caps = affordable_periods(lock, Spend()), device_periods(lock, Spend())
    for most, why in (
        (MAX_WINDOWS // clock.windows, f"A rehearsal takes at most {MAX_WINDOWS:,} windows"),
        *((cap, "The plan's lifetime cap would end the training early") for cap in caps),
    ):
        if most is not None and periods > most:
            raise UserError(f"{why}. Give --periods of {most:,} or fewer.")
    length = periods * clock.period
    start = max(clock.period_start(int(time.time())) - length, clock.origin)
    return range(start, start + length, clock.window)
