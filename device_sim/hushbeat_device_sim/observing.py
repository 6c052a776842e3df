"""What simulated devices hold about a span: its readings, and those of the time before it."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from hushbeat_core.arrays import Floats
from hushbeat_core.times import DAY
from hushbeat_device_sim.population import Population
from hushbeat_privacy.measurements import Measurement
from hushbeat_privacy.observations import Observations, SignalMinutes
from hushbeat_privacy.question import Question
from hushbeat_privacy.signals import Signal


def observe(
    population: Population, signals: Iterable[Signal], start: int, end: int
) -> Observations:
    """Each profile over a span on the plan's clock, without its earlier days."""
    by_name = {signal.name: _readings(population, signal, start, end) for signal in signals}
    return Observations(len(population.cohort_of_profile), by_name, population.attributes(start))


def observe_for(population: Population, question: Question, start: int, end: int) -> Observations:
    """As `observe`, for a question's signals and with its look-back."""
    held, since = observe(population, question.signals, start, end), start - question.look_back
    if since == start:
        return held
    earlier = {one.name: _readings(population, one, since, start) for one in question.signals}
    return replace(held, earlier=earlier)


class DailyValues:
    """Each profile's value on the days that baselines need. Each day is worked out once."""

    def __init__(self, population: Population, measurements: Iterable[Measurement]) -> None:
        self._population = population
        # Of the measurements that share daily values, the one that looks furthest back.
        self._longest = {
            measurement.daily_key: measurement
            for measurement in sorted(measurements, key=lambda one: one.baseline_days)
        }
        self._days: dict[str, dict[int, Floats]] = {key: {} for key in self._longest}

    def before(self, measurements: Iterable[Measurement], span_start: int) -> dict[str, Floats]:
        """The `earlier_days` of a span's observations."""
        return {
            measurement.daily_key: np.column_stack(
                [self._on(measurement, day) for day in measurement.baseline_days_of(span_start)]
            )
            for measurement in measurements
            if measurement.baseline_days
        }

    def forget_before(self, span_start: int) -> None:
        """Drop the days that no span from this one on can need."""
        for key, measurement in self._longest.items():
            first = measurement.baseline_days_of(span_start).start
            self._days[key] = {day: row for day, row in self._days[key].items() if day >= first}

    def _on(self, measurement: Measurement, day: int) -> Floats:
        days = self._days[measurement.daily_key]
        if day not in days:
            minutes = _readings(self._population, measurement.signal, day * DAY, (day + 1) * DAY)
            days[day] = measurement.reduced(minutes)
        return days[day]


def _readings(population: Population, signal: Signal, start: int, end: int) -> SignalMinutes:
    """A population may offer `minutes` alone. A minute's value then holds throughout it."""
    if hasattr(population, "readings"):
        return population.readings(signal, start, end)
    first, count = start // 60, -(-end // 60) - start // 60
    return SignalMinutes.steady(start, end, population.minutes(first, count, signal.name))
