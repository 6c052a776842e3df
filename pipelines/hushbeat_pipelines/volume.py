"""How many reports each cohort sent in the newest closed span, as Prometheus metrics.

Forged reports show, if at all, in one cohort and one span. A counter would blur that over the
range of a query, and would jump when a restarted job counts the open periods again.

Prometheus keeps a series for each label. So a plan with very many cells is counted by roll-up, and
the job itself holds each cell to its share of the fleet, and names only the worst.
"""

import math
from collections.abc import Iterator
from threading import Lock as Mutex

import numpy as np
from numpy.typing import NDArray
from prometheus_client.metrics_core import GaugeMetricFamily
from prometheus_client.registry import Collector

from hushbeat_core.arrays import Ints
from hushbeat_privacy.cohorts import Cells
from hushbeat_privacy.deadlines import SeriesKey
from hushbeat_privacy.plan import Plan
from hushbeat_schemas.locks import Lock

MAX_LABELS = 1000
MAX_OVER_SHARE = 10
_SLACK = 3  # a plan's sizes are rough, and its dimensions not independent


class SpanVolume(Collector):
    def __init__(self) -> None:
        self._mutex = Mutex()
        self._lock: Lock | None = None
        # For each series, the start of its newest span, and each shard's reports by cohort.
        self._newest: dict[SeriesKey, tuple[int, dict[int, Ints]]] = {}

    def count(
        self,
        lock: Lock,
        series: SeriesKey,
        span_start: int,
        shard: int,
        cohorts: NDArray[np.uint16],
    ) -> None:
        """Note the cohort of each report that one shard counted."""
        with self._mutex:
            shards = self._advance(lock, series, span_start)
            shards[shard] = np.bincount(cohorts, minlength=len(lock.plan.cohorts))

    def close(self, lock: Lock, series: SeriesKey, span_start: int) -> None:
        """Note that a span is released, so that one with no reports shows as 0."""
        with self._mutex:
            self._advance(lock, series, span_start)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        labels = ["question", "revision", "cohort"]
        reports = GaugeMetricFamily(
            "hushbeat_span_reports", "Reports counted in the newest closed span.", labels=labels
        )
        over_share = GaugeMetricFamily(
            "hushbeat_span_reports_over_share",
            "For the cells furthest over their share of that span, reports as a multiple of it.",
            labels=labels,
        )
        with self._mutex:
            for (question, revision), (_, shards) in self._newest.items():
                assert self._lock is not None
                plan, series = (
                    self._lock.plan,
                    [self._lock.questions[question].title, str(revision)],
                )
                counts = sum(shards.values(), np.zeros(len(plan.cohorts), np.int64))
                for name, count in _by_label(plan.cells, counts):
                    reports.add_metric([*series, name], count)
                for name, multiple in _over_share(plan.cells, counts, expected(plan, question)):
                    over_share.add_metric([*series, name], multiple)
        yield from (reports, over_share)

    def _advance(self, lock: Lock, series: SeriesKey, span_start: int) -> dict[int, Ints]:
        """The shards of that span. Those of a span older than the newest are not kept."""
        if self._lock is None or self._lock.fingerprint != lock.fingerprint:
            self._lock, self._newest = lock, {}
        if series not in self._newest or self._newest[series][0] < span_start:
            self._newest[series] = span_start, {}
        newest, shards = self._newest[series]
        return shards if newest == span_start else {}


def expected(plan: Plan, question: int) -> float:
    """The reports on a question in one span, from the whole fleet and in all revisions."""
    return plan.expected_reports(question) * len(plan.cohorts)


def _by_label(cells: Cells, counts: Ints) -> Iterator[tuple[str, float]]:
    """By cell, or by the finest roll-ups that are few enough. Either way they add up."""
    if len(cells.names) <= MAX_LABELS:
        return zip(cells.names, counts.tolist(), strict=True)
    sizes = {dimension.name: len(dimension.values) for dimension in cells.dimensions}
    labels = {by: math.prod(sizes[name] for name in by) for by in [(), *cells.groupings]}
    finest = max((by for by in labels if labels[by] <= MAX_LABELS), key=labels.__getitem__)
    names, groups = cells.grouped_by(finest)
    return zip(names, np.bincount(groups, counts, len(names)).tolist(), strict=True)


def _over_share(cells: Cells, counts: Ints, planned: float) -> Iterator[tuple[str, float]]:
    """The cells with far more than their share, beyond chance, the worst first.

    A plain list of cohorts gives no sizes, so it is held to none unless it is too long to label.
    """
    if not cells.dimensions and len(cells.names) <= MAX_LABELS:
        return
    share = cells.shares * max(planned, counts.sum())
    excess = counts / (_SLACK * share + 6 * np.sqrt(_SLACK * share) + 10)
    over = np.flatnonzero(excess > 1)
    for place in over[np.argsort(-excess[over])[:MAX_OVER_SHARE]]:
        yield cells.names[place], float(counts[place] / share[place])
