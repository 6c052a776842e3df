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
MAX_CYCLES = 7
_MAX_BLOCKS = 24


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

    def searchable(self, progress: Progress, statistic: Statistic, since: int, until: int) -> range:
        """The released blocks that overlap a span, in seconds: the last `MAX_CYCLES` at most."""
        block, questions = self.block_seconds, progress.lock.questions
        number = next(n for n, one in enumerate(questions) if statistic in one.collector.statistics)
        released = progress.next_span.get((number, 0), 0) // block * block
        until = min(until + -until % block, released)
        return range(max(since // block * block, until - MAX_CYCLES * self.cycle_seconds), until)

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
    since: int  # where the search began
    compared: int  # blocks of all cohorts that had an earlier cycle to go by
    changes: list[Change]  # newest first


def find_changes(
    store: Store, statistic: Statistic, smallest_change: float, since: int, until: int
) -> Findings:
    """Search the released blocks that overlap a span.

    The statistic is one that has a row for each window, with a normal interval.
    """
    method, cohorts = Method.of(store.lock.plan, smallest_change), [*store.lock.plan.cohorts, FLEET]
    span = method.searchable(store.progress(), statistic, since, until)
    if not span:
        return Findings(span.start, 0, [])
    block, history = method.block_seconds, method.earlier_cycles * method.cycle_seconds
    blocks = range(span.start - history, span.stop, block)
    tested = method.changes(*_read_blocks(store, statistic, blocks, cohorts))[history // block :]

    changes = []
    for cohort, sizes in zip(cohorts, np.nan_to_num(tested).T, strict=True):
        edges = np.flatnonzero(np.diff(np.sign(sizes), prepend=0, append=0)).tolist()
        changes += [
            Change(cohort, span.start + a * block, span.start + b * block, float(sizes[a:b].mean()))
            for a, b in pairwise(edges)
            if sizes[a]
        ]
    changes.sort(key=lambda change: change.end, reverse=True)
    return Findings(span.start, int(np.isfinite(tested).sum()), changes)


def _read_blocks(
    store: Store, statistic: Statistic, blocks: range, cohorts: list[str]
) -> tuple[Floats, Floats]:
    """First releases and their standard errors, as blocks by cohorts. NaN where there is none."""
    view = f"every:{blocks.step}s"
    query = Query(view, blocks.start, blocks.stop, revision=0, statistics=[statistic.name])
    table = read_rows(store, query)
    rows = (table["window_start"].cast(pa.int64()).to_numpy() - blocks.start) // blocks.step
    columns = pc.index_in(table["cohort"], pa.array(cohorts)).to_numpy()
    value, low, high = np.full((3, len(blocks), len(cohorts)), np.nan)
    for grid, name in ((value, "value"), (low, "low"), (high, "high")):
        grid[rows, columns] = table[name].to_numpy()
    if statistic.limits is not None:
        # An interval that was cut off at a limit no longer tells its standard error.
        value[(low <= statistic.limits[0]) | (high >= statistic.limits[1])] = np.nan
    return value, (high - low) / (2 * Z_95)
