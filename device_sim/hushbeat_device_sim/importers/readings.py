"""The result of reading files."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from hushbeat_core.arrays import Floats, Ints
from hushbeat_core.times import format_time


@dataclass(frozen=True, eq=False)
class Readings:
    """Distinct heart-rate readings, sorted by person and then by time. Never empty."""

    persons: tuple[str, ...]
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

    def notes(self) -> list[str]:
        """Sentences on all that was skipped or assumed, for a command to print."""
        return list(self.remarks)

    def summary(self) -> dict[str, str | int | float]:
        """What `hushbeat readings` prints. Times end in Z only where the zone is known."""
        suffix = "" if self.zone_known else "Z"
        return {
            "format": "+".join(self.formats),
            "persons": len(self.persons),
            "readings": len(self.bpm),
            "mean_bpm": round(float(self.bpm.mean()), 2),
            "first": format_time(self.time.min()).removesuffix(suffix),
            "last": format_time(self.time.max()).removesuffix(suffix),
        }
