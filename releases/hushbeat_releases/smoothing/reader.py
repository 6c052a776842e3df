"""Smoothed statistics of one question, read as a `ChainReader` reads released ones."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from hushbeat_core.arrays import Floats, Ints
from hushbeat_core.errors import UserError
from hushbeat_privacy.estimates import Estimate
from hushbeat_privacy.statistics import Statistic
from hushbeat_releases.chain_reader import ChainReader, Reading
from hushbeat_releases.estimation import QuestionReader
from hushbeat_releases.ranges import Ranges
from hushbeat_releases.ratio_noise import means_and_shares
from hushbeat_releases.sides import Side, lineages
from hushbeat_releases.smoothing.evidence import Evidence, evidence_of
from hushbeat_releases.smoothing.fitting import fit
from hushbeat_releases.smoothing.process import Process
from hushbeat_releases.smoothing.timescales import Timescales
from hushbeat_releases.smoothing.windows import Windows

MOST_VALUES = 5_000_000  # groups times statistics times the windows of one fit
_NUMBERS_A_BATCH = 1_000_000


class SmoothingReader:
    """Takes the question, groups and statistics of a plain reader, and keeps its means and shares.

    It holds one stretch's fit at a time, so ranges are best asked for in order.
    """

    def __init__(self, plain: ChainReader) -> None:
        self.question, lock = plain.question, plain.chain.newest.lock
        question, span = lock.questions[plain.question], lock.span_seconds(plain.question)
        self.statistics = [one for one in means_and_shares(question) if one in plain.statistics]
        self._timescales, self._progress = Timescales(span), plain.progress[-1]
        self._newest = Side(
            QuestionReader(plain.chain.newest, self._progress, plain.question, plain.groups, span),
            question.collector,
            {one: one for one in self.statistics},
            np.arange(len(plain.groups)),
        )
        self._earlier = list(zip(plain.chain.stores[:-1], plain.progress, strict=False))
        self._held: tuple[tuple[int, int | None], Ranges, Floats] | None = None

    @property
    def values_a_fit(self) -> int:
        since, until = self._timescales.fitted(self._end, self._end)
        first = self._earlier[0][1].since if self._earlier else self._progress.since
        windows = (until - max(since, first or 0)) // self._timescales.span
        return windows * len(self.statistics) * len(self._newest.columns)

    @property
    def _end(self) -> int:
        return self._progress.next_span.get((self.question, 0), 0)

    def read(self, starts: Ints, stops: Ints, revision: int | None = None) -> Iterator[Reading]:
        """The single spans that are released, suppressed or not. None of them is ever final."""
        length = self._timescales.stretch
        stretches = starts - (starts - (self._progress.since or 0)) % length
        released = self._newest.reader.newest_revisions(starts, stops, 1) >= 0
        for stretch in np.unique(stretches[released]).tolist():
            if self._held is None or self._held[0] != (stretch, revision):
                self._held = None
                self._held = (stretch, revision), *self._fitted(stretch, revision)
            _, windows, curves = self._held
            rows = np.flatnonzero(released & (stretches == stretch))
            places = np.searchsorted(windows.starts, starts[rows])
            estimates = {
                statistic: _estimate(statistic, *curve[:, places].reshape(2, -1))
                for statistic, curve in zip(self.statistics, curves, strict=True)
            }
            revisions, final = windows.revisions[places], np.zeros(len(rows), bool)
            yield Reading(rows, self._newest.columns, revisions, final, estimates, [self._newest])

    def _fitted(self, stretch: int, revision: int | None) -> tuple[Ranges, Floats]:
        """The windows, and for each statistic its values and variances by window and group."""
        since, until = self._timescales.fitted(stretch, self._end)
        earlier = [pair for pair in self._earlier if max(pair[1].next_span.values()) > since]
        sides = [run[0] for run in lineages([self._newest], earlier, None)]
        span, groups = self._timescales.span, len(self._newest.columns)
        windows = [Windows.released(side.reader, since, until, span, revision) for side in sides]
        read = [pair for pair in zip(sides, windows, strict=True) if len(pair[1])][::-1]
        # Statistics that the same earlier plans have are fitted over the same windows.
        histories: dict[tuple[int, ...], list[Statistic]] = {}
        for one in self.statistics:
            history = tuple(n for n, (side, _) in enumerate(read) if one in side.statistics)
            histories.setdefault(history, []).append(one)
        curves = np.empty((len(self.statistics), 2, len(windows[0]), groups))
        for history, statistics in histories.items():
            for statistic, some, curve in self._curves([read[n] for n in history], statistics):
                curves[self.statistics.index(statistic), :, :, some] = curve[:, -len(windows[0]) :]
        return windows[0].ranges, curves

    def _curves(
        self, read: Sequence[tuple[Side, Windows]], statistics: Sequence[Statistic]
    ) -> Iterator[tuple[Statistic, slice, Floats]]:
        """A bounded number of groups at a time. NaN where nobody is known to report."""
        columns = zip(*(vars(windows.ranges).values() for _, windows in read), strict=True)
        noise = [run for _, windows in read for run in windows.covariances]
        process = Process(Ranges(*map(np.concatenate, columns)), noise, self._timescales)
        widest = max(side.question.aggregator.width for side, _ in read)
        step = max(1, _NUMBERS_A_BATCH // max(process.numbers_a_series, process.windows * widest))
        for first in range(0, len(self._newest.columns), step):
            some = slice(first, first + step)
            by_side = [self._evidence(*pair, statistics, some) for pair in read]
            for statistic in statistics:
                evidence = Evidence.joined([found[statistic] for found in by_side])
                curve = np.where(evidence.populated, fit(process, evidence, statistic), np.nan)
                yield statistic, some, curve.mT

    def _evidence(
        self, side: Side, windows: Windows, statistics: Sequence[Statistic], some: slice
    ) -> dict[Statistic, Evidence]:
        wanted = self._newest.columns[some]
        held = slice(*np.searchsorted(side.columns, [wanted[0], wanted[-1] + 1]))
        if not len(groups := side.reader.groups[held]):
            return dict.fromkeys(statistics, Evidence.none(len(wanted), len(windows)))
        totals = windows.totals(replace(side.reader, groups=groups))
        nearby = max(self._timescales.cycle // self._timescales.span, 1)
        own = [side.statistics[one] for one in statistics]
        found = evidence_of(side.question, own, totals, groups.sizes, nearby)
        rows = side.columns[held] - wanted[0]
        return {one: found[side.statistics[one]].among(rows, len(wanted)) for one in statistics}


def smoothing_readers(
    plans: Sequence[Sequence[ChainReader]], names: Sequence[str]
) -> list[list[SmoothingReader]]:
    """For each plan, a smoothing reader for each plain one that has a mean or a share.

    Refuses `names` that are neither, and more values than one fit may hold.
    """
    readers = [[x for x in map(SmoothingReader, plain) if x.statistics] for plain in plans]
    smoothed = {one.name for plan in readers for reader in plan for one in reader.statistics}
    for name in names:
        if name not in smoothed:
            raise UserError(f"Only a mean or a share can be smoothed. Leave out {name!r}.")
    values = max((sum(reader.values_a_fit for reader in plan) for plan in readers), default=0)
    if values > MOST_VALUES:
        raise UserError(
            f"That would smooth {values:,} values at once, and the limit is {MOST_VALUES:,}. "
            "Choose fewer with `--cohort`, `--by` or `--statistic`."
        )
    return readers


def _estimate(statistic: Statistic, value: Floats, variance: Floats) -> Estimate:
    """Empty where the interval is wider than all that the statistic can be."""
    least, most = statistic.limits or (-np.inf, np.inf)
    estimate = Estimate.normal(value, variance)
    return estimate.only_where(estimate.high - estimate.low < most - least).clipped(least, most)
