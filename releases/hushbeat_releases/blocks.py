"""First releases of whole blocks of time, as values with their standard errors."""

import math
from collections.abc import Sequence

import numpy as np

from hushbeat_core.arrays import Floats
from hushbeat_privacy.estimates import Z_95, Estimate, Totals
from hushbeat_privacy.question import Question
from hushbeat_privacy.statistics import Statistic
from hushbeat_releases.chain import Chain
from hushbeat_releases.chain_reader import ChainReader
from hushbeat_releases.groups import Groups
from hushbeat_releases.rows import ranges_a_chunk
from hushbeat_releases.sides import Side, seconds_a_report
from hushbeat_releases.store import Store
from hushbeat_schemas.locks import Lock

_ENDLESS_REPORTS = 1e18


def question_of(lock: Lock, statistic: Statistic) -> int:
    return next(n for n, one in enumerate(lock.questions) if statistic in one.collector.statistics)


def is_first_version_mean(lock: Lock, statistic: Statistic) -> bool:
    """Whether it is the mean heart rate of a plan of version 1, whose flags never change."""
    return lock.plan.version == 1 and statistic.measure == "mean" and statistic.part is None


def read_blocks(
    source: Store | Chain, statistics: Sequence[Statistic], blocks: range, groups: Groups
) -> Floats:
    """Values and standard errors, each by statistic of one question, block and group; or NaN.

    The statistics and groups are the newest plan's. Earlier plans give what they have of them.
    """
    chain = Chain.of(source)
    number = question_of(chain.newest.lock, statistics[0])
    step = min(ranges_a_chunk(lock, groups) for lock in chain.locks)
    reader = ChainReader(chain, chain.progress(), number, statistics, groups, blocks)
    grids = np.full((2, len(statistics), len(blocks), len(groups)), np.nan)
    for first in range(0, len(blocks), step):
        starts = np.array(blocks[first : first + step])
        for reading in reader.read(starts, starts + blocks.step, revision=0, pool=False):
            side, rows = reading.sides[0], first + reading.rows[:, None]
            noiseless = _without_noise(side.question)
            for statistic, estimate in reading.estimates.items():
                if statistic.measure == "reports" and not _counts_alike(side, chain, number):
                    continue
                if statistic.limits and is_first_version_mean(chain.newest.lock, statistic):
                    least, most = statistic.limits
                    estimate = estimate.only_where((estimate.low > least) & (estimate.high < most))
                error = _standard_error(estimate, noiseless[side.statistics[statistic]])
                both = np.reshape([estimate.value, error], (2, len(rows), -1))
                grids[:, statistics.index(statistic), rows, reading.columns] = both
    return grids


def _counts_alike(side: Side, chain: Chain, question: int) -> bool:
    """Whether the same fleet sends as many reports under the side's plan as under the newest."""
    return math.isclose(side.seconds_a_report, seconds_a_report(chain.newest.lock, question))


def _without_noise(question: Question) -> dict[Statistic, Estimate]:
    sums = _ENDLESS_REPORTS * question.reference.typical_features()[None]
    return question.collector.estimate(Totals(sums, np.zeros(1), sampling_rate=1))


def _standard_error(estimate: Estimate, noiseless: Estimate) -> Floats:
    """That before any clipping, or what the longer side of a lopsided interval implies.

    A quantile's interval is a bin wide even without noise, and that width is no part of its error.
    """
    side = np.maximum(estimate.high - estimate.value, estimate.value - estimate.low)
    side -= np.nan_to_num(noiseless.high - noiseless.low)
    return np.maximum(np.sqrt(estimate.variance), side / Z_95)
