"""One statistic's series across a chain as arrays, for readers that compute with it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hushbeat_core.arrays import Bools, Floats, Ints
from hushbeat_core.errors import UserError
from hushbeat_privacy.statistics import Statistic
from hushbeat_releases.blocks import question_of
from hushbeat_releases.chain import Chain
from hushbeat_releases.chain_reader import ChainReader
from hushbeat_releases.continuity import meanings, same_statistics
from hushbeat_releases.groups import Groups, has_group
from hushbeat_releases.rows import chain_groups, check_statistics, ranges_a_chunk
from hushbeat_releases.store import Store


@dataclass(frozen=True)
class Series:
    """Arrays of ranges by groups. Each entry is shown, suppressed or a gap."""

    statistic: Statistic
    cohorts: Sequence[str]
    value: Floats  # as exported but not rounded. NaN unless shown, like `low` and `high`
    low: Floats
    high: Floats
    variance: Floats  # before clipping and suppression. NaN in a gap
    revision: Ints  # -1 in a gap
    final: Bools

    @property
    def gap(self) -> Bools:
        """Where there is no row: not released yet, given up, or not this series at that time."""
        return self.revision < 0

    @property
    def suppressed(self) -> Bools:
        return ~self.gap & ~np.isfinite(self.value)


def read_series(
    source: Store | Chain,
    statistic: str | Statistic,
    cohorts: Sequence[str],
    starts: Ints,
    stops: Ints,
    *,
    revision: int | None = None,
    blocks: range | None = None,
) -> Series:
    """A statistic over the ranges [starts, stops), for these cells, roll-ups or the fleet.

    A name means what it does in the newest plan that has it, and the series goes back from there
    for as long as the plans have the same, under any name. If all ranges start and stop at one of
    `blocks`, they are read from coarse nodes, as in an `every:` view.
    """
    chain, starts, stops = Chain.of(source), np.asarray(starts), np.asarray(stops)
    if (starts >= stops).any():
        raise UserError("A range is empty. Let each stop after it starts.")
    chain_groups(chain, cohorts)
    locks, progress = chain.locks, chain.progress()
    owners = [(n, one) for n, lock in enumerate(locks) for one in meanings(lock)]
    name = statistic if isinstance(statistic, str) else statistic.name
    check_statistics([name], {one.name for _, one in owners})
    newest, chosen = next(pair for pair in owners[::-1] if statistic in (pair[1], pair[1].name))
    if isinstance(statistic, str) and chosen.part is not None:
        raise UserError(f"{name} has a value for each part of a period. Read it as rows.")
    shape = len(starts), len(cohorts)
    numbers, revisions, final = (
        np.full((4, *shape), np.nan),
        np.full(shape, -1),
        np.zeros(shape, bool),
    )
    waiting, own = list(range(len(cohorts))), chosen
    for index in range(newest, -1, -1):
        lock = locks[index]
        here = [n for n in waiting if has_group(lock.plan.cells, cohorts[n])]
        waiting = sorted(set(waiting).difference(here))
        if here:
            groups = Groups.named(lock.plan.cells, [cohorts[n] for n in here])
            number, step = question_of(lock, own), min(ranges_a_chunk(x, groups) for x in locks)
            reader = ChainReader(
                chain.through(index), progress[: index + 1], number, [own], groups, blocks
            )
            for first in range(0, len(starts), step):
                some = slice(first, first + step)
                for found in reader.read(starts[some], stops[some], revision):
                    if one := found.estimates.get(own):
                        where = np.ix_(first + found.rows, np.array(here)[found.columns])
                        four = [one.value, one.low, one.high, one.variance]
                        numbers[:, where[0], where[1]] = np.reshape(four, (4, len(found.rows), -1))
                        revisions[where] = found.revisions[:, None]
                        final[where] = found.final[:, None]
        if not (waiting and index and (same := same_statistics(lock, locks[index - 1]).get(own))):
            break
        own = same
    value, low, high, variance = numbers
    return Series(chosen, cohorts, value, low, high, variance, revisions, final)
