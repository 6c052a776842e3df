"""Real people's signals, replayed over consecutive days with their gaps."""

import logging
from collections.abc import Sequence

import numpy as np

from hushbeat_core.arrays import Floats, Ints
from hushbeat_core.errors import UserError
from hushbeat_core.times import DAY
from hushbeat_device_sim.importers.problems import printable
from hushbeat_device_sim.importers.readings import Readings, SignalValues
from hushbeat_device_sim.importers.tables.signal_columns import column_key
from hushbeat_device_sim.people.draws import GOLDEN_STEP, Draws
from hushbeat_privacy.signals import Signal

LONGEST_GAP_DAYS = 90
_MOST_TIMED_VALUES = 20_000_000
_DAY_BITS = 24
_LOGGER = logging.getLogger(__name__)


def recorded_values(readings: Readings, signal: Signal) -> SignalValues:
    """The files' values of a signal. Raises `UserError` if they have none."""
    keys = {column_key(signal.name), column_key(f"{signal.name} {signal.unit}")}
    by_column = (own for own in readings.signals.values() if own.column in keys)
    found = readings.signals.get(signal.name) or next(by_column, None)
    if found is None or not signal.is_reading(found.value).any():
        raise lacking(readings, signal.name)
    return found


def lacking(readings: Readings, signal: str) -> UserError:
    held = ["heart_rate"] * bool(len(readings.bpm)) + list(readings.signals)
    return UserError(
        f"The plan asks about {signal}, but the readings have only {printable(', '.join(held))}. "
        f"Add a file with {signal} to --readings, or leave --readings out for the built-in people. "
        "Other signals are read from tables of their own, not from beside heart-rate samples."
    )


class Calendar:
    """Every person's days, from their first to their last, laid end to end as *slots*."""

    def __init__(self, signals: Sequence[SignalValues]) -> None:
        self.persons = sorted({person for own in signals for person in own.persons})
        self._index_of = {person: index for index, person in enumerate(self.persons)}
        self._keys = np.unique(np.concatenate([self._keys_of(own) for own in signals]))
        person = self._keys >> _DAY_BITS
        first = np.diff(person, prepend=-1) != 0
        steps = np.where(first, 1, np.diff(self._keys, prepend=0))
        if (steps > LONGEST_GAP_DAYS + 1).any():
            _LOGGER.warning("Gaps in a person's days were cut to %d days.", LONGEST_GAP_DAYS)
        self._slots = np.cumsum(np.minimum(steps, LONGEST_GAP_DAYS + 1)) - 1
        self.slots = int(self._slots[-1]) + 1
        self.first_slot: Ints = self._slots[first]
        self.days: Ints = np.diff(self.first_slot, append=self.slots)

    def slots_of(self, values: SignalValues) -> Ints:
        slots: Ints = self._slots[np.searchsorted(self._keys, self._keys_of(values))]
        return slots

    def _keys_of(self, values: SignalValues) -> Ints:
        person = np.array([self._index_of[name] for name in values.persons])[values.person]
        keys: Ints = (person << _DAY_BITS) + (values.time // DAY).astype(np.int64)
        return keys


class Walks:
    """Each profile walks through one person's days, to the last and then back again.

    Turning round makes no jump, as starting over would. Profiles begin evenly spread over all the
    steps of those round trips, so the fleet as a whole lives the same days on every day.
    """

    def __init__(
        self, calendar: Calendar, groups: Sequence[tuple[Ints, int]], first_day: int, draws: Draws
    ) -> None:
        """`groups` gives, for each run of profiles, the persons that it draws on and its length."""
        self.calendar = calendar
        random, persons, steps = draws.stream("walks"), [], []
        ends_of = {id(pool): pool for pool, _ in groups}
        ends_of = {key: np.cumsum(2 * calendar.days[pool]) for key, pool in ends_of.items()}
        for pool, count in groups:
            ends = ends_of[id(pool)]
            places = (random.random() + GOLDEN_STEP * np.arange(count)) % 1 * ends[-1]
            which = np.searchsorted(ends, places.astype(np.int64), side="right")
            persons.append(pool[which])
            steps.append(places.astype(np.int64) - ends[which])
        self.person: Ints = np.concatenate(persons)
        self._lead = np.concatenate(steps) - first_day
        self._first, self._days = calendar.first_slot[self.person], calendar.days[self.person]

    def slots(self, day: int) -> Ints:
        step = (self._lead + day) % (2 * self._days)
        slots: Ints = self._first + np.minimum(step, 2 * self._days - 1 - step)
        return slots


class RecordedDays:
    """One signal along the walks. Readings at one time add up if they are additive."""

    def __init__(self, signal: Signal, values: SignalValues, walks: Walks) -> None:
        self._walks = walks
        kept, slots = signal.is_reading(values.value), walks.calendar.slots
        if not kept.all():
            _LOGGER.warning("Values of %s that are no reading: %d.", signal.name, (~kept).sum())
        cells, width = walks.calendar.slots_of(values)[kept], 1
        self.minutes: Ints | None = None
        if values.timed and not signal.daily:
            minute = (values.time[kept] % DAY // 60).astype(np.int64)
            if len(np.unique(minute)) * slots > _MOST_TIMED_VALUES:
                _LOGGER.warning("There is so much of %s that it is kept by the hour.", signal.name)
                minute -= minute % 60
            self.minutes, column = np.unique(minute, return_inverse=True)
            width = len(self.minutes)
            cells = cells * width + column
        totals = np.bincount(cells, values.value[kept], slots * width).astype(np.float64)
        counts = np.bincount(cells, minlength=slots * width)
        totals /= np.where(counts > 0, 1 if signal.additive else counts, np.nan)
        self._values = totals if self.minutes is None else totals.reshape(slots, width)

    def day(self, day: int) -> Floats:
        return self._values[self._walks.slots(day)]
