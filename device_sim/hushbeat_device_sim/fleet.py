"""Many devices at once. Each draws its schedule, question and symbols just as a `Device` does."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from hushbeat_core.arrays import Bytes, Floats, Ints
from hushbeat_core.errors import UserError
from hushbeat_core.times import format_time
from hushbeat_device.answers import make_reports
from hushbeat_device.held_models import HeldModels
from hushbeat_device_sim.observing import DailyValues, observe_for
from hushbeat_device_sim.population import Population
from hushbeat_privacy import schedule
from hushbeat_privacy.accounting import exceeds_cap
from hushbeat_schemas.locks import Lock
from hushbeat_schemas.models import Model

# Gives the newest model of the question with that name, or None if it cannot be had just now.
ModelSource = Callable[[str], Model | None]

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
    """All devices hold the same models: the newest from `models`, or else the initial ones."""

    def __init__(
        self, lock: Lock, population: Population, models: ModelSource | None = None
    ) -> None:
        lock.check_local()
        self._source, self._models = models, HeldModels()
        self.lock, self.population = lock, population
        self._daily_values = DailyValues(
            population, [one for question in lock.questions for one in question.measurements]
        )
        self._period_start: int | None = None
        self._periods_paid = 0
        self._by_phase = np.empty(0, np.int64)
        self._phase_starts = np.empty(0, np.int64)
        self._chosen: list[list[Ints]] = []

    def close_window(self, window_start: int) -> Iterator[Answers]:
        """Every report that is ready when this window ends on its wearer's clock.

        Call it for each window in turn.
        """
        lock, time = self.lock, self.lock.plan.time
        if window_start < time.origin:
            return
        if time.period_start(window_start) != self._period_start:
            self._open_period(time.period_start(window_start))
        devices = self._scheduled((window_start - time.origin) % time.period // time.window)
        devices = devices[self.population.active(window_start)[devices]]
        drawn = schedule.draw_questions([q.weight for q in lock.questions], len(devices))
        end = window_start + time.window
        for number, question in enumerate(lock.questions):
            self._chosen[number].append(devices[drawn == number])
            if (end - time.origin) % lock.span_seconds(number):
                continue
            start = end - lock.span_seconds(number)
            answering, self._chosen[number] = np.concatenate(self._chosen[number]), []
            if self._source and question.collector.learner and (new := self._source(question.name)):
                self._models.take(lock, new)
            held = observe_for(self.population, question, start, end)
            earlier_days = self._daily_values.before(question.measurements, start)
            weights = self._models.weights(lock, question.name)
            held = replace(held, earlier_days=earlier_days, weights=weights)
            observed = question.client.observe(held)
            profiles = self.population.profile_of_device[answering]
            cohorts = self.population.cohort_of_profile
            reports = np.concatenate(
                [
                    self.reports_on(number, start, cohorts[block], observed[block])
                    for block in np.array_split(profiles, len(profiles) // _REPORTS_A_BLOCK + 1)
                ]
            )
            yield Answers(number, start, end, reports, answering, observed)

    def reports_on(self, question: int, start: int, cohorts: Ints, answers: Floats) -> Bytes:
        return make_reports(self.lock, question, start, cohorts, answers)[0]

    def offsets(self, time: int) -> Ints:
        """By profile, the seconds by which the plan's clock is ahead of Unix time at `time`.

        Refuses wearers in a zone that the plan does not admit: the job would not wait for them.
        """
        if self.lock.plan.time.clock != "local":
            return np.zeros(len(self.population.cohort_of_profile), np.int64)
        offsets, (west, east) = self.population.offsets(time), self.lock.plan.time.offsets
        if len(outside := offsets[(offsets < west) | (offsets > east)]):
            raise UserError(
                f"On {format_time(time)[:10]} some simulated people's clocks show "
                f"UTC{outside[0] / 3600:+g}, outside the plan's `time.utc_offsets` of "
                f"[{west / 3600:g}, {east / 3600:g}]. Widen those, or give a --scenario whose "
                "`time_zones` lie within them."
            )
        return offsets

    def delays(self, answers: Answers) -> Floats:
        """When each report leaves its device, in Unix time, less its span's end."""
        profiles = self.population.profile_of_device[answers.devices]
        offsets, seconds = self.offsets(answers.span_end), np.empty(len(profiles))
        offset_of_report = offsets[profiles]
        for offset in np.unique(offsets).tolist():
            own = offset_of_report == offset
            ready = answers.span_end - offset
            seconds[own] = self.population.delays(answers.devices[own], ready) - offset
        return seconds

    def _open_period(self, start: int) -> None:
        self._daily_values.forget_before(start)
        windows, budget = self.lock.plan.time.windows, self.lock.plan.device
        self._period_start, self._chosen = start, [[] for _ in self.lock.questions]
        self._periods_paid += 1
        spent = self._periods_paid * (budget.epsilon_per_period or 0)
        affordable = not exceeds_cap(spent, budget.lifetime_epsilon)
        phases = schedule.draw_phases(windows, len(self.population.profile_of_device) * affordable)
        self._by_phase = np.argsort(phases.astype(np.min_scalar_type(windows)), kind="stable")
        self._phase_starts = np.r_[0, np.cumsum(np.bincount(phases, minlength=windows))]

    def _scheduled(self, window: int) -> Ints:
        plan, starts = self.lock.plan, self._phase_starts
        phases = schedule.phases_holding(window, plan.time.windows, plan.device.reports_per_period)
        return np.concatenate([self._by_phase[starts[p] : starts[p + 1]] for p in phases])
