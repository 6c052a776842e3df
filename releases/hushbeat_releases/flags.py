"""A store's flags for any statistics and groups, with an account of what was tested."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from hushbeat_core.errors import UserError
from hushbeat_core.times import format_time
from hushbeat_privacy.cohorts import FLEET
from hushbeat_privacy.statistics import Statistic
from hushbeat_releases.blocks import is_first_version_mean, question_of
from hushbeat_releases.changes import Change, Tested, search
from hushbeat_releases.flag_method import FALSE_ALARM_CHANCE, Method, flaggable
from hushbeat_releases.groups import Groups
from hushbeat_releases.rows import DECIMALS, check_span, check_statistics
from hushbeat_releases.store import Store
from hushbeat_schemas.locks import Lock


def flag_report(
    store: Store,
    statistics: Sequence[str] | None = None,
    cohorts: Sequence[str] | None = None,
    by: Sequence[str] = (),
    since: int | None = None,
    until: int | None = None,
) -> dict[str, Any]:
    """By default for all that can be flagged, in every cell, roll-up and the fleet, at any time."""
    lock, cells = store.lock, store.lock.plan.cells
    check_span(since, until)
    methods = chosen_methods(lock, statistics)
    if cohorts is None and not by:
        cohorts = (*cells.names, *cells.roll_ups, FLEET)
    groups = Groups.chosen(cells, cohorts, by)
    together: dict[tuple[int, int], dict[Statistic, Method]] = defaultdict(dict)
    for statistic, method in methods.items():
        together[question_of(lock, statistic), method.cycle_seconds][statistic] = method
    changes: list[Change] = []
    tested: dict[str, list[Tested]] = defaultdict(list)
    for some in together.values():
        found = search(store, some, groups, since or 0, 2**32 if until is None else until)
        changes += found.changes
        for one in found.tested:
            tested[one.statistic].append(one)
    chances = len({is_first_version_mean(lock, statistic) for statistic in methods})
    return {
        "clock": lock.plan.time.clock,
        "false_alarm_chance": FALSE_ALARM_CHANCE * chances,
        "groups": len(groups),
        "flags": [_flag(one) for one in sorted(changes, key=lambda one: one.end, reverse=True)],
        "tested": [_account(one, method, tested[one.name]) for one, method in methods.items()],
    }


def chosen_methods(lock: Lock, names: Sequence[str] | None) -> dict[Statistic, Method]:
    """The tests of the statistics with these names, or of all that can be flagged."""
    methods = flaggable(lock)
    if names is None:
        return methods
    known = {one.name: one for question in lock.questions for one in question.collector.statistics}
    check_statistics(names, known)
    for name in names:
        if known[name].part is not None:
            raise UserError(
                f"{name} is a curve, with a value for each part of a period, and is not flagged. "
                "Read it with `hushbeat export`."
            )
        if known[name] not in methods:
            raise UserError(
                f"{name} has no usual least change, so it is not flagged. "
                "Give it one under `flags.least_change` in a plan of version 2."
            )
    return {statistic: method for statistic, method in methods.items() if statistic.name in names}


def _flag(change: Change) -> dict[str, Any]:
    return {
        "cohort": change.cohort,
        "statistic": change.statistic,
        "start": format_time(change.start),
        "end": format_time(change.end),
        "change": round(change.size, DECIMALS),
    }


def _account(statistic: Statistic, method: Method, tested: list[Tested]) -> dict[str, Any]:
    best = min(tested, key=lambda one: one.detectable, default=None)
    return {
        "statistic": statistic.name,
        "unit": statistic.unit,
        "least_change": method.smallest_change,
        "cycle_seconds": method.cycle_seconds,
        "block_seconds": method.block_seconds,
        "z": round(method.z, DECIMALS),
        "compared": sum(one.blocks for one in tested),
        "detectable_change": best and round(best.detectable, DECIMALS),
        "clearest_cohort": best and best.clearest,
    }
