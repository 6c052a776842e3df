"""One question's statistics for any ranges of a chain, within a plan or across a hand-over."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hushbeat_core.arrays import Bools, Ints
from hushbeat_privacy.estimates import Estimate
from hushbeat_privacy.roles import Collector
from hushbeat_privacy.statistics import Statistic
from hushbeat_releases.chain import Chain
from hushbeat_releases.estimation import QuestionReader
from hushbeat_releases.groups import Groups
from hushbeat_releases.pooling import pooled_estimates
from hushbeat_releases.progress import Progress
from hushbeat_releases.ranges import Ranges
from hushbeat_releases.sides import Side, grain, lineages


@dataclass(frozen=True)
class Reading:
    """Some of the ranges and groups that were asked for. Estimates go by range, then by group."""

    rows: Ints
    columns: Ints
    revisions: Ints  # for each of `rows`
    final: Bools
    estimates: dict[Statistic, Estimate]  # by the newest plan's statistics; NaN where suppressed
    sides: Sequence[Side]  # the stores that it was read from


@dataclass(frozen=True)
class ChainReader:
    """The question, statistics and groups are the newest plan's.

    If every range starts and stops at one of `blocks`, only the coarsest nodes that fit are read.
    """

    chain: Chain
    progress: Sequence[Progress]
    question: int
    statistics: Sequence[Statistic]
    groups: Groups
    blocks: range | None = None
    collector: Collector | None = None  # in place of the newest plan's own

    def read(
        self, starts: Ints, stops: Ints, revision: int | None = None, *, pool: bool = True
    ) -> Iterator[Reading]:
        """The ranges that are released, at no revision newer than `revision`."""
        store, blocks = self.chain.newest, self.blocks
        seconds = grain(store.lock, self.question, blocks)
        newest = Side(
            QuestionReader(store, self.progress[-1], self.question, self.groups, seconds),
            self.collector or store.lock.questions[self.question].collector,
            {one: one for one in self.statistics},
            np.arange(len(self.groups)),
        )
        first, last = (
            np.searchsorted(self.chain.hand_overs, x, "right") for x in (starts, stops - 1)
        )
        count = len(self.chain.stores)
        earlier = list(zip(self.chain.stores[:-1], self.progress, strict=False))
        for sides in lineages([newest], earlier[first.min(initial=count) :], blocks):
            oldest = count - len(sides)
            for length in range(1, len(sides) + 1 if pool else 2):
                rows = np.flatnonzero((first == oldest) & (last == oldest + length - 1))
                if len(rows):
                    yield from _read(sides[:length], rows, starts[rows], stops[rows], revision)


def _read(
    sides: Sequence[Side], rows: Ints, starts: Ints, stops: Ints, revision: int | None
) -> Iterator[Reading]:
    """Ranges that start in the first of these sides and stop in the last.

    A range has a revision once every side has that one, or its own last.
    """
    columns = sides[0].columns
    cuts = [side.reader.progress.since or 0 for side in sides[1:]]
    if any(side.reader.progress.stop != cut for side, cut in zip(sides, cuts, strict=False)):
        return
    edges = [starts, *(np.full(len(rows), cut) for cut in cuts), stops]
    lasts = [len(side.reader.store.lock.plan.time.revisions) for side in sides]
    most = max(lasts) if revision is None else min(revision, max(lasts))
    reached = np.where(sides[0].fits(starts) & sides[-1].fits(stops), most, -1)
    for side, last, begin, end in zip(sides, lasts, edges, edges[1:], strict=False):
        own = side.reader.newest_revisions(begin, end, min(most, last) + 1)
        reached = np.where(own == last, reached, np.minimum(reached, own))
    kept = np.flatnonzero(reached >= 0)
    if not len(kept):
        return
    reached = reached[kept]
    parts = [
        Ranges(begin[kept], end[kept], np.minimum(reached, last))
        for last, begin, end in zip(lasts, edges, edges[1:], strict=False)
    ]
    final = reached == max(lasts)
    for side, last, part in zip(sides, lasts, parts, strict=True):
        final |= side.reader.final(part) & (reached < last)
    if len(sides) == 1:
        found = sides[0].reader.estimates(parts[0], sides[0].collector)
        estimates = {newest: found[own] for newest, own in sides[0].statistics.items()}
    else:
        estimates = pooled_estimates([side.narrowed(columns) for side in sides], parts)
    yield Reading(rows[kept], columns, reached, final, estimates, sides)
