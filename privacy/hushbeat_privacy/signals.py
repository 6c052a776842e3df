"""Signals, which are what a wearable measures: the built-in ones, and those a plan declares."""

import math
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, StrictBool, model_validator

from hushbeat_core.arrays import Bools, Floats
from hushbeat_privacy.fields import Bound, Label, Section

# A positive quantity whose spread is below this part of its mean is as good as normal.
_SKEWED = 0.2
_PRIOR_POINTS = 1597


@dataclass(frozen=True)
class Signal:
    """A measured quantity, with a generic prior. A wrong prior costs accuracy, never privacy."""

    name: str
    title: str
    unit: str
    typical: float  # the prior's median
    spread: float  # roughly its standard deviation. 0 leaves the prior to each question's range
    highest: float  # where a log-normal prior ends
    normal: bool = False  # the prior is normal, not log-normal
    share_with_value: float | None = None  # in a span. None means the plan's `expected_share_worn`
    daily_change: float | None = None  # the usual distance of a day from its wearer's own median
    limits: tuple[float, float] = (-1e12, 1e12)  # a reading beyond these is a fault
    zero_counts: bool = True  # otherwise 0 means no reading
    additive: bool = False  # readings add up to a day's total, as steps do. The prior is of a day
    daily: bool = False  # wearables give one reading a day

    @property
    def usual_change(self) -> float:
        """`daily_change`, or what is assumed without one."""
        return self.daily_change or self.spread / 3

    def is_reading(self, values: NDArray[Any]) -> Bools:
        """Which values count: not NaN, not a fault, and not a zero that means no reading."""
        within = (values >= self.limits[0]) & (values <= self.limits[1])
        counted: Bools = within & (self.zero_counts | (values != 0))
        return counted

    def with_prior(self, mean: float, spread: float) -> Self:
        """The same signal, with a prior of this mean and standard deviation."""
        if self.limits[0] < 0 or spread < _SKEWED * mean or mean <= 0:
            return replace(self, typical=mean, spread=spread, normal=True)
        log_variance = math.log1p((spread / mean) ** 2)
        median = mean * math.exp(-log_variance / 2)
        return replace(
            self,
            typical=median,
            spread=median * math.sqrt(log_variance),
            highest=mean + 12 * spread,
            normal=False,
        )

    def prior(self) -> tuple[Floats, Floats]:
        """Evenly spaced values, and the prior's density at each, up to a factor."""
        if self.normal:
            distance = np.linspace(-6, 6, _PRIOR_POINTS)
            return self.typical + self.spread * distance, np.exp(-(distance**2) / 2)
        values = np.linspace(self.highest / 400, self.highest, _PRIOR_POINTS)
        log_distance = np.log(values / self.typical) * self.typical / self.spread
        return values, np.exp(-(log_distance**2) / 2) / values

    def prior_moments(self) -> tuple[float, float]:
        """The prior's mean and standard deviation."""
        values, density = self.prior()
        mean = float(np.average(values, weights=density))
        return mean, math.sqrt(np.average((values - mean) ** 2, weights=density))


def _daily(name: str, title: str, unit: str, *, mean: float, spread: float, **facts: Any) -> Signal:
    facts = {"daily": True, "zero_counts": False, "share_with_value": 0.75, **facts}
    return Signal(name, title, unit, 0, 0, 0, **facts).with_prior(mean, spread)


# The priors are round figures for adults, fitted to no data set.
HEART_RATE = Signal(
    "heart_rate",
    "heart rate",
    "bpm",
    typical=78.0,
    spread=15.0,
    highest=400.0,
    daily_change=5.0,
    limits=(0.0, 300.0),
    zero_counts=False,
)
RESTING_BPM = _daily(
    "resting_bpm", "resting heart rate", "bpm", mean=65, spread=9, daily_change=3, limits=(0, 250)
)
STEPS = _daily(
    "steps",
    "steps",
    "steps",
    mean=7500,
    spread=5000,
    daily_change=4000,
    limits=(0, 200_000),
    zero_counts=True,
    additive=True,
    daily=False,
)
HRV_MS = _daily(
    "hrv_ms", "heart-rate variability", "ms", mean=45, spread=25, daily_change=10, limits=(0, 1000)
)
SPO2_PERCENT = _daily(
    "spo2_percent", "blood oxygen", "%", mean=96, spread=2, daily_change=1, limits=(0, 100)
)
SLEEP_MINUTES = _daily(
    "sleep_minutes",
    "sleep",
    "minutes",
    mean=420,
    spread=80,
    daily_change=70,
    limits=(0, 1440),
    additive=True,
)
BUILT_IN = {
    signal.name: signal
    for signal in (HEART_RATE, RESTING_BPM, STEPS, HRV_MS, SPO2_PERCENT, SLEEP_MINUTES)
}


class SignalSpec(Section):
    """A plan's `[signals.NAME]`: a signal of its own, or what it expects of a built-in one."""

    title: Label | None = None
    unit: Label | None = None
    zero_counts: StrictBool | None = None
    additive: StrictBool | None = None
    daily: StrictBool | None = None
    limits: tuple[Bound, Bound] | None = None
    share_with_value: Annotated[float, Field(ge=0.01, le=1)] | None = None
    mean: Bound | None = None
    spread: Annotated[float, Field(ge=1e-6, le=1e12)] | None = None
    daily_change: Annotated[float, Field(ge=1e-6, le=1e12)] | None = None

    @model_validator(mode="after")
    def _keys_fit(self) -> Self:
        if (self.mean is None) != (self.spread is None):
            raise ValueError("`mean` and `spread` go together. Give both")
        if self.limits and self.limits[0] >= self.limits[1]:
            raise ValueError("`limits` must rise, as in [30, 45]")
        return self

    def signal(self, name: str) -> Signal:
        """Raises `ValueError` if the table does not suit that name."""
        meaning = self.model_dump(
            include={"title", "unit", "zero_counts", "additive", "daily", "limits"},
            exclude_none=True,
        )
        if name in BUILT_IN and meaning:
            raise ValueError(
                f"`{name}` is built in, so `signals.{name}.{next(iter(meaning))}` is fixed. "
                "Remove the key, or declare a signal under another name"
            )
        if name not in BUILT_IN and self.unit is None:
            raise ValueError(f"`signals.{name}.unit` is missing. Add it")
        signal = BUILT_IN.get(name) or Signal(name, name.replace("_", " "), "", 0, 0, 0)
        expected = self.model_dump(include={"share_with_value", "daily_change"}, exclude_none=True)
        signal = replace(signal, **meaning, **expected)
        if self.mean is None or self.spread is None:
            return signal
        return signal.with_prior(self.mean, self.spread)
