"""The condition of a yes-no question."""

from collections.abc import Hashable

import numpy as np
from pydantic import NonNegativeInt

from hushbeat_core.arrays import Bools, Floats
from hushbeat_core.times import describe_duration
from hushbeat_privacy.fields import Section
from hushbeat_privacy.measurements import Measurement
from hushbeat_privacy.observations import Observations


class Condition(Section):
    """A value lies strictly between two limits: the measurement's, or that of enough minutes."""

    above: float | None
    below: float | None
    minutes: NonNegativeInt = 0  # how many must meet it. With none, the measurement must
    consecutive: bool = True

    def meaning(self, span_seconds: int) -> Hashable:
        """Enough minutes are likelier to meet it in a longer span."""
        lasting = (self.minutes, self.consecutive, span_seconds) if self.minutes else None
        return self.above, self.below, lasting

    def holds(self, measurement: Measurement, observations: Observations) -> Floats:
        """For each person 1 or 0, or NaN with no value."""
        if not self.minutes:
            values = measurement.observe(observations)
            return np.where(np.isnan(values), np.nan, self.is_met_by(values))
        readings = measurement.within_hours(observations.signals[measurement.signal.name])
        values, needed = measurement.minute_values(readings), self.minutes
        held = np.cumsum(self.is_met_by(values), axis=1, dtype=np.int32)
        if self.consecutive:
            held[:, needed:] = held[:, needed:] - held[:, :-needed]
            minute = readings.times // 60
            broken = minute[needed - 1 :] - minute[: max(0, len(minute) - needed + 1)] >= needed
            held[:, needed - 1 + np.flatnonzero(broken)] = 0
        return np.where(np.isnan(values).all(axis=1), np.nan, (held >= needed).any(axis=1))

    def is_met_by(self, values: Floats) -> Bools:
        above = -np.inf if self.above is None else self.above
        below = np.inf if self.below is None else self.below
        return (values > above) & (values < below)

    def phrase(self, unit: str) -> str:
        """As in `above 100 bpm for 10 minutes on end`."""
        limits = (("above", self.above), ("below", self.below))
        where = " and ".join(f"{side} {limit:g}" for side, limit in limits if limit is not None)
        if not self.minutes:
            return f"{where} {unit}"
        length = describe_duration(60 * self.minutes)
        length = {"minute": "a minute", "hour": "an hour", "day": "a day"}.get(length, length)
        return f"{where} {unit} for {length} {'on end' if self.consecutive else 'in all'}"
