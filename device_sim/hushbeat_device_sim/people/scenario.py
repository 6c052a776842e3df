"""The scenario file: who is in a simulated fleet, and what happens to it."""

import logging
import re
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, PlainValidator, field_validator, model_validator

from hushbeat_core.errors import UserError
from hushbeat_core.times import parse_duration, parse_time
from hushbeat_device_sim.people.zones import find_zone
from hushbeat_privacy.fields import Duration, Section
from hushbeat_privacy.signals import HEART_RATE, RESTING_BPM
from hushbeat_schemas.documents import MAX_DOCUMENT_BYTES, parse_toml

MAX_DEVICES = 100_000_000
_BUILT_IN_ATTRIBUTES = ("age", "resting_bpm", "workout")
_LOGGER = logging.getLogger(__name__)


@dataclass(frozen=True)
class Moment:
    """An instant, or a time after the start of the simulation."""

    seconds: int
    relative: bool
    instant: bool = False
    """Whether it is the same everywhere. Otherwise it is on the plan's clock, as a date is."""

    def at(self, start: int) -> int:
        return self.seconds + start if self.relative else self.seconds


def _moment(value: object) -> Moment:
    if isinstance(value, Moment):
        return value
    text = value.isoformat() if isinstance(value, date) else value
    if isinstance(text, str):
        try:
            if re.search(r"[dhms]\s*$", text):
                return Moment(parse_duration(text), relative=True)
            return Moment(
                parse_time(text), relative=False, instant=bool(re.search(r":|\dT\d|^\d{9}", text))
            )
        except UserError:
            pass
    raise ValueError(
        f'{value!r} is not a time. Write a time after the start, like "36h", '
        'or an instant, like "2026-03-01T08:00:00Z"'
    )


def _some_weight(weights: dict[str, float]) -> dict[str, float]:
    if not any(weights.values()):
        raise ValueError("no weight is above zero. Give at least one")
    return weights


def _known_zones(weights: dict[str, float]) -> dict[str, float]:
    for name in weights:
        find_zone(name)
    return weights


When = Annotated[Moment, PlainValidator(_moment)]
Share = Annotated[float, Field(ge=0, le=1)]
Number = Annotated[float, Field(ge=-1e12, le=1e12)]
Weight = Annotated[float, Field(ge=0, le=1e12)]
Weights = Annotated[dict[str, Weight], Field(max_length=10_000), AfterValidator(_some_weight)]
Zones = Annotated[Weights, Field(max_length=50), AfterValidator(_known_zones)]
Bpm = Annotated[float, Field(ge=-100, le=100)]
Years = Annotated[float, Field(ge=0, le=120)]
Hour = Annotated[float, Field(ge=0, le=24)]


class Attribute(Section):
    """A number, with `mean` and `sd`, or a text, with `values`."""

    mean: Number | None = None
    sd: Weight = 0
    range: tuple[Number, Number] | None = None
    missing: Share = 0
    bpm_per_unit: Bpm = 0
    values: Weights | None = None

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if self.values is None and self.mean is None:
            raise ValueError("it has no distribution. Give mean and sd, or values")
        if self.values is not None and self.model_fields_set != {"values"}:
            raise ValueError("it mixes a text with a number. Give values alone, or leave it out")
        if self.range and self.range[0] >= self.range[1]:
            raise ValueError("the range is empty. Write the lower end first")
        return self


class Cohort(Section):
    weight: Weight = 1
    bpm: Bpm = 0
    age_years: tuple[Years, Years] | None = None
    time_zones: Zones | None = None
    workouts: Weights | None = None
    attributes: dict[str, Attribute] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _ages_rise(self) -> Self:
        if self.age_years and self.age_years[0] > self.age_years[1]:
            raise ValueError("age_years runs backwards. Write the youngest first")
        return self


class Membership(Section):
    initial_share: Share = 1
    full_by: When | None = None
    churn_per_day: Annotated[float, Field(ge=0, lt=1)] = 0

    @model_validator(mode="after")
    def _growth_ends(self) -> Self:
        if self.initial_share < 1 and self.full_by is None:
            raise ValueError('the rest never join. Say by when they do, like full_by = "7d"')
        return self


class SyncHabit(Section):
    share: Share
    every: Duration

    @field_validator("every")
    @classmethod
    def _takes_time(cls, every: int) -> int:
        if every <= 0:
            raise ValueError("it is zero. Leave prompt devices out of [[sync]]")
        return every


class Clocks(Section):
    share: Share = 1
    offset_sd: Duration = 0
    drift_sd_per_day: Duration = 0


class Span(Section):
    """Something that happens for a while, to a share of some cohorts."""

    name: str = ""
    since: When
    until: When
    cohorts: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    share: Share = 1

    def between(self, start: int) -> tuple[int, int]:
        return self.since.at(start), self.until.at(start)

    @model_validator(mode="after")
    def _runs_forwards(self) -> Self:
        if self.since.relative == self.until.relative and self.since.at(0) >= self.until.at(0):
            raise ValueError("it ends before it begins. Put until after since")
        return self


class Outage(Span):
    catch_up: Duration = 0


class Event(Span):
    bpm: Bpm = 0
    add: dict[str, Number] = Field(default_factory=dict)
    scale: dict[str, Annotated[float, Field(ge=0, le=1000)]] = Field(default_factory=dict)
    ramp: Duration = 0
    local_hours: tuple[Hour, Hour] | None = None

    def change(self, signal: str) -> tuple[float, float]:
        """What the event multiplies a signal by at its height, and what it then adds."""
        bpm = self.bpm * (signal in (HEART_RATE.name, RESTING_BPM.name))
        return self.scale.get(signal, 1), self.add.get(signal, 0) + bpm

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not ("bpm" in self.model_fields_set or self.add or self.scale):
            raise ValueError("it changes nothing. Give bpm, add or scale")
        return self

    @model_validator(mode="after")
    def _has_hours(self) -> Self:
        if self.local_hours and self.local_hours[0] % 24 == self.local_hours[1] % 24:
            raise ValueError("local_hours begins where it ends. Leave it out for the whole day")
        return self


class Scenario(Section):
    version: Literal[1] = 1
    name: str = ""
    devices: Annotated[int, Field(ge=1, le=MAX_DEVICES)] | None = None
    time_zones: Zones = Field(default_factory=lambda: {"+00:00": 1.0})
    workouts: Weights | None = None
    attributes: Annotated[dict[str, Attribute], Field(max_length=100)] = Field(default_factory=dict)
    cohorts: dict[str, Cohort] = Field(default_factory=dict)
    membership: Membership = Membership()
    sync: Annotated[tuple[SyncHabit, ...], Field(max_length=100)] = ()
    clocks: Clocks | None = None
    outages: Annotated[tuple[Outage, ...], Field(max_length=1000)] = ()
    events: Annotated[tuple[Event, ...], Field(max_length=1000)] = ()

    @model_validator(mode="after")
    def _hangs_together(self) -> Self:
        if sum(habit.share for habit in self.sync) > 1 + 1e-9:
            raise ValueError("the shares in [[sync]] add up to more than 1. Lower them")
        for name in self.attributes:
            if name in _BUILT_IN_ATTRIBUTES:
                raise ValueError(
                    f"the attribute {name!r} is built in. Choose another name, "
                    "or shape it with a cohort's age_years, bpm or workouts"
                )
        for cohort_name, cohort in self.cohorts.items():
            for name, own in cohort.attributes.items():
                usual = self.attributes.get(name)
                if usual is None or (usual.values is None) != (own.values is None):
                    raise ValueError(
                        f"cohort {cohort_name!r} changes the attribute {name!r}, but the fleet has "
                        f"none of that name and kind. Describe it under [attributes.{name}] too"
                    )
        return self


def load_scenario(path: str | Path) -> Scenario:
    try:
        with Path(path).open("rb") as file:
            data = file.read(MAX_DOCUMENT_BYTES + 1)
    except OSError as error:
        raise UserError(
            f"Cannot read the scenario {path}: {error.strerror}. Give the path of a TOML file."
        ) from None
    scenario = parse_toml(data, Scenario, str(path), _LOGGER.warning)
    if scenario == Scenario(name=scenario.name):
        _LOGGER.warning("The scenario %s changes nothing. Check that this is the right file.", path)
    return scenario
