"""A chain's flags for any statistics and groups, with an account of what was tested."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from hushbeat_core.errors import UserError
from hushbeat_core.times import format_time
from hushbeat_privacy.cohorts import FLEET
from hushbeat_privacy.statistics import Statistic
from hushbeat_releases.blocks import is_first_version_mean, question_of
from hushbeat_releases.chain import Chain
from hushbeat_releases.chain_notes import missing_predecessor, missing_successor, notes
from hushbeat_releases.changes import Change, Findings, Tested, search
from hushbeat_releases.continuity import meanings, same_group, same_statistics
from hushbeat_releases.flag_method import FALSE_ALARM_CHANCE, Method, flaggable
from hushbeat_releases.groups import Groups
from hushbeat_releases.rows import DECIMALS, chain_groups, check_span, check_statistics
from hushbeat_releases.store import Store
from hushbeat_schemas.locks import Lock


def flag_report(
    source: Store | Chain,
    statistics: Sequence[str] | None = None,
    cohorts: Sequence[str] | None = None,
    by: Sequence[str] = (),
    since: int | None = None,
    until: int | None = None,
) -> dict[str, Any]:
    """By default for all that can be flagged, in every cell, roll-up and the fleet, at any time."""
    chain = Chain.of(source)
    check_span(since, until)
    methods = _methods_by_plan(chain, statistics)
    groups = _groups_by_plan(chain, cohorts, by)
    found = search_plans(chain, methods, groups, since or 0, 2**32 if until is None else until)
    newest = {one.name: (one, method) for plan in methods for one, method in plan.items()}
    chances = max(
        len({is_first_version_mean(lock, statistic) for statistic in plan})
        for lock, plan in zip(chain.locks, methods, strict=True)
    )
    report = {
        "clock": chain.newest.lock.plan.time.clock,
        "false_alarm_chance": FALSE_ALARM_CHANCE * chances,
        "groups": len({name for some in groups for name in some.names}),
        "flags": [_flag(one) for one in found.changes],
        "tested": [
            _account(*test, [one for one in found.tested if one.statistic == name])
            for name, test in newest.items()
        ],
    }
    left_out = [*missing_predecessor(chain, since), *missing_successor(chain, until)]
    if len(chain.stores) == 1 and not left_out:
        return report
    return {**report, "notes": [*notes(chain, statistics), *left_out]}


def search_chain(
    source: Store | Chain,
    statistics: Sequence[str] | None = None,
    cohorts: Sequence[str] | None = None,
    by: Sequence[str] = (),
    since: int = 0,
    until: int = 2**32,
    max_blocks: int = 2**32,
) -> Findings:
    """`changes.search` under every plan, each with its own test, for what `flag_report` takes.

    A change that lasts through a hand-over is one change. `max_blocks` holds for each plan.
    """
    chain = Chain.of(source)
    methods, groups = _methods_by_plan(chain, statistics), _groups_by_plan(chain, cohorts, by)
    return search_plans(chain, methods, groups, since, until, max_blocks)


def search_plans(
    chain: Chain,
    methods: Sequence[dict[Statistic, Method]],
    groups: Sequence[Groups],
    since: int,
    until: int,
    max_blocks: int = 2**32,
) -> Findings:
    """For each plan of the chain, these tests of its statistics in these of its groups."""

    def under(index: int, since: int, until: int) -> list[Findings]:
        together: dict[tuple[int, int], dict[Statistic, Method]] = defaultdict(dict)
        for one, method in methods[index].items():
            together[question_of(chain.locks[index], one), method.cycle_seconds][one] = method
        return [
            search(chain.through(index), some, groups[index], since, until, max_blocks)
            for some in together.values()
        ]

    found = [under(index, since, until) for index in range(len(chain.stores))]
    changes = [[change for one in plan for change in one.changes] for plan in found]

    def follow(index: int, second: int) -> None:
        beyond = (change for one in under(index, second, second + 1) for change in one.changes)
        changes[index] = list(dict.fromkeys([*changes[index], *beyond]))

    hand_overs = list(enumerate(chain.hand_overs))
    for index, at in hand_overs:
        if at >= until and any(change.end == at for change in changes[index]):
            follow(index + 1, at)
    for index, at in reversed(hand_overs):
        if at <= since and any(change.start == at for change in changes[index + 1]):
            follow(index, at - 1)
    whole = [one for one in _joined(chain, changes) if one.start < until and one.end > since]
    whole.sort(key=lambda one: one.end, reverse=True)
    every = [one for plan in found for one in plan]
    return Findings(
        max((one.since for one in every), default=since),
        sum(one.compared for one in every),
        whole,
        [tested for one in every for tested in one.tested],
    )


def _joined(chain: Chain, by_plan: Sequence[list[Change]]) -> list[Change]:
    """With each change that a hand-over cut in two made whole, under its later names."""
    changes = list(by_plan[0])
    for index, at in enumerate(chain.hand_overs):
        old, new = chain.locks[index : index + 2]
        names = {now.name: then.name for now, then in same_statistics(new, old).items()}
        cut = {(one.cohort, one.statistic, one.size > 0): one for one in changes if one.end == at}
        changes = [one for one in changes if one.end != at]
        for change in by_plan[index + 1]:
            cohort = same_group(change.cohort, new.plan.cells, old.plan.cells)
            name = names.get(change.statistic)
            same = change.start == at and cohort is not None and name is not None
            if same and (first := cut.pop((cohort or FLEET, name or "", change.size > 0), None)):
                total = first.size * (at - first.start) + change.size * (change.end - at)
                change = replace(change, start=first.start, size=total / (change.end - first.start))
            changes.append(change)
        changes += cut.values()
    return changes


def _groups_by_plan(chain: Chain, cohorts: Sequence[str] | None, by: Sequence[str]) -> list[Groups]:
    if cohorts is not None or by:
        return chain_groups(chain, cohorts, by)
    plans = (lock.plan.cells for lock in chain.locks)
    return [Groups.chosen(cells, (*cells.names, *cells.roll_ups, FLEET)) for cells in plans]


def _methods_by_plan(chain: Chain, names: Sequence[str] | None) -> list[dict[Statistic, Method]]:
    """A name is refused only if no plan flags it."""
    methods = [flaggable(lock) for lock in chain.locks]
    if names is None:
        return methods
    known = {one.name: lock for lock in chain.locks for one in meanings(lock)}
    check_statistics(names, known)
    flagged = {one.name for plan in methods for one in plan}
    for name in names:
        if name not in flagged:
            chosen_methods(known[name], [name])
    return [{one: test for one, test in plan.items() if one.name in names} for plan in methods]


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
