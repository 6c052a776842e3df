"""Changes in a statistic that exceed the noise, found from released values and intervals alone.

Each block of a day (an hour, if the windows allow) is set against the same block on up to seven
earlier days. It is flagged if, against more than half of them and in one direction, it differs by
more than the smallest change of interest plus z standard errors of the difference.

Suppose that the true values all lie within that smallest change of today's. One comparison then
errs in a given direction with a chance of at most p = P(Z > z), and by Markov's inequality more
than half of them do with at most 2p, however they depend on each other. A union bound over both
directions, the day's blocks and all cohorts sets z. Only first releases are read, so that no block
is tested again at each revision, and like is compared with like.
"""

import math
from dataclasses import dataclass
from itertools import pairwise
from statistics import NormalDist
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hushbeat_core.arrays import Floats
from hushbeat_core.times import DAY
from hushbeat_privacy.estimates import Z_95
from hushbeat_privacy.plan import Plan
from hushbeat_privacy.statistics import Statistic
from hushbeat_releases.progress import Progress
from hushbeat_releases.rows import FLEET, Query, read_rows
from hushbeat_releases.store import Store

FALSE_ALARM_CHANCE = 0.01
EARLIER_CYCLES = 7
_MAX_BLOCKS = 24
_Z_99 = NormalDist().inv_cdf(0.99)


@dataclass(frozen=True)
class Method:
    """The test's lengths and threshold, fitted to one plan."""

    cycle_seconds: int  # a day, unless the windows do not divide one
    block_seconds: int
    z: float
    smallest_change: float  # in the statistic's unit
    false_alarm_chance: float = FALSE_ALARM_CHANCE  # of any false flag at all in one cycle
    earlier_cycles: int = EARLIER_CYCLES

    @classmethod
    def of(cls, plan: Plan, smallest_change: float) -> Self:
        cycle = plan.time.period if DAY % plan.time.window else DAY
        windows = cycle // plan.time.window
        blocks = max(count for count in range(1, _MAX_BLOCKS + 1) if windows % count == 0)
        chances = 2 * 2 * blocks * (len(plan.cohorts) + 1)
        z = -NormalDist().inv_cdf(FALSE_ALARM_CHANCE / chances)
        return cls(cycle, cycle // blocks, z, smallest_change)

    def released(self, progress: Progress, statistic: Statistic) -> range:
        """The store's whole blocks so far, in seconds."""
        block, questions = self.block_seconds, progress.lock.questions
        number = next(n for n, one in enumerate(questions) if statistic in one.collector.statistics)
        since = progress.since or 0
        return range(
            since + -since % block, progress.next_span.get((number, 0), 0) // block * block
        )

    def overlapping(self, since: int, until: int) -> range:
        """The blocks that overlap a span, in seconds."""
        return range(since - since % self.block_seconds, until + -until % self.block_seconds)

    def changes(self, value: Floats, error: Floats) -> Floats:
        """For blocks by cohorts: the flagged change, 0 for none, NaN for no comparison."""
        lag = self.cycle_seconds // self.block_seconds
        compared, higher, lower, total = np.zeros((4, *value.shape))
        for back in range(lag, min(len(value), lag * self.earlier_cycles + 1), lag):
            difference = value[back:] - value[:-back]
            margin = self.smallest_change + self.z * np.hypot(error[back:], error[:-back])
            compared[back:] += np.isfinite(difference)
            higher[back:] += difference > margin
            lower[back:] += difference < -margin
            total[back:] += np.where(np.abs(difference) > margin, difference, 0)
        change = np.where(2 * np.maximum(higher, lower) > compared, total, 0)
        return np.where(compared > 0, change / np.maximum(higher + lower, 1), np.nan)


@dataclass(frozen=True)
class Change:
    """Neighbouring blocks of one cohort that were flagged in the same direction."""

    cohort: str
    start: int
    end: int
    size: float  # signed, in the statistic's unit, and averaged over the blocks


@dataclass(frozen=True)
class Findings:
    since: int  # where the search began: later than asked, if it could not read that much
    compared: int  # blocks of all cohorts that had an earlier cycle to go by
    changes: list[Change]  # newest first


def find_changes(
    store: Store,
    statistic: Statistic,
    smallest_change: float,
    since: int,
    until: int,
    max_blocks: int = 2**32,
) -> Findings:
    """The changes that overlap a span, each followed beyond it to its own start and end.

    The statistic is one that has a row for each window, with a normal interval. At most
    `max_blocks` blocks are read, earlier cycles included. A span that needs more loses its start.
    """
    method, cohorts = Method.of(store.lock.plan, smallest_change), [*store.lock.plan.cohorts, FLEET]
    block, history = method.block_seconds, method.earlier_cycles * method.cycle_seconds
    released, asked = method.released(store.progress(), statistic), method.overlapping(since, until)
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

    def read(start: int, stop: int) -> Floats:
        return _read_blocks(store, statistic, range(start, stop, block), cohorts)

    start, stop, step = since, until, method.cycle_seconds
    grids = read(start - history, stop)
    while True:
        tested = method.changes(*grids)[history // block :]
        joined = _joined(tested, cohorts, range(start, stop, block))
        changes = [change for change in joined if change.start < until and change.end > since]
        later = min(step, released.stop - stop, spare) * any(c.end == stop for c in changes)
        earlier = min(step, spare - later) * any(c.start == start for c in changes)
        if not earlier and not later:
            break
        before, after = read(start - history - earlier, start - history), read(stop, stop + later)
        grids = np.concatenate([before, grids, after], axis=1)
        start, stop, spare, step = start - earlier, stop + later, spare - earlier - later, 2 * step
    compared = np.isfinite(tested[(since - start) // block : (until - start) // block]).sum()
    return Findings(asked.start if since == released.start else since, int(compared), changes)


def detectable_change(
    store: Store, statistic: Statistic, smallest_change: float, cohort: str, since: int, until: int
) -> float:
    """The least change that is flagged 99 times in 100, if it fills this span a cycle later.

    It goes by the clearest block within the span, and is infinite if all are suppressed.
    """
    method = Method.of(store.lock.plan, smallest_change)
    block = method.block_seconds
    blocks = range(since + -since % block, until - until % block, block)
    value, error = _read_blocks(store, statistic, blocks, [cohort])
    least = float(error[np.isfinite(value)].min(initial=math.inf))
    return smallest_change + (method.z + _Z_99) * math.sqrt(2) * least


def _joined(tested: Floats, cohorts: list[str], blocks: range) -> list[Change]:
    """Each run of blocks that were flagged in one direction, newest first."""
    changes = []
    for cohort, sizes in zip(cohorts, np.nan_to_num(tested).T, strict=True):
        edges = np.flatnonzero(np.diff(np.sign(sizes), prepend=0, append=0)).tolist()
        changes += [
            Change(cohort, blocks[a], blocks[b - 1] + blocks.step, float(sizes[a:b].mean()))
            for a, b in pairwise(edges)
            if sizes[a]
        ]
    return sorted(changes, key=lambda change: change.end, reverse=True)


def _read_blocks(store: Store, statistic: Statistic, blocks: range, cohorts: list[str]) -> Floats:
    """Two grids of blocks by cohorts: first releases, and their standard errors. NaN for none."""
    if not blocks:
        return np.empty((2, 0, len(cohorts)))
    view = f"every:{blocks.step}s"
    query = Query(view, blocks.start, blocks.stop, cohorts, revision=0, statistics=[statistic.name])
    table = read_rows(store, query)
    rows = (table["window_start"].cast(pa.int64()).to_numpy() - blocks.start) // blocks.step
    columns = pc.index_in(table["cohort"], pa.array(cohorts)).to_numpy()
    value, low, high = np.full((3, len(blocks), len(cohorts)), np.nan)
    for grid, name in ((value, "value"), (low, "low"), (high, "high")):
        grid[rows, columns] = table[name].to_numpy()
    if statistic.limits is not None:
        # An interval that was cut off at a limit no longer tells its standard error.
        value[(low <= statistic.limits[0]) | (high >= statistic.limits[1])] = np.nan
    return np.stack([value, (high - low) / (2 * Z_95)])
