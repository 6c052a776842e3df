"""How many reports each cohort sent in the newest closed span, as a Prometheus metric.

Forged reports show, if at all, in one cohort and one span. A counter would blur that over the
range of a query, and would jump when a restarted job counts the open periods again.
"""

from collections.abc import Iterator
from threading import Lock as Mutex

import numpy as np
from numpy.typing import NDArray
from prometheus_client.metrics_core import GaugeMetricFamily
from prometheus_client.registry import Collector

from hushbeat_core.arrays import Ints
from hushbeat_privacy.deadlines import SeriesKey
from hushbeat_schemas.locks import Lock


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
        gauge = GaugeMetricFamily(
            "hushbeat_span_reports",
            "Reports counted in the newest closed span.",
            labels=["question", "revision", "cohort"],
        )
        with self._mutex:
            for (question, revision), (_, shards) in self._newest.items():
                assert self._lock is not None
                label, names = self._lock.questions[question].title, self._lock.plan.cohorts
                counts = sum(shards.values(), np.zeros(len(names), np.int64))
                for name, count in zip(names, counts.tolist(), strict=True):
                    gauge.add_metric([label, str(revision), name], count)
        yield gauge

    def _advance(self, lock: Lock, series: SeriesKey, span_start: int) -> dict[int, Ints]:
        """The shards of that span. Those of a span older than the newest are not kept."""
        if self._lock is None or self._lock.fingerprint != lock.fingerprint:
            self._lock, self._newest = lock, {}
        if series not in self._newest or self._newest[series][0] < span_start:
            self._newest[series] = span_start, {}
        newest, shards = self._newest[series]
        return shards if newest == span_start else {}
