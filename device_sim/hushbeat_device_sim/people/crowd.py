"""Lives, time zones and a scenario, put together as a `Population`."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushbeat_core.arrays import Bools, Floats, Ints
from hushbeat_core.errors import UserError
from hushbeat_core.times import DAY, format_time
from hushbeat_device_sim.importers.readings import Readings
from hushbeat_device_sim.people.cast import Cast, CastLives
from hushbeat_device_sim.people.cohorts import Cohorts
from hushbeat_device_sim.people.daily_model import DailyModel
from hushbeat_device_sim.people.delays import Delays
from hushbeat_device_sim.people.draws import Draws, stratified
from hushbeat_device_sim.people.events import Events, lowest_share
from hushbeat_device_sim.people.layout import Group, budget_for, lay_out, profile_of_device
from hushbeat_device_sim.people.membership import Roster
from hushbeat_device_sim.people.model import ModelledLives
from hushbeat_device_sim.people.parameters import MINUTES_PER_DAY, fitted
from hushbeat_device_sim.people.scenario import MAX_DEVICES, Scenario, Span
from hushbeat_device_sim.people.signals import Days, Sensor
from hushbeat_device_sim.people.traits import draw_traits
from hushbeat_device_sim.people.workouts import Workouts, usual_workouts
from hushbeat_device_sim.people.zones import Zone
from hushbeat_device_sim.population import Population
from hushbeat_privacy.cohorts import Cells
from hushbeat_privacy.observations import SignalMinutes
from hushbeat_privacy.signals import BUILT_IN, HEART_RATE, RESTING_BPM, Signal


def populate(
    cohorts: Sequence[str] | Cells,
    devices: int,
    *,
    start: int,
    seed: int | None = None,
    readings: Readings | None = None,
    scenario: Scenario | None = None,
    local_clock: bool = False,
    signals: Mapping[str, Signal] | None = None,
    share_with_value: float = 1.0,
) -> Population:
    """People for a fleet whose simulation begins at `start` on the plan's clock.

    They live the days in `readings`, or else the built-in model. `signals` are those that the plan
    asks about, and `share_with_value` is for a declared one that gives none. The seed fixes the
    people only. A scenario's events, delays and growth leave the rest of a seed's people as they
    were.
    """
    scenario, signals = scenario or Scenario(), signals or {}
    if not 1 <= devices <= MAX_DEVICES:
        raise UserError(f"Cannot simulate {devices:,} devices. Ask for 1 to {MAX_DEVICES:,}.")
    _check(scenario, signals, start)
    cells = cohorts if isinstance(cohorts, Cells) else Cells(tuple(cohorts))
    return _Crowd(
        cells,
        devices,
        start,
        Draws(seed),
        readings,
        scenario,
        local_clock,
        signals,
        share_with_value,
    )


def _check(scenario: Scenario, signals: Collection[str], start: int) -> None:
    known = dict.fromkeys([*BUILT_IN, *signals])
    for name in (name for event in scenario.events for name in (*event.add, *event.scale)):
        if name not in known:
            raise UserError(
                f"An event in the scenario moves {name!r}, which is no built-in signal and none "
                f"that the plan asks about. Use one of {', '.join(known)}."
            )
    spans: list[Span] = [*scenario.events, *scenario.outages]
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
        cells: Cells,
        devices: int,
        start: int,
        draws: Draws,
        readings: Readings | None,
        scenario: Scenario,
        local_clock: bool,
        signals: Mapping[str, Signal],
        share_with_value: float,
    ) -> None:
        cohorts = Cohorts(cells, scenario)
        # A plain list of cohorts with heart rate alone is drawn group by group. Other plans may
        # have thousands of groups, too small for that.
        pooled = bool(cells.dimensions or signals.keys() - {HEART_RATE.name})
        cast = Cast(readings, signals, cohorts, draws) if readings else None
        person_days = cast.person_days if cast else [1] * len(cells.names)
        groups = lay_out(cohorts, devices, scenario, budget_for(signals), pooled, person_days)
        sizes = [group.profiles for group in groups]
        self.profile_of_device = profile_of_device(groups)
        self.cohort_of_profile = np.repeat([group.cohort for group in groups], sizes)
        names, which = np.unique([group.zone for group in groups], return_inverse=True)
        which = np.repeat(which, sizes)
        self._zones = [
            Zone(str(name), np.flatnonzero(which == i), local_clock) for i, name in enumerate(names)
        ]
        self._roster = Roster(scenario.membership, devices, start, draws)
        self._delays = Delays(scenario, cohorts, start, draws)

        workouts = _workouts(cohorts, groups, scenario, pooled, draws)
        self._traits, self._shift_bpm = draw_traits(cohorts, groups, scenario, draws)
        lives: CastLives | ModelledLives
        self._days_of: Callable[[Signal], Days]
        if cast:
            lives = cast.lives(groups, start // DAY)
            self._days_of = lives.days
        else:
            lives = ModelledLives(fitted(), self._traits["age"], workouts, draws)
            level = fitted().levels.resting_bpm
            self._days_of = DailyModel(
                (lives.resting_bpm - level.mean) / level.sd, draws, share_with_value
            ).days
        self._traits["resting_bpm"] = lives.resting_bpm + self._shift_bpm
        for shared in self.profile_of_device, self.cohort_of_profile, *self._traits.values():
            shared.flags.writeable = False
        # A UTC day touches up to three local days; one more serves a look back at the last period.
        aligned = local_clock or list(names) == ["+00:00"]
        self._day = lru_cache(maxsize=2 if aligned else 4)(lives.day)
        self._workouts_on = lru_cache(maxsize=4)(workouts.names)

        events = []
        for index, event in enumerate(scenario.events):
            random = draws.stream("event", index)
            ranks = np.concatenate([stratified(random, size) for size in sizes])
            inside = cohorts.within(event.cohorts)[self.cohort_of_profile]
            if pooled:
                exposed = np.bincount(self.profile_of_device) * inside
                events.append((event, lowest_share(ranks, exposed, event.share)))
            else:
                events.append((event, inside & (ranks < event.share)))
        self._events = Events(events, start)
        self._sensors: dict[Signal, Sensor] = {}
        for signal in signals.values():
            if signal.name != HEART_RATE.name:
                self._sensor(signal)

    def minutes(self, first: int, count: int, signal: str = HEART_RATE.name) -> NDArray[np.float32]:
        if signal != HEART_RATE.name:
            raise UserError(f"Only heart rate comes by the minute. Ask `readings` for {signal}.")
        bpm = np.empty((len(self.cohort_of_profile), count), np.float32)
        for zone in self._zones:
            profiles, minutes = zone.profiles, zone.minutes(np.arange(first, first + count))
            for column, day, span in _runs(minutes.local):
                columns = slice(column, column + span.stop - span.start)
                bpm[profiles, columns] = self._day(day).T[profiles, span]
            bpm[np.ix_(profiles, zone.skipped(minutes))] = np.nan
            for touched, factor, added in self._events.effects(signal, minutes):
                who = profiles[touched[profiles]]
                bpm[who] = bpm[who] * factor.astype(np.float32) + added.astype(np.float32)
        bpm += self._shift_bpm.astype(np.float32)[:, None]
        return bpm

    def readings(self, signal: Signal, start: int, end: int) -> SignalMinutes:
        if signal.name != HEART_RATE.name:
            return self._sensor(signal).readings(start, end)
        first = start // 60
        return SignalMinutes.steady(start, end, self.minutes(first, -(-end // 60) - first))

    def _sensor(self, signal: Signal) -> Sensor:
        if signal not in self._sensors:
            days, shift = self._days_of(signal), self._shift_bpm * (signal.name == RESTING_BPM.name)
            self._sensors[signal] = Sensor(signal, days, shift, self._zones, self._events)
        return self._sensors[signal]

    def offsets(self, time: int) -> Ints:
        seconds = np.empty(len(self.cohort_of_profile), np.int64)
        for zone in self._zones:
            now = zone.minutes(np.array([time // 60]))
            seconds[zone.profiles] = 60 * (now.plan - now.unix)
        return seconds

    def attributes(self, time: int) -> Mapping[str, NDArray[Any]]:
        workout = self._workouts_on(time // DAY).copy()
        for zone in self._zones:
            day = int(zone.minutes(np.array([time // 60])).local[0]) // MINUTES_PER_DAY
            workout[zone.profiles] = self._workouts_on(day)[zone.profiles]
        return {**self._traits, "workout": workout}

    def active(self, time: int) -> Bools:
        return self._roster.active(time)

    def delays(self, devices: Ints, time: int) -> Floats:
        cohorts = self.cohort_of_profile[self.profile_of_device[devices]]
        return self._delays.seconds(devices, cohorts, time)


def _workouts(
    cohorts: Cohorts, groups: Sequence[Group], scenario: Scenario, pooled: bool, draws: Draws
) -> Workouts:
    usual = scenario.workouts or usual_workouts(fitted().exercise.share_of_days)
    runs = [(group.profiles, cohorts.settings[group.cohort].workouts or usual) for group in groups]
    if pooled:
        alike = groupby(runs, key=lambda run: run[1])
        runs = [(sum(size for size, _ in same), mix) for mix, same in alike]
    return Workouts(runs, draws)


def _runs(local: Ints) -> list[tuple[int, int, slice]]:
    """Stretches with no midnight or clock change: first index, local day, minutes of that day."""
    day, minute = np.divmod(local, MINUTES_PER_DAY)
    firsts = np.flatnonzero(np.diff(minute, prepend=-2) != 1).tolist()
    return [
        (first, int(day[first]), slice(int(minute[first]), int(minute[first]) + end - first))
        for first, end in zip(firsts, [*firsts[1:], len(local)], strict=False)
    ]
