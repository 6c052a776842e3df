"""The test that flags a change beyond the noise, and the statistics that it applies to.

Each block of a day (an hour, if the windows allow) is set against the same block on up to seven
earlier days. It is flagged if, against more than half of them and in one direction, it differs by
more than the smallest change of interest plus z standard errors of the difference. Where a
question's spans do not divide a day, a longer *cycle* takes the day's place.

Suppose that the true values all lie within that smallest change of today's. One comparison then
errs in a given direction with a chance of at most p = P(Z > z), and by Markov's inequality more
than half of them do with at most 2p, however they depend on each other. A union bound over both
directions, the cycle's blocks, all groups and all statistics that can be flagged sets z, so a flag
does not depend on what else a reader asks for. Only first releases are read, so that no block is
tested again at each revision, and like is compared with like.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np

from hushbeat_core.arrays import Floats, Ints
from hushbeat_core.times import DAY
from hushbeat_privacy.plan import Plan
from hushbeat_privacy.statistics import Statistic
from hushbeat_releases.blocks import is_first_version_mean, question_of
from hushbeat_releases.progress import Progress
from hushbeat_schemas.locks import Lock

FALSE_ALARM_CHANCE = 0.01
EARLIER_CYCLES = 7
LEAST_CHANGE_OF_SHARE = 0.01
_SHARES = ("share", "coverage", "zone", "bin", "cdf")
_MAX_BLOCKS = 24
_Z_99 = NormalDist().inv_cdf(0.99)


@dataclass(frozen=True)
class Method:
    """The test's lengths and threshold, fitted to one statistic of one plan."""

    cycle_seconds: int  # a day, unless the spans do not divide one
    block_seconds: int
    z: float
    smallest_change: float  # in the statistic's unit
    # Of any false flag at all in one cycle: in any block, any group and any of `statistics`.
    false_alarm_chance: float = FALSE_ALARM_CHANCE
    earlier_cycles: int = EARLIER_CYCLES
    statistics: int = 1
    origin: int = 0

    @classmethod
    def of(
        cls, plan: Plan, smallest_change: float, *, span: int | None = None, statistics: int = 1
    ) -> Self:
        """For one of so many statistics. Without the seconds of its `span`, as in version 1."""
        period = plan.time.period
        if span is None:
            span, cycle = plan.time.window, period if DAY % plan.time.window else DAY
        else:
            cycle = min(math.lcm(span, DAY), period) if DAY % span else DAY
        blocks = max(count for count in range(1, _MAX_BLOCKS + 1) if cycle // span % count == 0)
        groups = len(plan.cohorts) + len(plan.cells.roll_ups) + 1
        z = -NormalDist().inv_cdf(FALSE_ALARM_CHANCE / (2 * 2 * blocks * groups * statistics))
        origin = plan.time.origin
        return cls(cycle, cycle // blocks, z, smallest_change, statistics=statistics, origin=origin)

    def released(self, progress: Progress, statistic: Statistic) -> range:
        """The store's whole blocks so far, in seconds."""
        if progress.since is None:
            return range(0)
        newest = progress.next_span[question_of(progress.lock, statistic), 0]
        return self.within(progress.since, newest)

    def within(self, since: int, until: int) -> range:
        """The blocks that lie wholly within a span, in seconds."""
        block, origin = self.block_seconds, self.origin
        return range(since + (origin - since) % block, until - (until - origin) % block)

    def overlapping(self, since: int, until: int) -> range:
        """The blocks that overlap a span, in seconds."""
        return self.within(since - self.block_seconds + 1, until + self.block_seconds - 1)

    def detectable(self, error: float) -> float:
        """The least change that is flagged 99 times in 100, in blocks of this standard error."""
        return self.smallest_change + (self.z + _Z_99) * math.sqrt(2) * error

    def changes(self, value: Floats, error: Floats, fewest: Ints | int = 1) -> Floats:
        """For blocks by groups: the flagged change, 0 for none, NaN for too few comparisons."""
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
        return np.where(compared >= fewest, change / np.maximum(higher + lower, 1), np.nan)


def flaggable(lock: Lock) -> dict[Statistic, Method]:
    """The statistics that can be flagged, in the plan's order, each with its test.

    They share one chance of a false flag. Only version 1's mean heart rate has one of its own.
    """
    plan, alone, sharing = lock.plan, {}, {}
    listed = [(n, one) for n, q in enumerate(lock.questions) for one in q.collector.statistics]
    for number, one in listed:
        usual = LEAST_CHANGE_OF_SHARE if one.measure in _SHARES else one.least_change
        least = plan.least_change.get(one.name, usual)
        if least is None or one.part is not None:
            continue
        if is_first_version_mean(lock, one):
            alone[one] = Method.of(plan, least)
        else:
            sharing[one] = least, lock.span_seconds(number)
    return alone | {
        one: Method.of(plan, least, span=span, statistics=len(sharing))
        for one, (least, span) in sharing.items()
    }
