"""A model's inputs, made from the time before a window, and its target, made from the window."""

from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from hushbeat_core.arrays import Floats
from hushbeat_core.times import DAY, format_duration
from hushbeat_privacy.fields import Bound, Section
from hushbeat_privacy.measurements import Measurement
from hushbeat_privacy.observations import Observations, SignalMinutes

MAX_LAGS = 96
MAX_LOOK_BACK = 28 * DAY


def scaled(values: Floats, bounds: tuple[float, float]) -> Floats:
    """Clipped to the bounds, which become -1 and 1. NaN stays."""
    return (np.clip(values, *bounds) - bounds[0]) * (2 / (bounds[1] - bounds[0])) - 1


class Lags(Section):
    """A signal's value in each of `count` steps of time, newest first, and whether it has none.

    A step with no value takes that of the step before it, or failing that, of the step after.
    With no value at all, every step takes `centre`, and the last feature is 1 in place of 0.
    """

    measurement: Measurement
    step_seconds: Annotated[int, Field(ge=1)]
    count: Annotated[int, Field(ge=1, le=MAX_LAGS)]
    range: tuple[Bound, Bound]
    centre: Bound

    @model_validator(mode="after")
    def _numbers_fit(self) -> Self:
        if self.range[1] - self.range[0] < 1e-9 or self.seconds > MAX_LOOK_BACK:
            raise ValueError("the range must rise, and the steps cover at most 28 days")
        return self

    @property
    def seconds(self) -> int:
        return self.step_seconds * self.count

    @property
    def names(self) -> list[str]:
        """Each step goes by how long before the window it starts."""
        signal, step = self.measurement.signal.name, self.step_seconds
        lags = [f"{signal}_{format_duration(step * (lag + 1))}" for lag in range(self.count)]
        return [*lags, f"{signal}_missing"]

    def of(self, earlier: SignalMinutes, span_start: int) -> Floats:
        """People by features."""
        values = np.empty((len(earlier.means), self.count))
        for lag in range(self.count):
            start = span_start - (lag + 1) * self.step_seconds
            step = earlier.only((earlier.times - start) // self.step_seconds == 0)
            values[:, lag] = self.measurement.reduced(replace(step, start=start))
        for columns in (values.T[::-1], values.T):
            for source, column in pairwise(columns):
                np.copyto(column, source, where=np.isnan(column))
        missing = np.isnan(values[:, 0])
        values[missing] = self.centre
        return np.column_stack([scaled(values, self.range), missing])


class Features(Section):
    """Each lies between -1 and 1. The first is always 1, and gives a model its bias."""

    lags: Annotated[tuple[Lags, ...], Field(min_length=1)]
    time_of_day: bool

    @property
    def look_back(self) -> int:
        return max(lags.seconds for lags in self.lags)

    @property
    def names(self) -> list[str]:
        times = ["time_sin", "time_cos"] if self.time_of_day else []
        return ["bias", *(name for lags in self.lags for name in lags.names), *times]

    @property
    def newest(self) -> list[int]:
        """The place of each signal's newest step."""
        return list(accumulate((lags.count + 1 for lags in self.lags[:-1]), initial=1))

    def of(self, observations: Observations) -> Floats:
        """People by features, from `observations.earlier` alone."""
        earlier = [observations.earlier[lags.measurement.signal.name] for lags in self.lags]
        start, ones = earlier[0].start + self.look_back, np.ones((observations.people, 1))
        columns = [lags.of(own, start) for lags, own in zip(self.lags, earlier, strict=True)]
        angle = 2 * np.pi * (start % DAY) / DAY
        times = [ones * [np.sin(angle), np.cos(angle)]] if self.time_of_day else []
        return np.hstack([ones, *columns, *times])


class Target(Section):
    """Whether the window's measurement is `above` and `below` limits; or its place in `range`."""

    measurement: Measurement
    above: Bound | None
    below: Bound | None
    range: tuple[Bound, Bound] | None

    @model_validator(mode="after")
    def _is_one_or_the_other(self) -> Self:
        if (self.above is None and self.below is None) == (self.range is None):
            raise ValueError("a target has limits or a range")
        if self.range and self.range[1] - self.range[0] < 1e-9:
            raise ValueError("the range must rise")
        return self

    def of(self, observations: Observations) -> Floats:
        """For each person 0 or 1, or a number from -1 to 1. NaN means no value."""
        values = self.measurement.observe(observations)
        if self.range is not None:
            return scaled(values, self.range)
        high_enough = self.above is None or values > self.above
        low_enough = self.below is None or values < self.below
        return np.where(np.isnan(values), np.nan, np.logical_and(high_enough, low_enough))

    @property
    def phrase(self) -> str:
        measured, unit = self.measurement.phrase("window"), self.measurement.signal.unit
        limits = (("above", self.above), ("below", self.below))
        met = " and ".join(f"{word} {limit:g}" for word, limit in limits if limit is not None)
        return f"whether {measured} is {met} {unit}" if met else measured

    def means(self, outputs: Floats) -> Floats:
        """The target that a network's outputs stand for, on average."""
        return outputs if self.range else (1 + np.tanh(outputs / 2)) / 2

    def losses(self, outputs: Floats, targets: Floats) -> Floats:
        """The log loss, or half the squared error. Either has the slope `means - targets`."""
        if self.range:
            return (outputs - targets) ** 2 / 2
        losses: Floats = np.logaddexp(0, outputs) - targets * outputs
        return losses

    @property
    def loss_unit(self) -> float:
        """What turns `losses` into nats, or into the squared error in the signal's unit."""
        return (self.range[1] - self.range[0]) ** 2 / 2 if self.range else 1.0

    def predictions(self, outputs: Floats) -> Floats:
        """Chances, or values in the signal's unit."""
        if self.range is None:
            return self.means(outputs)
        predictions: Floats = np.interp(outputs, (-1, 1), self.range)
        return predictions
