"""Changes in a mean that exceed the noise, found from released values and intervals alone.

Each block of a day (an hour, if the windows allow) is set against the same block on up to seven
earlier days. It is flagged if, against more than half of them and in one direction, it differs by
more than the smallest change of interest plus z standard errors of the difference.

Suppose that the true means all lie within that smallest change of today's. One comparison then errs
in a given direction with a chance of at most p = P(Z > z), and by Markov's inequality more than
half of them do with at most 2p, however they depend on each other. A union bound over both
directions, the day's blocks and all cohorts sets z. Only first releases are read, so that no block
is tested again at each revision, and like is compared with like.
"""

from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise
from statistics import NormalDist
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, Field

from hushbeat_core.arrays import Floats
from hushbeat_core.times import DAY
from hushbeat_privacy.estimates import Z_95
from hushbeat_privacy.plan import Plan
from hushbeat_releases.rows import FLEET, Query, read_rows
from hushbeat_services.dashboard.source import Source

FALSE_ALARM_CHANCE = 0.01
SMALLEST_CHANGE_BPM = 1.0
EARLIER_CYCLES = 7
MAX_CYCLES = 7
_MAX_BLOCKS = 24


@dataclass(frozen=True)
class Method:
    cycle_seconds: int  # a day, unless the windows do not divide one
    block_seconds: int
    z: float
    false_alarm_chance: float = FALSE_ALARM_CHANCE  # of any false flag at all in one cycle
    smallest_change_bpm: float = SMALLEST_CHANGE_BPM
    earlier_cycles: int = EARLIER_CYCLES

    @classmethod
    def of(cls, plan: Plan) -> Self:
        cycle = plan.time.period if DAY % plan.time.window else DAY
        windows = cycle // plan.time.window
        blocks = max(count for count in range(1, _MAX_BLOCKS + 1) if windows % count == 0)
        chances = 2 * 2 * blocks * (len(plan.cohorts) + 1)
        return cls(cycle, cycle // blocks, -NormalDist().inv_cdf(FALSE_ALARM_CHANCE / chances))

    def changes(self, value: Floats, error: Floats) -> Floats:
        """For blocks by cohorts: the flagged change in bpm, 0 for none, NaN for no comparison."""
        lag = self.cycle_seconds // self.block_seconds
        compared, higher, lower, total = np.zeros((4, *value.shape))
        for back in range(lag, min(len(value), lag * self.earlier_cycles + 1), lag):
            difference = value[back:] - value[:-back]
            margin = self.smallest_change_bpm + self.z * np.hypot(error[back:], error[:-back])
            compared[back:] += np.isfinite(difference)
            higher[back:] += difference > margin
            lower[back:] += difference < -margin
            total[back:] += np.where(np.abs(difference) > margin, difference, 0)
        change = np.where(2 * np.maximum(higher, lower) > compared, total, 0)
        return np.where(compared > 0, change / np.maximum(higher + lower, 1), np.nan)


class Flag(BaseModel):
    cohort: str
    start: datetime
    end: datetime
    change_bpm: float = Field(description="Averaged over the flagged blocks, so it errs large.")


class Flags(BaseModel):
    since: datetime = Field(description="Where the search began: at most 7 days before its end.")
    compared: int = Field(description="Blocks of all cohorts that had an earlier day to go by.")
    flags: list[Flag]


def find_flags(source: Source, since: int, until: int) -> Flags:
    """Among the released blocks that overlap the span, newest first."""
    method, progress = Method.of(source.lock.plan), source.progress()
    block = method.block_seconds
    released = progress.next_span.get((0, 0), 0) // block * block
    until = min(until + -until % block, released)
    since = max(since // block * block, until - MAX_CYCLES * method.cycle_seconds)
    if since >= until:
        return Flags(since=_instant(since), compared=0, flags=[])
    return source.once(("flags", since, until), lambda: _search(source, method, since, until))


def _search(source: Source, method: Method, since: int, until: int) -> Flags:
    plan, block = source.lock.plan, method.block_seconds
    first, cohorts = since - method.earlier_cycles * method.cycle_seconds, [*plan.cohorts, FLEET]
    query = Query(f"every:{block}s", first, until, revision=0, statistics=["mean_bpm"])
    table = read_rows(source.store, query)
    rows = (table["window_start"].cast(pa.int64()).to_numpy() - first) // block
    columns = pc.index_in(table["cohort"], pa.array(cohorts)).to_numpy()
    value, low, high = np.full((3, (until - first) // block, len(cohorts)), np.nan)
    for grid, name in ((value, "value"), (low, "low"), (high, "high")):
        grid[rows, columns] = table[name].to_numpy()
    # An interval that was cut off at the range's end no longer tells its standard error.
    value[(low <= plan.heart_rate.range_bpm[0]) | (high >= plan.heart_rate.range_bpm[1])] = np.nan
    changes = method.changes(value, (high - low) / (2 * Z_95))[(since - first) // block :]

    flags = []
    for cohort, series in zip(cohorts, np.nan_to_num(changes).T, strict=True):
        edges = np.flatnonzero(np.diff(np.sign(series), prepend=0, append=0)).tolist()
        flags += [
            Flag(
                cohort=cohort,
                start=_instant(since + begin * block),
                end=_instant(since + end * block),
                change_bpm=round(series[begin:end].mean(), 2),
            )
            for begin, end in pairwise(edges)
            if series[begin]
        ]
    flags.sort(key=lambda flag: flag.end, reverse=True)
    return Flags(since=_instant(since), compared=int(np.isfinite(changes).sum()), flags=flags)


def _instant(seconds: int) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
