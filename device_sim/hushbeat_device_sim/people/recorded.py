"""Real person-days, replayed by time of day with their gaps."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from hushbeat_core.arrays import Floats, Ints
from hushbeat_device_sim.importers.readings import Readings
from hushbeat_device_sim.people.draws import Draws
from hushbeat_device_sim.people.parameters import MINUTES_PER_DAY

MAX_PERSON_DAYS = 4000
_CHUNK = 500_000
_DAY_BITS = 24
_RESTING_PERCENTILE = 15


class PersonDays:
    """Minute means of each recorded day, ordered by person and day; a sample if there are many."""

    def __init__(self, readings: Readings, draws: Draws) -> None:
        keys = np.unique(np.concatenate([np.unique(key) for key, _, _ in _chunks(readings)]))
        if len(keys) > MAX_PERSON_DAYS:
            keys = np.sort(draws.stream("kept days").choice(keys, MAX_PERSON_DAYS, replace=False))
        sums = np.zeros(len(keys) * MINUTES_PER_DAY, np.float32)
        counts = np.zeros_like(sums)
        for key, minute, bpm in _chunks(readings):
            row = np.minimum(np.searchsorted(keys, key), len(keys) - 1)
            kept = keys[row] == key
            cells = (row * MINUTES_PER_DAY + minute)[kept]
            np.add.at(sums, cells, bpm[kept].astype(np.float32))
            np.add.at(counts, cells, np.float32(1))
        with np.errstate(invalid="ignore"):
            sums /= counts
        self.bpm = sums.reshape(len(keys), MINUTES_PER_DAY)
        self.persons, self.first_row, self.person, self.days = np.unique(
            keys >> _DAY_BITS, return_index=True, return_inverse=True, return_counts=True
        )

    def rows_of(self, persons: Ints) -> Ints:
        return np.flatnonzero(np.isin(self.person, persons))


class RecordedLives:
    def __init__(
        self,
        days: PersonDays,
        groups: Sequence[tuple[Ints, int]],
        first_day: int,
        draws: Draws,
        persons: Ints | None = None,
    ) -> None:
        """Each group, given as its person-days and its number of profiles, goes round those days.

        `persons` names the person that each profile must be, or has -1.
        """
        random = draws.stream("person-days")
        rows = np.concatenate([np.resize(random.permutation(own), n) for own, n in groups])
        if persons is not None:
            own = persons[persons >= 0]
            rows[persons >= 0] = days.first_row[own] + random.integers(days.days[own])
        person = days.person[rows]
        self._bpm = days.bpm
        self._first_row = days.first_row[person]
        self._days = days.days[person]
        self._lead = rows - self._first_row - first_day
        resting = [
            np.percentile(own[np.isfinite(own)], _RESTING_PERCENTILE)
            for own in np.split(days.bpm, days.first_row[1:])
        ]
        self.resting_bpm: Floats = np.array(resting, np.float64)[person]

    def day(self, day: int) -> NDArray[np.float32]:
        """Minutes by profiles, for a day of local time."""
        rows: Ints = self._first_row + (self._lead + day) % self._days
        return self._bpm[rows].T


def _chunks(readings: Readings) -> Iterator[tuple[Ints, Ints, Floats]]:
    """Keys that order person-days, minutes of the day, and bpm."""
    for first in range(0, len(readings.bpm), _CHUNK):
        part = slice(first, first + _CHUNK)
        day, minute = np.divmod((readings.time[part] // 60).astype(np.int64), MINUTES_PER_DAY)
        person = readings.person[part].astype(np.int64)
        yield (person << _DAY_BITS) + day + 2 ** (_DAY_BITS - 1), minute, readings.bpm[part]
