"""Lives, time zones and a scenario, put together as a `Population`."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushbeat_core.arrays import Bools, Floats, Ints
from hushbeat_core.errors import UserError
from hushbeat_core.times import DAY, format_time
from hushbeat_device_sim.importers.readings import Readings
from hushbeat_device_sim.people.delays import Delays
from hushbeat_device_sim.people.draws import Draws, stratified
from hushbeat_device_sim.people.events import added_bpm
from hushbeat_device_sim.people.layout import lay_out, profile_of_device
from hushbeat_device_sim.people.membership import Roster
from hushbeat_device_sim.people.model import ModelledLives
from hushbeat_device_sim.people.parameters import MINUTES_PER_DAY, fitted
from hushbeat_device_sim.people.recorded import PersonDays, RecordedLives
from hushbeat_device_sim.people.scenario import MAX_DEVICES, Scenario, Span
from hushbeat_device_sim.people.traits import draw_traits
from hushbeat_device_sim.people.workouts import Workouts, usual_workouts
from hushbeat_device_sim.people.zones import local_minutes
from hushbeat_device_sim.population import Population
from hushbeat_privacy.signals import HEART_RATE


def populate(
    cohorts: Sequence[str],
    devices: int,
    *,
    start: int,
    seed: int | None = None,
    readings: Readings | None = None,
    scenario: Scenario | None = None,
) -> Population:
    """People for a fleet whose simulation begins at Unix second `start`.

    They live the person-days in `readings`, or else the built-in model. The seed fixes the people
    only. A scenario's events, delays and growth leave the rest of a seed's people as they were.
    """
    scenario = scenario or Scenario()
    if not 1 <= devices <= MAX_DEVICES:
        raise UserError(f"Cannot simulate {devices:,} devices. Ask for 1 to {MAX_DEVICES:,}.")
    _check(scenario, cohorts, start)
    return _Crowd(cohorts, devices, start, Draws(seed), readings, scenario)


def _check(scenario: Scenario, cohorts: Sequence[str], start: int) -> None:
    spans: list[Span] = [*scenario.events, *scenario.outages]
    for name in [*scenario.cohorts, *(name for span in spans for name in span.cohorts or ())]:
        if name not in cohorts:
            raise UserError(
                f"The scenario names the cohort {name!r}, which the plan lacks. "
                f"Use one of the plan's: {', '.join(map(repr, cohorts))}."
            )
    for since, until in (span.between(start) for span in spans):
        if since >= until:
            raise UserError(
                f"An event or outage in the scenario ends at {format_time(until)}, no later than "
                f"it begins when the simulation starts at {format_time(start)}. "
                "Put until after since."
            )


class _Crowd:
    def __init__(
        self,
        cohorts: Sequence[str],
        devices: int,
        start: int,
        draws: Draws,
        readings: Readings | None,
        scenario: Scenario,
    ) -> None:
        recorded = PersonDays(readings, draws) if readings else None
        groups = lay_out(cohorts, devices, scenario, len(recorded.bpm) if recorded else 1)
        sizes = [group.profiles for group in groups]
        self.profile_of_device = profile_of_device(groups)
        self.cohort_of_profile = np.repeat([group.cohort for group in groups], sizes)
        zones = np.repeat([group.zone for group in groups], sizes)
        self._zones = {str(zone): np.flatnonzero(zones == zone) for zone in np.unique(zones)}
        self._start = start
        self._roster = Roster(scenario.membership, devices, start, draws)
        self._delays = Delays(scenario, cohorts, start, draws)

        usual = scenario.workouts or usual_workouts(fitted().exercise.share_of_days)
        mixes = [scenario.cohort(cohorts[group.cohort]).workouts or usual for group in groups]
        workouts = Workouts(list(zip(sizes, mixes, strict=True)), draws)
        self._traits, shift_bpm = draw_traits(cohorts, groups, scenario, draws)
        lives = (
            RecordedLives(recorded, sizes, start // DAY, draws)
            if recorded
            else ModelledLives(fitted(), self._traits["age"], workouts, draws)
        )
        self._traits["resting_bpm"] = lives.resting_bpm + shift_bpm
        self._shift_bpm = shift_bpm.astype(np.float32)[:, None]
        for shared in self.profile_of_device, self.cohort_of_profile, *self._traits.values():
            shared.flags.writeable = False
        # A UTC day touches up to three local days; one more serves a look back at the last period.
        self._day = lru_cache(maxsize=2 if list(self._zones) == ["+00:00"] else 4)(lives.day)
        self._workouts_on = lru_cache(maxsize=4)(workouts.names)

        self._events = []
        for index, event in enumerate(scenario.events):
            random = draws.stream("event", index)
            touched = np.concatenate([stratified(random, size) for size in sizes]) < event.share
            touched &= np.isin(cohorts, event.cohorts or cohorts)[self.cohort_of_profile]
            self._events.append((event, touched))

    def minutes(self, first: int, count: int, signal: str = HEART_RATE.name) -> NDArray[np.float32]:
        if signal != HEART_RATE.name:
            raise UserError(f"The simulated people have no signal {signal}. Ask about heart rate.")
        minutes = np.arange(first, first + count)
        bpm = np.empty((len(self.cohort_of_profile), count), np.float32)
        for zone, profiles in self._zones.items():
            local = local_minutes(zone, minutes)
            for column, day, span in _runs(local):
                columns = slice(column, column + span.stop - span.start)
                bpm[profiles, columns] = self._day(day).T[profiles, span]
            for event, touched in self._events:
                rise = added_bpm(event, self._start, minutes, local)
                if rise.any():
                    bpm[profiles[touched[profiles]]] += rise.astype(np.float32)
        bpm += self._shift_bpm
        return bpm

    def attributes(self, time: int) -> Mapping[str, NDArray[Any]]:
        workout = self._workouts_on(time // DAY).copy()
        for zone, profiles in self._zones.items():
            day = int(local_minutes(zone, np.array([time // 60]))[0]) // MINUTES_PER_DAY
            workout[profiles] = self._workouts_on(day)[profiles]
        return {**self._traits, "workout": workout}

    def active(self, time: int) -> Bools:
        return self._roster.active(time)

    def delays(self, devices: Ints, time: int) -> Floats:
        cohorts = self.cohort_of_profile[self.profile_of_device[devices]]
        return self._delays.seconds(devices, cohorts, time)


def _runs(local: Ints) -> list[tuple[int, int, slice]]:
    """Stretches with no midnight or clock change: first index, local day, minutes of that day."""
    day, minute = np.divmod(local, MINUTES_PER_DAY)
    firsts = np.flatnonzero(np.diff(minute, prepend=-2) != 1).tolist()
    return [
        (first, int(day[first]), slice(int(minute[first]), int(minute[first]) + end - first))
        for first, end in zip(firsts, [*firsts[1:], len(local)], strict=False)
    ]
