"""Locking a plan, and what to warn its operator of."""

import logging
import time
from pathlib import Path
from typing import TYPE_CHECKING

from hushbeat_privacy.capacity import load_warnings
from hushbeat_privacy.caps import cap_warnings
from hushbeat_privacy.clock_warnings import clock_warnings
from hushbeat_privacy.measurement_warnings import measurement_warnings
from hushbeat_privacy.plan import Plan
from hushbeat_privacy.secure.stand_ins import has_stand_in
from hushbeat_privacy.spend import Spend
from hushbeat_schemas.files import File, is_lock_file, load_lock, load_plan, lock_path
from hushbeat_schemas.locks import Lock

if TYPE_CHECKING:
    from hushbeat_device_sim.importers import Readings

_LOGGER = logging.getLogger(__name__)
_STAND_IN_KEYS = (
    "`[secure]` still has a stand-in for a key, so nobody could open this plan's reports. Put in "
    "the public line from each organisation's `hushbeat keygen` before you lock it for use."
)


def lock_of(path: File, readings: "Readings | None" = None) -> Lock:
    """The plan's lock file if it has one, and otherwise what `init` would derive.

    A learned table is then trained on `readings`, or else on the built-in people.
    """
    if is_lock_file(path) or (Path(path).name and lock_path(path).exists()):
        return load_lock(path)
    plan = load_plan(path)
    from hushbeat_privacy.derive import derive

    if plan.device.trait is None:
        return Lock.of(derive(plan))
    from hushbeat.trait_people import sample_of

    return Lock.of(derive(plan, sample_of(plan, readings)))


def plan_warnings(plan: Plan) -> list[str]:
    """Of weak budgets, of missing keys, and of times and limits that may be mistaken."""
    stand_ins = [_STAND_IN_KEYS] if has_stand_in(plan.secure) else []
    doubts = [*clock_warnings(plan, int(time.time())), *measurement_warnings(plan)]
    return [*plan.warnings(), *doubts, *stand_ins]


def warn_about(plan: Plan) -> None:
    for warning in plan_warnings(plan):
        _LOGGER.warning("%s", warning)


def warn_about_deployment(lock: Lock, inherited: Spend) -> None:
    """Warn of caps that end the data soon, and of a load that the job cannot carry."""
    for warning in (*cap_warnings(lock, inherited), *load_warnings(lock)):
        _LOGGER.warning("%s", warning)
