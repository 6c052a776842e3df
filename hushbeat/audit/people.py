"""The people on whom the attacks are shown: modelled or recorded."""

from dataclasses import dataclass

import numpy as np

from hushbeat.trait_people import MOST_MINUTES, SOME_DAY, measured, minutes_of
from hushbeat_core.arrays import Floats, Ints
from hushbeat_core.errors import UserError
from hushbeat_core.times import DAY
from hushbeat_device_sim.importers import Readings
from hushbeat_device_sim.people import populate
from hushbeat_privacy.clock import Time
from hushbeat_privacy.questions.number import Number

MINUTES = DAY // 60
_MOST_PEOPLE = 1000
_SPANS_WATCHED = 48


@dataclass(frozen=True)
class Values:
    """What people's devices would answer the leading number with, before clipping."""

    spans: Ints  # some of a period's
    by_span: Floats  # people by those spans. NaN is no value
    busiest: Floats  # the values in the span that has the most
    trait: Floats  # for each person, a number whose highest values are sensitive
    trait_name: str

    @property
    def distinct_people(self) -> int:
        """Devices share recorded days where those are few."""
        return len(np.unique(np.nan_to_num(self.by_span, nan=np.inf), axis=0))


@dataclass(frozen=True)
class People:
    """One day of readings for each person.

    In a period longer than a day, the day repeats. A shorter one starts where most readings are.
    """

    minutes: Floats  # people by the minutes of a day, from the start of the period
    resting_bpm: Floats
    time: Time

    @property
    def period_minutes(self) -> int:
        return _minutes_in(self.time.period)

    def busiest_means(self) -> Floats:
        """Each wearer's mean in the window that begins at the minute with the most readings."""
        first = np.isfinite(self.minutes).sum(axis=0).argmax()
        window = np.roll(self.minutes, -first, axis=1)[:, : _minutes_in(self.time.window)]
        means: Floats = np.nanmean(window[np.isfinite(window).any(axis=1)], axis=1)
        return means

    def values(self) -> Values:
        """For the question about each window's mean heart rate."""
        windows = np.arange(0, self.time.windows, -(-self.time.windows // MINUTES))
        means = WindowMeans(self.minutes, self.time)(windows)
        return Values(windows, means, self.busiest_means(), self.resting_bpm, "a resting rate")


def measure(time: Time, question: Number, readings: Readings | None) -> Values:
    """The values of any number in one period, for those who have any.

    Raises `UserError` if these people cannot give any.
    """
    asked, length = question.measurement, time.length(question.span)
    signal, start = asked.signal, time.period_start(SOME_DAY * DAY + DAY // 2)
    count = time.period // length
    spans = np.arange(0, count, -(-count // _SPANS_WATCHED))
    devices = min(_MOST_PEOPLE, MOST_MINUTES // minutes_of(asked, len(spans) * length))
    crowd = populate(
        ["everyone"], devices, start=start, seed=0, readings=readings, signals={signal.name: signal}
    )
    values = measured(crowd, asked, start + spans * length, length)
    values = values[np.isfinite(values).any(axis=1)]
    if not len(values):
        raise UserError(f"None of the people has a value for {question.title}.")
    busiest = max(values.T, key=lambda span: len(np.unique(span[np.isfinite(span)])))
    usual, what = np.nanmean(values, axis=1), signal.title + asked.qualifier
    return Values(spans, values, busiest[np.isfinite(busiest)], usual, what)


def gather(time: Time, readings: Readings | None) -> People:
    """The recorded or modelled people who have a reading in the period."""
    count = _MOST_PEOPLE
    if readings is not None:
        days = readings.person * 2**24 + (readings.time // DAY).astype(np.int64)
        count = min(count, 1 + int(np.count_nonzero(np.diff(days))))
    crowd = populate(["everyone"], count, start=SOME_DAY * DAY, seed=0, readings=readings)
    minutes = crowd.minutes(SOME_DAY * MINUTES, MINUTES).astype(np.float64)
    if time.period < DAY:
        minutes = np.roll(minutes, -np.isfinite(minutes).sum(axis=0).argmax(), axis=1)
    worn = np.isfinite(minutes[:, : _minutes_in(time.period)]).any(axis=1)
    resting = crowd.attributes(SOME_DAY * DAY)["resting_bpm"]
    return People(minutes[worn], resting[worn], time)


class WindowMeans:
    """Each person's mean in any windows of the period. NaN is no reading."""

    def __init__(self, minutes: Floats, time: Time) -> None:
        self._window = time.window
        twice = np.hstack([np.full((len(minutes), 1), np.nan), minutes, minutes])
        self._sums, self._counts = np.nancumsum(twice, axis=1), np.isfinite(twice).cumsum(axis=1)

    def __call__(self, windows: Ints) -> Floats:
        first = windows * self._window // 60 % MINUTES
        stop = first + _minutes_in(self._window)
        counts = self._counts[:, stop] - self._counts[:, first]
        sums = self._sums[:, stop] - self._sums[:, first]
        return np.where(counts > 0, sums / np.maximum(counts, 1), np.nan)


def _minutes_in(seconds: int) -> int:
    return min(-(-seconds // 60), MINUTES)
