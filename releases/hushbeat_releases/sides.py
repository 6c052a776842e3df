"""One question of a chain's newest plan, as each plan before it holds it."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hushbeat_core.arrays import Bools, Ints
from hushbeat_privacy.question import Question
from hushbeat_privacy.roles import Collector
from hushbeat_privacy.statistics import Statistic
from hushbeat_releases.continuity import same_group, same_statistics
from hushbeat_releases.estimation import QuestionReader
from hushbeat_releases.groups import Groups
from hushbeat_releases.progress import Progress
from hushbeat_releases.store import Store
from hushbeat_schemas.locks import Lock


@dataclass(frozen=True)
class Side:
    """What one store has of some statistics and groups of the newest plan."""

    reader: QuestionReader
    collector: Collector
    statistics: Mapping[Statistic, Statistic]  # the newest plan's, each with this plan's
    columns: Ints  # which of the newest plan's groups the reader's groups are

    @property
    def question(self) -> Question:
        return self.reader.store.lock.questions[self.reader.question]

    @property
    def seconds_a_report(self) -> float:
        return seconds_a_report(self.reader.store.lock, self.reader.question)

    def fits(self, times: Ints) -> Bools:
        """Which times lie between two of the question's spans."""
        lock = self.reader.store.lock
        fits: Bools = lock.plan.time.floor(times, lock.span_seconds(self.reader.question)) == times
        return fits

    def narrowed(self, columns: Ints) -> "Side":
        """The same, for some of its groups."""
        names = [self.reader.groups.names[n] for n in np.searchsorted(self.columns, columns)]
        groups = Groups.named(self.reader.store.lock.plan.cells, names)
        return replace(self, reader=replace(self.reader, groups=groups), columns=columns)

    def before(self, store: Store, progress: Progress, blocks: range | None) -> Iterator["Side"]:
        """The questions of the store before this one that hold any of the same."""
        new, old = self.reader.store.lock, store.lock
        same = same_statistics(new, old)
        names = [
            same_group(one, new.plan.cells, old.plan.cells) for one in self.reader.groups.names
        ]
        columns = self.columns[[name is not None for name in names]]
        groups = Groups.named(old.plan.cells, [name for name in names if name is not None])
        numbers = {one: n for n, q in enumerate(old.questions) for one in q.collector.statistics}
        by_question: dict[int, dict[Statistic, Statistic]] = defaultdict(dict)
        for newest, own in self.statistics.items():
            if own in same and groups:
                by_question[numbers[same[own]]][newest] = same[own]
        for number, statistics in by_question.items():
            reader = QuestionReader(store, progress, number, groups, grain(old, number, blocks))
            yield Side(reader, old.questions[number].collector, statistics, columns)


def seconds_a_report(lock: Lock, question: int) -> float:
    """How much of a wearer's time passes for each report on a question."""
    plan = lock.plan
    of_fleet = plan.expected_reports(question) * len(plan.cohorts)
    return lock.span_seconds(question) * plan.expected_devices / of_fleet


def grain(lock: Lock, question: int, blocks: range | None) -> int:
    """The seconds of which these blocks' ends are multiples, counted from the plan's periods."""
    span, time = lock.span_seconds(question), lock.plan.time
    if blocks is None:
        return span
    return math.lcm(span, math.gcd(blocks.step, blocks.start - time.origin, time.period))


def lineages(
    sides: Sequence[Side], earlier: Sequence[tuple[Store, Progress]], blocks: range | None
) -> Iterator[list[Side]]:
    """Each run of sides, oldest first, that goes back from these through the earlier stores."""
    yield list(sides)
    for side in sides[0].before(*earlier[-1], blocks) if earlier else ():
        yield from lineages([side, *sides], earlier[:-1], blocks)
