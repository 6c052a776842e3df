"""Many devices at once. Each draws its schedule, question and symbols just as a `Device` does."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from hushbeat_core.arrays import Bytes, Floats, Ints
from hushbeat_device.answers import make_reports
from hushbeat_device_sim.population import Population
from hushbeat_privacy import schedule
from hushbeat_privacy.accounting import exceeds_cap
from hushbeat_privacy.observations import Observations, SignalMinutes
from hushbeat_privacy.signals import Signal
from hushbeat_schemas.locks import Lock

_REPORTS_A_BLOCK = 200_000


@dataclass(frozen=True)
class Answers:
    """The reports on one question and span, with what only a simulation can know about them."""

    question: int
    span_start: int
    span_end: int
    reports: Bytes = field(repr=False)
    devices: Ints = field(repr=False)  # which device made each report
    observations: Floats = field(repr=False)  # a row for every profile, reporting or not


class Fleet:
    def __init__(self, lock: Lock, population: Population) -> None:
        lock.check_local()
        self.lock, self.population = lock, population
        self._period_start: int | None = None
        self._periods_paid = 0
        self._by_phase = np.empty(0, np.int64)
        self._phase_starts = np.empty(0, np.int64)
        self._chosen: list[list[Ints]] = []

    def close_window(self, window_start: int) -> Iterator[Answers]:
        """Every report that is ready when this window ends. Call it for each window in turn."""
        lock, time = self.lock, self.lock.plan.time
        if time.period_start(window_start) != self._period_start:
            self._open_period(time.period_start(window_start))
        devices = self._scheduled(window_start % time.period // time.window)
        devices = devices[self.population.active(window_start)[devices]]
        drawn = schedule.draw_questions([q.weight for q in lock.questions], len(devices))
        end = window_start + time.window
        for number, question in enumerate(lock.questions):
            self._chosen[number].append(devices[drawn == number])
            if end % lock.span_seconds(number):
                continue
            start = end - lock.span_seconds(number)
            answering, self._chosen[number] = np.concatenate(self._chosen[number]), []
            observed = question.client.observe(
                observe(self.population, question.signals, start, end)
            )
            profiles = self.population.profile_of_device[answering]
            cohorts = self.population.cohort_of_profile
            reports = np.concatenate(
                [
                    make_reports(lock, number, start, cohorts[block], observed[block])[0]
                    for block in np.array_split(profiles, len(profiles) // _REPORTS_A_BLOCK + 1)
                ]
            )
            yield Answers(number, start, end, reports, answering, observed)

    def _open_period(self, start: int) -> None:
        windows, budget = self.lock.plan.time.windows, self.lock.plan.device
        self._period_start, self._chosen = start, [[] for _ in self.lock.questions]
        self._periods_paid += 1
        spent = self._periods_paid * budget.epsilon_per_period
        affordable = not exceeds_cap(spent, budget.lifetime_epsilon)
        phases = schedule.draw_phases(windows, len(self.population.profile_of_device) * affordable)
        self._by_phase = np.argsort(phases.astype(np.min_scalar_type(windows)), kind="stable")
        self._phase_starts = np.r_[0, np.cumsum(np.bincount(phases, minlength=windows))]

    def _scheduled(self, window: int) -> Ints:
        plan, starts = self.lock.plan, self._phase_starts
        phases = schedule.phases_holding(window, plan.time.windows, plan.device.reports_per_period)
        return np.concatenate([self._by_phase[starts[p] : starts[p + 1]] for p in phases])


def observe(
    population: Population, signals: Iterable[Signal], start: int, end: int
) -> Observations:
    """Each profile over a span. A minute's value holds throughout that minute."""
    first, count = start // 60, -(-end // 60) - start // 60
    by_name = {
        signal.name: SignalMinutes.steady(start, end, population.minutes(first, count, signal.name))
        for signal in signals
    }
    return Observations(len(population.cohort_of_profile), by_name, population.attributes(start))
