"""A measurement: the one number that a device makes of a signal's readings in a span."""

import re
from dataclasses import replace
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, Field, model_validator

from hushbeat_core.arrays import Floats
from hushbeat_core.times import DAY
from hushbeat_privacy.fields import Duration, Section
from hushbeat_privacy.observations import Observations, SignalMinutes
from hushbeat_privacy.signals import Signal

MAX_BASELINE_DAYS = 365
# A change is rounded to this many decimals, so that 67.1 less 62.1 is not above 5.
_CHANGE_DECIMALS = 4
# Of those with a value, the share who are expected to have a baseline too.
_SHARE_WITH_BASELINE = 0.9
_PERCENTILES = {"least": 0.0, "median": 50.0, "greatest": 100.0}


def _reduction(text: str) -> str:
    if text not in ("mean", "sum", "last", *_PERCENTILES) and not re.fullmatch(
        r"p\d{1,2}(\.\d{1,2})?", text, re.ASCII
    ):
        raise ValueError(
            'write "mean", "sum", "least", "greatest", "last", "median" or a percentile, as "p10"'
        )
    return text


Reduction = Annotated[str, AfterValidator(_reduction)]
Hour = Annotated[float, Field(ge=0, le=24)]


class Measurement(Section):
    """`reduce` over the readings in `hours` of each day, less the wearer's baseline if it has one.

    The mean of an additive signal is that of its daily totals. Percentiles and `last` go by each
    minute's mean, or its total if the signal is additive. The baseline is the median of the same
    number over each of the days before the span, at least half of which must have one.
    """

    signal: Signal
    reduce: Reduction = "mean"
    hours: tuple[Hour, Hour] | None = None  # on the plan's clock. [22, 6] passes midnight
    baseline_days: Annotated[int, Field(ge=0, le=MAX_BASELINE_DAYS)] = 0

    def observe(self, observations: Observations) -> Floats:
        """Each person's number, or NaN."""
        values = self.reduced(observations.signals[self.signal.name])
        if not self.baseline_days:
            return values
        return (values - self.baseline(observations)).round(_CHANGE_DECIMALS)

    def within_hours(self, minutes: SignalMinutes) -> SignalMinutes:
        if self.hours is None:
            return minutes
        since, until = (round(hour * 60) * 60 for hour in self.hours)
        return minutes.only((minutes.times - since) % DAY < ((until - since) % DAY or DAY))

    def minute_values(self, minutes: SignalMinutes) -> NDArray[Any]:
        """People by minutes: each minute's mean, or its total if the signal is additive."""
        return minutes.means * minutes.counts if self.signal.additive else minutes.means

    def reduced(self, minutes: SignalMinutes) -> Floats:
        """Each person's number with no baseline, or NaN. Over one day, it is a *daily value*."""
        minutes = self.within_hours(minutes)
        if not len(minutes.times):
            return np.full(len(minutes.means), np.nan)
        if self.reduce not in ("mean", "sum"):
            values = self.minute_values(minutes)
            if self.reduce != "last":
                return _percentile(values, self._percent)
            last = values.shape[1] - 1 - (~np.isnan(values))[:, ::-1].argmax(axis=1)
            return np.asarray(values[np.arange(len(values)), last], np.float64)
        total, divisor = minutes.totals()
        if self.reduce == "sum":
            divisor = np.sign(divisor)
        elif self.signal.additive:
            firsts = np.unique((minutes.times - minutes.start) // DAY, return_index=True)[1]
            divisor = np.logical_or.reduceat(~np.isnan(minutes.means), firsts, axis=1).sum(axis=1)
        return total / np.where(divisor > 0, divisor, np.nan)

    @property
    def daily_key(self) -> str:
        """The same for measurements with the same daily values. Devices store these under it."""
        hours = "" if self.hours is None else " {:g}-{:g}".format(*self.hours)
        return f"{self.signal.name} {self.reduce}{hours}"

    def baseline_days_of(self, span_start: int) -> range:
        """The days that make a span's baseline, counted from 1970 on the plan's clock."""
        return range(span_start // DAY - self.baseline_days, span_start // DAY)

    def baseline(self, observations: Observations) -> Floats:
        """Each person's baseline, or NaN."""
        days = observations.earlier_days[self.daily_key]
        enough = 2 * np.count_nonzero(~np.isnan(days), axis=1) >= self.baseline_days
        return np.where(enough, _percentile(days, 50), np.nan)

    def expected(self, span_seconds: int, bounds: tuple[float, float], share_worn: float) -> Signal:
        """The signal, with a prior for this number over such a span, clipped to `bounds`."""
        signal, (low, high) = self.signal, bounds
        share = signal.share_with_value or share_worn
        days = span_seconds / DAY
        if self.baseline_days:
            signal = replace(signal, typical=0, spread=signal.usual_change, normal=True)
            share *= _SHARE_WITH_BASELINE
        elif self.reduce == "sum" and not signal.additive:
            signal = replace(signal, spread=0)
        elif signal.additive and signal.spread:
            if self.reduce not in ("mean", "sum"):
                signal = replace(signal, spread=0)
            elif (
                part := self._part_of_day * (days if self.reduce == "sum" else min(days, 1))
            ) != 1:
                mean, spread = signal.prior_moments()
                signal = signal.with_prior(mean * part, spread * max(part, part**0.75))
        if not signal.spread or not low - signal.spread < signal.typical < high + signal.spread:
            signal = replace(signal, typical=(low + high) / 2, spread=(high - low) / 5, normal=True)
        return replace(signal, share_with_value=share)

    def phrase(self, span: str) -> str:
        """As in `the window's least heart rate from 00:00 to 06:00`."""
        adjective = "total" if self.reduce == "sum" else self.reduce
        if self.signal.additive and self.reduce == "mean":
            words = f"the {span}'s {self.signal.title} (a day's, if it is longer)"
        elif adjective.startswith("p"):
            words = f"percentile {adjective[1:]} of the {span}'s {self.signal.title}"
        else:
            words = f"the {span}'s {adjective} {self.signal.title}"
        if self.signal.additive and not self.signal.daily and self.reduce not in ("mean", "sum"):
            words += " in a minute"
        return words + self.qualifier

    @property
    def qualifier(self) -> str:
        """The hours and the baseline in words, to follow the signal's title."""
        words = ""
        if self.hours is not None:
            since, until = ("{:02}:{:02}".format(*divmod(round(h * 60), 60)) for h in self.hours)
            words += f" from {since} to {until}"
        if self.baseline_days:
            words += f" less the wearer's median of the {self.baseline_days} days before"
        return words

    @property
    def _percent(self) -> float:
        return _PERCENTILES[self.reduce] if self.reduce in _PERCENTILES else float(self.reduce[1:])

    @property
    def _part_of_day(self) -> float:
        return 1 if self.hours is None else ((self.hours[1] - self.hours[0]) % 24 or 24) / 24


class MeasurementKeys(Section):
    """The keys with which a `[[question]]` says what it measures."""

    signal: str | None = None
    reduce: Reduction | None = None
    hours: tuple[Hour, Hour] | None = None
    baseline: Duration | None = None

    @model_validator(mode="after")
    def _lengths_are_whole(self) -> Self:
        if self.hours and round(self.hours[0] * 60) == round(self.hours[1] * 60):
            raise ValueError("`hours` holds no time. Give a start and an end, as in [0, 6]")
        if self.baseline is not None and (
            self.baseline % DAY or not DAY <= self.baseline <= MAX_BASELINE_DAYS * DAY
        ):
            raise ValueError(f'`baseline` must be 1 to {MAX_BASELINE_DAYS} whole days, as in "28d"')
        return self

    @property
    def measures(self) -> bool:
        """Whether any of these keys is given."""
        return any(getattr(self, key) is not None for key in MeasurementKeys.model_fields)

    def measurement(self, signal: Signal, usual_reduction: str = "mean") -> Measurement:
        return Measurement(
            signal=signal,
            reduce=self.reduce or usual_reduction,
            hours=self.hours,
            baseline_days=(self.baseline or 0) // DAY,
        )


def check_span(measurement: Measurement, span: str, seconds: int) -> None:
    """Raise `ValueError` if a measurement means nothing over spans of this length."""
    signal = measurement.signal
    longer = 'Set `span = "period"`' if span == "window" else "Lengthen `time.period`"
    if signal.daily and seconds < DAY:
        raise ValueError(f"{signal.name} has one value a day, but a {span} is shorter. {longer}")
    if signal.daily and measurement.hours is not None:
        raise ValueError(f"{signal.name} has one value a day, so it takes no `hours`. Remove them")
    if measurement.baseline_days and (
        (measurement.reduce == "sum" and seconds != DAY)
        or (measurement.reduce == "mean" and signal.additive and seconds < DAY)
    ):
        raise ValueError(
            f"a {span}'s total cannot be set against a baseline of daily totals. "
            + (longer if seconds < DAY else 'Set `reduce = "mean"`')
        )


def _percentile(values: Floats, percent: float) -> Floats:
    """Of each row's values apart from NaN, interpolated; or NaN if it has none."""
    ordered, rows = np.sort(values, axis=1).astype(np.float64), np.arange(len(values))
    place = np.maximum(np.count_nonzero(~np.isnan(values), axis=1) - 1, 0) * percent / 100
    below, above = (ordered[rows, way(place).astype(np.int64)] for way in (np.floor, np.ceil))
    with np.errstate(invalid="ignore"):
        result: Floats = below + (above - below) * (place % 1)
    return result
