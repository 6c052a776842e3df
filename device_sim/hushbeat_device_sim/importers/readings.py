"""The result of reading files."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from hushbeat_core.arrays import Bools, Floats, Ints
from hushbeat_core.times import DAY, format_time
from hushbeat_device_sim.importers.labels import Labels


@dataclass(frozen=True, eq=False)
class SignalValues:
    """The values of one signal other than heart rate. Never empty."""

    column: str
    """The heading that they stood under, as `column_key` spells it."""
    persons: tuple[str, ...]
    person: Ints
    """For each value, an index into `persons`."""
    time: Floats
    """Seconds on the person's own clock, as if it were UTC. A date stands at its midnight."""
    value: Floats

    @cached_property
    def timed(self) -> bool:
        """Whether a person's day usually has several values, at different times."""
        days, times = (np.unique(self.person + 1j * (self.time // step)) for step in (DAY, 1))
        return len(times) > 1.5 * len(days)

    def summary(self) -> dict[str, int | float]:
        mean, sd = round(float(self.value.mean()), 2), round(float(self.value.std()), 2)
        return {"persons": len(self.persons), "values": len(self.value), "mean": mean, "sd": sd}


@dataclass(frozen=True, eq=False)
class Readings:
    """Distinct heart-rate readings, sorted by person and then by time, and other signals.

    One of the two may be empty.
    """

    persons: tuple[str, ...]
    """Those with heart rates; if there are none, those with other signals."""
    person: Ints
    """For each reading, an index into `persons`."""
    time: Floats
    """Unix seconds. A time that nothing places in a zone stands as written, as if it were UTC."""
    bpm: Floats
    formats: tuple[str, ...] = ()
    zone_known: bool = True
    """Whether every time is a true instant."""
    skipped: Mapping[str, int] = field(default_factory=dict)
    """Rows that gave no reading, counted by reason."""
    remarks: tuple[str, ...] = ()
    signals: Mapping[str, SignalValues] = field(default_factory=dict)
    """By name: the built-in signals other than heart rate, and any other column of numbers."""
    labels: Labels = field(default_factory=Labels)

    def only(self, names: Collection[str]) -> Self:
        """The readings of these persons alone, of every signal."""
        signals = {}
        for name, own in self.signals.items():
            persons, person, rows = _renumbered(own.persons, own.person, names)
            if persons:
                signals[name] = replace(
                    own, persons=persons, person=person, time=own.time[rows], value=own.value[rows]
                )
        persons, person, rows = _renumbered(self.persons, self.person, names)
        time, bpm = self.time[rows], self.bpm[rows]
        return replace(self, persons=persons, person=person, time=time, bpm=bpm, signals=signals)

    def notes(self) -> list[str]:
        """Sentences on all that was skipped or assumed, for a command to print."""
        return list(self.remarks)

    def summary(self) -> dict[str, Any]:
        """What `hushbeat readings` prints. Times end in Z only where the zone is known.

        The counts and times are those of the heart rates, if there are any.
        """
        suffix = "" if self.zone_known else "Z"
        found: dict[str, Any] = {"format": "+".join(self.formats), "persons": len(self.persons)}
        time = self.time
        if len(self.bpm):
            found |= {"readings": len(self.bpm), "mean_bpm": round(float(self.bpm.mean()), 2)}
        else:
            time = np.concatenate([own.time for own in self.signals.values()])
            found["readings"] = len(time)
        found["first"] = format_time(time.min()).removesuffix(suffix)
        found["last"] = format_time(time.max()).removesuffix(suffix)
        if self.signals:
            found["signals"] = {name: own.summary() for name, own in self.signals.items()}
        return found


def _renumbered(
    persons: Sequence[str], person: Ints, names: Collection[str]
) -> tuple[tuple[str, ...], Ints, Bools]:
    """The persons kept, the index among them of each row kept, and which rows those are."""
    kept = np.array([name in names for name in persons])
    rows = kept[person]
    return tuple(name for name in persons if name in names), np.cumsum(kept)[person[rows]] - 1, rows
