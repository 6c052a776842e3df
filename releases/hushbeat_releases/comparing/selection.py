"""Which stores, cells and released ranges a comparison reads."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from hushbeat_core.arrays import Ints
from hushbeat_core.errors import UserError
from hushbeat_core.times import format_time
from hushbeat_privacy.caps import describe_length
from hushbeat_privacy.estimates import Totals
from hushbeat_privacy.statistics import Statistic
from hushbeat_releases.blocks import question_of
from hushbeat_releases.chain import Chain
from hushbeat_releases.comparing.request import Bounds, Comparison
from hushbeat_releases.estimation import QuestionReader
from hushbeat_releases.groups import Groups, has_group
from hushbeat_releases.ranges import Ranges
from hushbeat_releases.ratio_noise import means_and_shares
from hushbeat_releases.rows import chain_groups, check_statistics
from hushbeat_releases.sides import Side, lineages
from hushbeat_schemas.locks import Lock


@dataclass(frozen=True)
class Part:
    """What one store has released of a span. Its side holds one statistic."""

    side: Side
    ranges: Ranges  # the stretches between its gaps
    _read: dict[bytes, Totals] = field(default_factory=dict, init=False, repr=False)

    @property
    def statistic(self) -> Statistic:
        return next(iter(self.side.statistics.values()))

    @property
    def seconds(self) -> int:
        return int((self.ranges.stops - self.ranges.starts).sum())

    def cells(self, group: int) -> Ints:
        return self.side.reader.groups[group : group + 1].places

    def totals(self, cells: Ints) -> Totals:
        """One row: the sums of these cells over all the ranges."""
        if (key := cells.tobytes()) not in self._read:
            groups = Groups([""], cells, np.array([len(cells)]))
            each = replace(self.side.reader, groups=groups).totals(self.ranges)
            sums, variance = each.sums.sum(axis=0), each.noise_variance.sum()
            self._read[key] = Totals(sums[None], variance[None], each.sampling_rate)
        return self._read[key]


def comparable_statistics(lock: Lock) -> list[Statistic]:
    """A plan's means and then its shares. The first is compared unless another is named."""
    ratios = [one for question in lock.questions for one in means_and_shares(question)]
    return sorted(ratios, key=lambda one: (one.measure != "mean", one.measure == "coverage"))


def select(chain: Chain, comparison: Comparison) -> tuple[Statistic, list[list[Part]]]:
    """The statistic, and each span's parts in order of time, all at one revision."""
    statistic, sides = _sides(chain, comparison)
    for side in sides if comparison.against is not None else ():
        if not np.setxor1d(side.reader.groups[:1].places, side.reader.groups[1:].places).size:
            raise UserError("Both groups hold the same cells. Give another with `--against`.")
    spans = [list(_released(sides, bounds)) for bounds in comparison.spans]
    for parts, bounds, what in zip(spans, comparison.spans, ("span", "baseline"), strict=False):
        if not parts:
            raise UserError(
                f"Nothing is released of {statistic.name} for these groups in the {what}. "
                + _remedy(sides, bounds[0])
            )
    edges = [[(*one.ranges.starts, *one.ranges.stops) for one in parts] for parts in spans]
    if edges[1:] == edges[:1]:
        raise UserError("The span and the baseline hold the same windows. Change one of them.")
    revision = _common_revision([one for parts in spans for one in parts], comparison.revision)
    return statistic, [[_at(one, revision) for one in parts] for parts in spans]


def _sides(chain: Chain, comparison: Comparison) -> tuple[Statistic, list[Side]]:
    """The statistic, and a side for each store that has it for the groups, oldest first.

    The names are those of the newest plan that has them and begins before the spans end. Earlier
    plans count as far back as the names keep their meaning.
    """
    names, locks, progress = comparison.cohorts, chain.locks, chain.progress()
    chain_groups(chain, names)
    if comparison.statistic is not None:
        known = {one.name for x in locks for q in x.questions for one in q.collector.statistics}
        check_statistics([comparison.statistic], known)
    holders = [n for n, x in enumerate(locks) if all(has_group(x.plan.cells, g) for g in names)]
    if not holders:
        raise UserError("No plan of the chain has both groups. Compare two groups of one plan.")
    offered = [(n, one) for n in holders[::-1] for one in comparable_statistics(locks[n])]
    fitting = [(n, one) for n, one in offered if comparison.statistic in (None, one.name)]
    if not fitting:
        remedy = f"Give one such as {offered[0][1].name}." if offered else "The plan has none."
        raise UserError(f"Only a mean or a share of these groups can be compared. {remedy}")
    end = max(2**32 if until is None else until for _, until in comparison.spans)
    index, statistic = next(
        (pair for pair in fitting if (progress[pair[0]].since or 0) < end), fitting[-1]
    )
    lock, number = locks[index], question_of(locks[index], statistic)
    groups = Groups.named(lock.plan.cells, names)
    newest = Side(
        QuestionReader(
            chain.stores[index], progress[index], number, groups, lock.span_seconds(number)
        ),
        lock.questions[number].collector,
        {statistic: statistic},
        np.arange(len(names)),
    )
    earlier = list(zip(chain.stores[:index], progress, strict=False))
    sides = [run[0] for run in lineages([newest], earlier, None)]
    return statistic, [side for side in sides[::-1] if len(side.columns) == len(names)]


def _released(sides: Iterable[Side], bounds: Bounds) -> Iterator[Part]:
    for side in sides:
        progress, series = side.reader.progress, (side.reader.question, 0)
        if progress.since is None:
            continue
        time, span = progress.lock.plan.time, side.reader.grain_seconds
        since = max(progress.since, time.ceil(bounds[0] or 0, span))
        until = progress.next_span[series]
        if bounds[1] is not None:
            until = min(until, time.ceil(bounds[1], span))
        holes = [t for gap in progress.gaps if gap.series == series for t in (gap.start, gap.stop)]
        edges = np.array([since, *sorted({t for t in holes if since < t < until}), until])
        ranges = side.reader.released(edges[:-1], edges[1:], 1)
        if since < until and len(ranges.starts):
            yield Part(side, ranges)


def _remedy(sides: Sequence[Side], asked: int | None) -> str:
    parts = list(_released(sides, (None, None)))
    if not parts:
        return "See `hushbeat status`."
    for part in parts:
        ranges, reader = part.ranges, part.side.reader
        if asked is not None and ((ranges.starts <= asked) & (asked < ranges.stops)).any():
            start = reader.progress.lock.plan.time.floor(asked, reader.grain_seconds)
            return (
                f"It lies inside one value of {describe_length(reader.grain_seconds)}, which "
                f"cannot be split. Begin it where that does, at {format_time(start)}."
            )
    since, until = parts[0].ranges.starts[0], parts[-1].ranges.stops[-1]
    return f"Choose other times: releases run from {format_time(since)} to {format_time(until)}."


def _last_revision(part: Part) -> int:
    return len(part.side.reader.store.lock.plan.time.revisions)


def _common_revision(parts: Sequence[Part], most: int | None) -> int:
    """Late reports can differ from prompt ones, so every span waits equally long for them."""
    limits = [max(map(_last_revision, parts)), *([] if most is None else [most])]
    for part in parts:
        ranges, last = part.ranges, _last_revision(part)
        reached = int(
            part.side.reader.newest_revisions(ranges.starts, ranges.stops, last + 1).min()
        )
        limits += [reached] * (reached < last)
    return min(limits)


def _at(part: Part, revision: int) -> Part:
    revisions = np.full(len(part.ranges.starts), min(revision, _last_revision(part)))
    return replace(part, ranges=replace(part.ranges, revisions=revisions))
