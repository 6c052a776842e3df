"""A secure plan's closed loop without its cryptography, which takes nearly all of the time.

The answers, their rounding, the sums and both aggregators' noise are the plan's own, so the store
gets nodes of the same distribution. Nothing is sealed, logged or verified, and no job runs.
"""

from threading import Event

import numpy as np

from hushbeat.training.loop import Folder, Watcher, newest_models
from hushbeat_core.arrays import Bytes, Floats, Ints
from hushbeat_device_sim.fleet import Fleet
from hushbeat_device_sim.population import Population
from hushbeat_privacy import randomness
from hushbeat_privacy.deadlines import ReleaseSeries, release_series
from hushbeat_privacy.roles import ExactSums
from hushbeat_releases.store import Level, Store


class _UnsealedFleet(Fleet):
    def reports_on(self, question: int, start: int, cohorts: Ints, answers: Floats) -> Bytes:
        return self.lock.questions[question].client.encode(answers)[0]


def run_unsealed(
    folder: Folder, people: Population, windows: range, stop: Event, watch: Watcher | None
) -> int:
    """As `run_loop`, with no late reports."""
    with Store(folder.store, writable=True) as store:
        lock, reports = store.lock, 0
        store.begin(windows.start)
        fleet, nodes = _UnsealedFleet(lock, people, newest_models(store)), _Nodes(store, windows)
        for done, start in enumerate(windows, 1):
            if stop.is_set():
                return reports
            nodes.release(start + windows.step - lock.plan.time.offsets[1])
            for answers in fleet.close_window(start):
                cohorts = people.cohort_of_profile[people.profile_of_device[answers.devices]]
                nodes.add(answers.question, answers.span_start, cohorts, answers.reports)
                reports += len(cohorts)
            if watch:
                watch(done, len(windows))
        nodes.release(windows.stop + lock.plan.time.delays[-1])
        return reports


class _Nodes:
    """Keeps each span's exact sums, and writes the noisy nodes as they fall due."""

    def __init__(self, store: Store, windows: range) -> None:
        self._store, self._lock, self._end = store, store.lock, windows.stop
        self._sums: dict[tuple[int, int], ExactSums] = {}  # by question and span

    def add(self, question: int, span_start: int, cohorts: Ints, payloads: Bytes) -> None:
        aggregator = self._lock.questions[question].aggregator
        own = aggregator.decode(randomness.nonces(len(cohorts)), cohorts.astype("u2"), payloads)
        self._sums[question, span_start] = aggregator.accumulate(own, len(self._lock.plan.cohorts))

    def release(self, clock: int) -> None:
        next_span = self._store.progress().next_span
        for key, series in release_series(self._lock).items():
            until = min(series.closed_until(clock), self._end)
            for start in range(next_span[key], until, series.span_seconds):
                self._store.write(key, start, start + series.span_seconds, self._due(series, start))

    def _due(self, series: ReleaseSeries, start: int) -> list[Level]:
        lock, question, span = self._lock, series.question, series.span_seconds
        aggregator, period = lock.questions[question].aggregator, lock.plan.time.period_start(start)
        spans = range(period, start + span, span)
        leaves = nothing = aggregator.zeros(len(spans), len(lock.plan.cohorts))
        if series.revision == 0:
            leaves = np.vstack([self._sums[question, one] for one in spans])
        strategy, scales = lock.strategy_of(question), lock.noise_scales[question]
        leader, helper = (
            aggregator.noisy_nodes(strategy, scales, own, len(spans) - 1)
            for own in (leaves, nothing)
        )
        return [
            Level(level, period + due * span, sums + noise)
            for (level, due, sums), (_, _, noise) in zip(leader, helper, strict=True)
        ]
