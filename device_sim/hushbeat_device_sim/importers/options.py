"""The options that settle what a file leaves open."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    """Each field is the command-line option of the same name. Most files need none."""

    timezone: str | None = None
    """An IANA name or a fixed offset. Places the times that carry no zone."""
    date_order: str | None = None
    """`dmy`, `mdy` or `ymd`, for dates such as 01/02/24."""
    time_column: str | None = None
    bpm_column: str | None = None
    person_column: str | None = None
    recorded: str | None = None
    """When the recording began, for a table that has clock or elapsed times and no dates."""
