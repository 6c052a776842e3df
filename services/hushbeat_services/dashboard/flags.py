"""Changes that exceed the noise, as the API gives them."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Self

from pydantic import BaseModel, Field

from hushbeat_core.errors import UserError
from hushbeat_privacy.signals import HEART_RATE
from hushbeat_privacy.statistics import Statistic
from hushbeat_releases.blocks import is_first_version_mean
from hushbeat_releases.changes import Change, Findings, Method
from hushbeat_releases.flags import search_plans
from hushbeat_releases.groups import Groups
from hushbeat_releases.rows import DECIMALS, check_statistics
from hushbeat_releases.status import newest_window_end
from hushbeat_services.dashboard.comparison import MAX_COHORTS_LISTED, MAX_VALUES_LISTED
from hushbeat_services.dashboard.frames import frame_of
from hushbeat_services.dashboard.limits import searchable_blocks
from hushbeat_services.dashboard.selection import Selection
from hushbeat_services.dashboard.source import Source, version_of

SMALLEST_CHANGE_BPM = 1.0
_RECENT_BLOCKS = 21 * 24


class StatisticTest(BaseModel):
    statistic: str
    least_change: float = Field(description="In the statistic's unit. A share is a fraction.")
    cycle_seconds: int
    block_seconds: int
    z: float
    shared_by: int = Field(description="So many statistics share one chance of a false alarm.")


class FlagMethod(BaseModel):
    """The test of the first statistic that can be flagged, and that of each."""

    cycle_seconds: int
    block_seconds: int
    z: float
    false_alarm_chance: float = Field(description="Of any false flag at all in one cycle.")
    smallest_change_bpm: float
    earlier_cycles: int
    cohorts: int = Field(description="Cells, roll-ups and the fleet: the chance covers them all.")
    statistics: list[StatisticTest]

    @classmethod
    def of(cls, source: Source) -> Self:
        plan, tests = source.lock.plan, source.flaggable
        first = next(iter(tests.values()), None) or Method.of(plan, SMALLEST_CHANGE_BPM)
        in_bpm = (test.smallest_change for one, test in tests.items() if _in_bpm(one))
        return cls(
            cycle_seconds=first.cycle_seconds,
            block_seconds=first.block_seconds,
            z=first.z,
            false_alarm_chance=first.false_alarm_chance,
            smallest_change_bpm=next(in_bpm, SMALLEST_CHANGE_BPM),
            earlier_cycles=first.earlier_cycles,
            cohorts=_group_count(source),
            statistics=[
                StatisticTest(
                    statistic=statistic.name,
                    least_change=test.smallest_change,
                    cycle_seconds=test.cycle_seconds,
                    block_seconds=test.block_seconds,
                    z=test.z,
                    shared_by=test.statistics,
                )
                for statistic, test in tests.items()
            ],
        )


class Flag(BaseModel):
    cohort: str
    question: str
    statistic: str
    start: datetime
    end: datetime
    change: float = Field(description="Averaged over the flagged blocks, so it errs large.")
    unit: str = Field(description="Empty for a count, and for a share, which is a fraction.")
    change_bpm: float | None = Field(description="The change again, if its unit is bpm.")


class Flags(BaseModel):
    since: datetime = Field(
        description="Where the search began: later than the span, past a limit."
    )
    cohorts: int = Field(description="How many were searched.")
    compared: int = Field(description="Blocks of all cohorts that had an earlier day to go by.")
    flags: list[Flag]


def chosen_statistics(source: Source, names: Sequence[str] | None) -> list[Statistic]:
    """By default all that can be flagged, but only the mean heart rate in a plan of version 1."""
    lock, tests = source.lock, source.flaggable
    if names is None:
        return [one for one in tests if lock.plan.version > 1 or is_first_version_mean(lock, one)]
    check_statistics(names, [name for own in source.statistic_names for name in own])
    if untested := set(names).difference(one.name for one in tests):
        raise UserError(
            f"The statistic {min(untested)!r} has no least change, so it is never flagged. "
            "Choose one that `flags.statistics` of /plan lists."
        )
    return [one for one in tests if one.name in names]


def find_flags(
    source: Source, statistics: Sequence[Statistic], groups: Groups, since: int, until: int
) -> Flags:
    """Those that overlap the span, each with its own start and end, newest first."""
    found = [
        _search(source, tests, groups, since, until) for _, tests in _searches(source, statistics)
    ]
    return _as_flags(source, found, statistics, groups, since)


def find_board_flags(source: Source, chosen: Selection, *, recent: bool) -> tuple[Flags, Flags]:
    """Those of the default statistics, and of all that are drawn, each on its question's span.

    Hours need fine nodes, which a long chart does not, so `recent` keeps to the newest blocks.
    """
    progress, groups = source.progress(), _board_groups(source, chosen)
    drawn = [one for one in source.flaggable if one.measure != "cdf"]
    end, found = min(chosen.until, newest_window_end(progress) or 0), []
    for number, tests in _searches(source, drawn):
        own = frame_of(source, progress, number, chosen).chosen
        block = next(iter(tests.values())).block_seconds
        since = max(own.since, end - _RECENT_BLOCKS * block) if recent else own.since
        findings = _search(source, tests, groups, since, own.until)
        whole = findings.since <= own.since
        found.append(replace(findings, since=chosen.since) if whole else findings)
    usual = _as_flags(source, found, chosen_statistics(source, None), groups, chosen.since)
    return usual, _as_flags(source, found, drawn, groups, chosen.since)


def _group_count(source: Source) -> int:
    cells = source.lock.plan.cells
    return len(cells.names) + len(cells.roll_ups) + 1


def _board_groups(source: Source, chosen: Selection) -> Groups:
    """All of them, unless there are so many that the page must keep to those that it lists."""
    cells, comparison = source.lock.plan.cells, chosen.comparison
    if not cells.dimensions and len(cells.names) <= MAX_COHORTS_LISTED:
        return Groups.chosen(cells, None)
    everything = _group_count(source) <= 2 * MAX_VALUES_LISTED
    names = (*cells.names, *cells.roll_ups, "") if everything else comparison.listed
    return Groups.chosen(cells, {*names, comparison.whole, chosen.cohort})


def _searches(
    source: Source, statistics: Sequence[Statistic]
) -> list[tuple[int, dict[Statistic, Method]]]:
    """A question's statistics are read together if their blocks are the same."""
    together: dict[tuple[int, int, int], dict[Statistic, Method]] = defaultdict(dict)
    for statistic in statistics:
        test, number = source.flaggable[statistic], source.question_of[statistic.name]
        together[number, test.cycle_seconds, test.block_seconds][statistic] = test
    return [(key[0], tests) for key, tests in together.items()]


def _search(
    source: Source, tests: dict[Statistic, Method], groups: Groups, since: int, until: int
) -> Findings:
    statistic, test = next(iter(tests.items()))
    span, released = test.overlapping(since, until), test.released(source.progress(), statistic)
    # A change can run on past the span, so each newly released block can alter the answer.
    times = span.start, min(span.stop, released.stop), released.stop
    return source.once(
        ("flags", tuple(tests), tuple(groups.names), times, version_of(*source.earlier_progress())),
        lambda: _search_eras(source, [one.name for one in tests], groups.names, span),
    )


def _search_eras(
    source: Source, statistics: Sequence[str], cohorts: Sequence[str], span: range
) -> Findings:
    """Each plan is searched under its own names, and the findings get the page's."""
    names = {era: {era.names[x]: x for x in statistics if x in era.names} for era in source.eras}
    owners = {era: {own: x for x, own in era.groups(cohorts).items()} for era in source.eras}
    tests = [
        {x: test for x, test in era.flaggable.items() if x.name in names[era]} for era in names
    ]
    groups = [Groups.named(era.lock.plan.cells, list(own)) for era, own in owners.items()]
    most = min(
        searchable_blocks(era.lock, era.question_of[one.name], test, some, len(own))
        for era, own, some in zip(source.eras, tests, groups, strict=True)
        for one, test in own.items()
        if some
    )
    found = search_plans(source.chain, tests, groups, span.start, span.stop, most)

    def renamed(change: Change) -> Change:
        era = source.era_at(change.end - 1)
        cohort, statistic = owners[era][change.cohort], names[era][change.statistic]
        return replace(change, cohort=cohort, statistic=statistic)

    any_era = {own: name for some in names.values() for own, name in some.items()}
    tested = [replace(one, statistic=any_era[one.statistic]) for one in found.tested]
    return replace(found, changes=list(map(renamed, found.changes)), tested=tested)


def _as_flags(
    source: Source,
    found: Sequence[Findings],
    statistics: Collection[Statistic],
    groups: Groups,
    since: int,
) -> Flags:
    wanted = {one.name: one for one in statistics}
    changes = [change for one in found for change in one.changes if change.statistic in wanted]
    sizes = dict(zip(groups.names, groups.sizes.tolist(), strict=True))
    changes.sort(key=lambda change: (-change.end, sizes[change.cohort]))
    flags = [
        Flag(
            cohort=change.cohort,
            question=source.lock.questions[source.question_of[change.statistic]].name,
            statistic=change.statistic,
            start=_instant(change.start),
            end=_instant(change.end),
            change=round(change.size, DECIMALS),
            unit=wanted[change.statistic].unit,
            change_bpm=round(change.size, 2) if _in_bpm(wanted[change.statistic]) else None,
        )
        for change in changes
    ]
    return Flags(
        since=_instant(max((one.since for one in found), default=since)),
        cohorts=len(groups),
        compared=sum(t.blocks for one in found for t in one.tested if t.statistic in wanted),
        flags=flags,
    )


def _in_bpm(statistic: Statistic) -> bool:
    return statistic.unit == HEART_RATE.unit


def _instant(seconds: int) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
