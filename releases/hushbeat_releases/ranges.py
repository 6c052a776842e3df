"""Ranges of time, as many rows of a view cover them."""

from dataclasses import dataclass

from hushbeat_core.arrays import Ints


@dataclass(frozen=True)
class Ranges:
    """Released ranges of one question's spans, each with the newest revision to read."""

    starts: Ints
    stops: Ints
    revisions: Ints

    def __getitem__(self, rows: Ints) -> "Ranges":
        return Ranges(self.starts[rows], self.stops[rows], self.revisions[rows])
