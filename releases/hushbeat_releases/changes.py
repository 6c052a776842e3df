"""Searching a store for the changes that `flag_method` flags."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from hushbeat_core.arrays import Floats, Ints
from hushbeat_privacy.statistics import Statistic
from hushbeat_releases.blocks import question_of, read_blocks
from hushbeat_releases.chain import Chain
from hushbeat_releases.flag_method import FALSE_ALARM_CHANCE as FALSE_ALARM_CHANCE
from hushbeat_releases.flag_method import Method as Method
from hushbeat_releases.flag_method import flaggable as flaggable
from hushbeat_releases.groups import Groups
from hushbeat_releases.store import Store
from hushbeat_schemas.locks import Lock

_VALUES_A_BATCH = 2_000_000


@dataclass(frozen=True)
class Change:
    """Neighbouring blocks of one group that were flagged in the same direction."""

    cohort: str
    start: int
    end: int
    size: float  # signed, in the statistic's unit, and averaged over the blocks
    statistic: str


@dataclass(frozen=True)
class Tested:
    """How much of one statistic was tested in a batch of groups, and how keenly."""

    statistic: str
    blocks: int  # those that had an earlier cycle to go by
    clearest: str  # the group with the clearest of them
    detectable: float  # the least change that is flagged there 99 times in 100


@dataclass(frozen=True)
class Findings:
    since: int  # where the search began: later than asked, if it could not read that much
    compared: int  # blocks of all groups and statistics that had an earlier cycle to go by
    changes: list[Change]  # newest first
    tested: list[Tested] = field(default_factory=list)


def find_changes(
    store: Store,
    statistic: Statistic,
    smallest_change: float,
    since: int,
    until: int,
    max_blocks: int = 2**32,
    *,
    cohorts: Sequence[str] | None = None,
    by: Sequence[str] = (),
) -> Findings:
    """`search` for one statistic. `cohorts` and `by` choose the groups, as in a `Query`."""
    method = _method_of(store.lock, statistic, smallest_change)
    groups = Groups.chosen(store.lock.plan.cells, cohorts, by)
    return search(store, {statistic: method}, groups, since, until, max_blocks)


def search(
    source: Store | Chain,
    methods: Mapping[Statistic, Method],
    groups: Groups,
    since: int,
    until: int,
    max_blocks: int = 2**32,
) -> Findings:
    """The changes that overlap a span, each followed beyond it to its own start and end.

    The statistics are of one question and have the same cycle. At most `max_blocks` blocks of a
    group are read, earlier cycles included. A span that needs more loses its start.

    Of a chain, only the newest plan's blocks are tested, against earlier plans' too.
    `flags.search_chain` searches all of it.
    """
    chain = Chain.of(source)
    statistic, method = next(iter(methods.items()))
    block, history = method.block_seconds, method.earlier_cycles * method.cycle_seconds
    released = method.released(chain.progress()[-1], statistic)
    asked = method.overlapping(since, until)
    since, until = max(asked.start, released.start), min(asked.stop, released.stop)
    if since >= until:
        return Findings(asked.start, 0, [])
    spare = max_blocks * block - history
    if len(released) > max_blocks * block:
        kept_for_ends = min(history, spare // block // 2 * block)
        since = max(since, until - (spare - kept_for_ends))
        spare -= until - since
    else:
        spare = len(released)
    if since >= until:
        return Findings(until, 0, [])
    batch = max(1, _VALUES_A_BATCH // (len(methods) * (until - since + history) // block))
    changes, tested = [], []
    for first in range(0, len(groups), batch):
        some = groups[first : first + batch]
        found = _search_groups(chain, methods, some, range(since, until), released, spare)
        changes += found[0]
        tested += found[1]
    changes.sort(key=lambda change: change.end, reverse=True)
    compared = sum(one.blocks for one in tested)
    return Findings(asked.start if since == released.start else since, compared, changes, tested)


def detectable_change(
    store: Store, statistic: Statistic, smallest_change: float, cohort: str, since: int, until: int
) -> float:
    """The least change that is flagged 99 times in 100, if it fills this span a cycle later.

    It goes by the clearest block within the span, and is infinite if all are suppressed.
    """
    method = _method_of(store.lock, statistic, smallest_change)
    blocks = method.within(since, until)[:: method.block_seconds]
    groups = Groups.named(store.lock.plan.cells, [cohort])
    value, error = read_blocks(store, [statistic], blocks, groups)
    return method.detectable(float(error[np.isfinite(value)].min(initial=math.inf)))


def _method_of(lock: Lock, statistic: Statistic, smallest_change: float) -> Method:
    """The plan's test of the statistic with this smallest change, or else a test of its own."""
    span = lock.span_seconds(question_of(lock, statistic))
    method = flaggable(lock).get(statistic) or Method.of(lock.plan, smallest_change, span=span)
    return replace(method, smallest_change=smallest_change)


def _search_groups(
    chain: Chain,
    methods: Mapping[Statistic, Method],
    groups: Groups,
    span: range,
    released: range,
    spare: int,
) -> tuple[list[Change], list[Tested]]:
    """Reads on beyond the span, for up to `spare` seconds, while a change touches an edge."""
    method = next(iter(methods.values()))
    block, history = method.block_seconds, method.earlier_cycles * method.cycle_seconds

    def read(start: int, stop: int) -> Floats:
        return read_blocks(chain, list(methods), range(start, stop, block), groups)

    start, stop, step = span.start, span.stop, method.cycle_seconds
    grids = read(start - history, stop)
    while True:
        fewest = _fewest_comparisons(chain, method, np.arange(start - history, stop, block))
        sizes = [
            one.changes(value, error, fewest[:, None])[history // block :]
            for one, value, error in zip(methods.values(), *grids, strict=True)
        ]
        changes = [
            change
            for statistic, grid in zip(methods, sizes, strict=True)
            for change in _joined(statistic, grid, groups, range(start, stop, block))
            if change.start < span.stop and change.end > span.start
        ]
        later = min(step, released.stop - stop, spare) * any(c.end == stop for c in changes)
        earlier = min(step, start - released.start, spare - later) * any(
            c.start == start for c in changes
        )
        if not earlier and not later:
            break
        before, after = read(start - history - earlier, start - history), read(stop, stop + later)
        grids = np.concatenate([before, grids, after], axis=2)
        start, stop, spare, step = start - earlier, stop + later, spare - earlier - later, 2 * step
    inside, tested = slice((span.start - start) // block, (span.stop - start) // block), []
    for (statistic, one), grid, error in zip(methods.items(), sizes, grids[1], strict=True):
        compared = np.isfinite(grid[inside])
        least = error[history // block :][inside].min(axis=0, where=compared, initial=np.inf)
        if compared.any():
            clearest = int(least.argmin())
            detectable = one.detectable(float(least[clearest]))
            tested.append(
                Tested(statistic.name, int(compared.sum()), groups.names[clearest], detectable)
            )
    return changes, tested


def _fewest_comparisons(chain: Chain, method: Method, blocks: Ints) -> Ints:
    """How many earlier cycles each block needs.

    A series that begins at a hand-over may begin in a fever that other series flag. Set against
    that cycle alone, its recovery would be flagged.
    """
    cycles = (blocks[:, None] - np.array(chain.hand_overs, np.int64)) // method.cycle_seconds
    return np.where((cycles == 1).any(axis=1), 2, 1)


def _joined(statistic: Statistic, grid: Floats, groups: Groups, blocks: range) -> list[Change]:
    """Each run of blocks that were flagged in one direction."""
    changes, grid = [], np.nan_to_num(grid)
    for column in np.flatnonzero(grid.any(axis=0)).tolist():
        name, sizes = groups.names[column], grid[:, column]
        edges = np.flatnonzero(np.diff(np.sign(sizes), prepend=0, append=0)).tolist()
        for a, b in pairwise(edges):
            if sizes[a]:
                end, size = blocks[b - 1] + blocks.step, float(sizes[a:b].mean())
                changes.append(Change(name, blocks[a], end, size, statistic.name))
    return changes
