"""The numbers of the built-in model. `benchmarks/people.py` fits them and writes the JSON."""

from functools import cache
from importlib.resources import files
from typing import Literal

from hushbeat_privacy.fields import Section

MINUTES_PER_DAY = 1440


class Normal(Section):
    mean: float
    sd: float


class Levels(Section):
    resting_bpm: Normal
    """A person's mean while asleep; the spread is between people."""
    waking_rise_bpm: Normal
    """How much higher that person's mean is while awake."""
    rhythm_bpm: tuple[float, ...]
    """What the hour of the day adds to either, for hours 0 to 23."""


class Sleep(Section):
    middle_minute: Normal
    """The middle of a night's sleep, counted from midnight."""
    length_minutes: Normal


class Exercise(Section):
    share_of_days: float
    start_weights: tuple[float, ...]
    """How often a bout starts in each hour of the day."""
    log_minutes: Normal
    log_rise_bpm: Normal
    recovery_minutes: float
    """The time in which what is left of the rise falls by a factor of e."""


class Wander(Section):
    """The residual heart rate: a quick and a slow autoregression, summed and skewed upwards."""

    quick_minutes: float
    slow_minutes: float
    slow_share: float
    asleep_sd_bpm: float
    awake_sd_bpm: float
    asleep_skew: float
    awake_skew: float
    """The weight of z² − 1 beside a standard normal z."""


class Wear(Section):
    share_of_days_off: float
    share_of_nights_off: float
    breaks_per_day: float
    log_break_minutes: Normal


class Parameters(Section):
    version: Literal[1] = 1
    credits: tuple[str, ...]
    levels: Levels
    sleep: Sleep
    exercise: Exercise
    wander: Wander
    wear: Wear


class DailySignal(Section):
    """A signal's days. All but `decimals` and the shares are on its `scale`."""

    scale: Literal["linear", "root", "log"]
    decimals: int
    level: Normal
    """A person's lasting level; the spread is between people."""
    with_resting: float
    """The correlation of that level with the person's resting rate."""
    swing_sd: float
    kept: float
    """The swing is an autoregression, which keeps this part of itself from day to day."""
    day_sd: float
    log_unrest_sd: float
    """How much people differ in the size of their changes."""
    shares_with_value: tuple[float, ...]
    """Evenly spaced quantiles, over people, of the share of days that have a value."""


class DailyParameters(Section):
    version: Literal[1] = 1
    credits: tuple[str, ...]
    wear_kept: float
    """How much of the inclination to wear the device is kept from day to day."""
    signals: dict[str, DailySignal]


@cache
def fitted_days() -> DailyParameters:
    text = (files(__package__) / "fitted_days.json").read_bytes()
    return DailyParameters.model_validate_json(text)


@cache
def fitted() -> Parameters:
    return Parameters.model_validate_json((files(__package__) / "fitted.json").read_bytes())
