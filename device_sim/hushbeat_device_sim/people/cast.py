"""Real people as a fleet's profiles: who may be in which cell, and whose days each one lives."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from hushbeat_core.arrays import Floats, Ints
from hushbeat_device_sim.importers.readings import Readings
from hushbeat_device_sim.people.cohorts import Cohorts
from hushbeat_device_sim.people.draws import Draws
from hushbeat_device_sim.people.enrolment import enrol, note_empty_cells
from hushbeat_device_sim.people.layout import Group
from hushbeat_device_sim.people.recorded import PersonDays, RecordedLives
from hushbeat_device_sim.people.recorded_days import (
    Calendar,
    RecordedDays,
    Walks,
    lacking,
    recorded_values,
)
from hushbeat_privacy.signals import HEART_RATE, RESTING_BPM, Signal


class Cast:
    """The people in the readings, by cell. A cell that has none of them loses its weight."""

    def __init__(
        self, readings: Readings, signals: Mapping[str, Signal], cohorts: Cohorts, draws: Draws
    ) -> None:
        self._readings, self._draws = readings, draws
        others = [signal for signal in signals.values() if signal.name != HEART_RATE.name]
        for signal in others:
            recorded_values(readings, signal)
        if HEART_RATE.name in signals and not len(readings.bpm):
            raise lacking(readings, HEART_RATE.name)
        wants_minutes = len(readings.bpm) and (HEART_RATE.name in signals or not others)
        self._minutes = PersonDays(readings, draws) if wants_minutes else None
        wants_days = readings.signals and (others or not wants_minutes)
        self._calendar = Calendar(list(readings.signals.values())) if wants_days else None

        cells, empty = cohorts.cells, np.zeros(len(cohorts.weights), np.bool_)
        self._rows: list[Ints] = []
        self._persons: list[Ints] = []
        if self._minutes:
            names = [readings.persons[index] for index in self._minutes.persons]
            pools, of_cell = enrol(cells, names, readings.labels)
            rows = [self._minutes.rows_of(pool) for pool in pools]
            self._rows = [rows[pool] for pool in of_cell]
            empty |= [not len(own) for own in self._rows]
        if self._calendar:
            pools, of_cell = enrol(cells, self._calendar.persons, readings.labels)
            self._persons = [pools[pool] for pool in of_cell]
            empty |= [not len(own) for own in self._persons]
        note_empty_cells(cells, empty, cohorts.weights > 0)
        cohorts.weights[empty] = 0
        self.person_days = [len(own) for own in self._rows] or [1] * len(empty)

    def lives(self, groups: Sequence[Group], first_day: int) -> "CastLives":
        walks = minutes = None
        if self._calendar:
            runs = [(self._persons[group.cohort], group.profiles) for group in groups]
            walks = Walks(self._calendar, runs, first_day, self._draws)
        if self._minutes:
            runs = [(self._rows[group.cohort], group.profiles) for group in groups]
            minutes = RecordedLives(self._minutes, runs, first_day, self._draws, self._same(walks))
        return CastLives(self._readings, minutes, walks)

    def _same(self, walks: Walks | None) -> Ints | None:
        """For each profile, the person with heart rates whose days it walks, or -1."""
        if not (walks and self._minutes):
            return None
        index_of = {self._readings.persons[own]: i for i, own in enumerate(self._minutes.persons)}
        return np.array([index_of.get(name, -1) for name in walks.calendar.persons])[walks.person]


class CastLives:
    """Each profile's heart rates and other signals, as far as the readings have them."""

    def __init__(self, readings: Readings, minutes: RecordedLives | None, walks: Walks | None):
        self._readings, self._minutes, self._walks = readings, minutes, walks

    @property
    def resting_bpm(self) -> Floats:
        if self._minutes:
            return self._minutes.resting_bpm
        assert self._walks
        means = {}
        if resting := self._readings.signals.get(RESTING_BPM.name):
            totals = np.bincount(resting.person, resting.value) / np.bincount(resting.person)
            means = dict(zip(resting.persons, totals, strict=True))
        by_person = np.array([means.get(name, np.nan) for name in self._walks.calendar.persons])
        return by_person[self._walks.person]

    def day(self, day: int) -> NDArray[np.float32]:
        if not self._minutes:
            raise lacking(self._readings, HEART_RATE.name)
        return self._minutes.day(day)

    def days(self, signal: Signal) -> RecordedDays:
        values = recorded_values(self._readings, signal)
        if not self._walks:
            raise ValueError(f"{signal.name} was not among the signals given to `populate`")
        return RecordedDays(signal, values, self._walks)
