"""Marks, and the rule that turns a partition's stamps into arrival times."""

import struct
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from hushbeat_core.arrays import Ints
from hushbeat_core.errors import UserError
from hushbeat_transport.log import END_OF_TIME_MS, Records

_MAGIC = b"M\x01"
_LAYOUT = struct.Struct(">2sBQ")  # avro/mark.v1.avsc


class Mark(NamedTuple):
    time_ms: int
    seal: bool = False

    def encode(self) -> bytes:
        return _LAYOUT.pack(_MAGIC, self.seal, self.time_ms)

    @property
    def stamp_ms(self) -> int:
        """Its stamp in a replay log. A search from any time finds a seal."""
        return END_OF_TIME_MS if self.seal else self.time_ms


LIVE_MARK = Mark(0).encode()


def decode_mark(value: bytes) -> Mark | None:
    if len(value) != _LAYOUT.size:
        return None
    magic, seal, time_ms = _LAYOUT.unpack(value)
    if magic != _MAGIC or seal > 1 or time_ms >= END_OF_TIME_MS:
        return None
    return Mark(time_ms, bool(seal))


class Stretch(NamedTuple):
    """Consecutive records with their marks taken out, and what those marks said."""

    records: Records
    clock_ms: int
    sealed_until: int | None


def apply_marks(stamped: Records, clock_ms: int, *, replay: bool) -> Stretch:
    """Take the marks out of `stamped`, and let no record arrive behind one.

    Anyone who can write to a live log can write a mark, so there it says only what the log
    stamped on it, and a seal stays among the records, to be rejected.
    """
    values = stamped.values
    sizes = np.fromiter(map(len, values), np.int64, len(values))
    floors_ms = np.full(len(values), clock_ms, np.int64)
    keep = np.ones(len(values), np.bool_)
    sealed_until = None
    for index in np.flatnonzero(sizes == _LAYOUT.size).tolist():
        mark = decode_mark(values[index])
        if mark is None or (mark.seal and not replay):
            continue
        keep[index] = False
        clock_ms = max(clock_ms, mark.stamp_ms if replay else int(stamped.arrivals_ms[index]))
        floors_ms[index] = clock_ms
        if mark.seal and sealed_until is None:
            sealed_until = mark.time_ms // 1000
    arrivals_ms = np.maximum(stamped.arrivals_ms, np.maximum.accumulate(floors_ms))
    if not keep.all():
        values = list(compress(values, keep.tolist()))
    records = Records(stamped.partition, stamped.offsets[keep], arrivals_ms[keep], values)
    return Stretch(records, clock_ms, sealed_until)


def writer_stamps(count: int, arrivals_ms: Sequence[int] | None, *, replay: bool) -> Ints | None:
    """The stamps that a writer gives `count` records: None on a live log, which gives its own."""
    if not replay:
        if arrivals_ms is not None:
            raise UserError(
                "A live log cannot be told arrival times. Write a past span to a new log."
            )
        return None
    if arrivals_ms is None or len(arrivals_ms) != count:
        raise UserError(
            "A replay log needs an arrival time for each record. Send live reports to a live log."
        )
    stamps_ms = np.asarray(arrivals_ms, np.int64)
    if count and not (stamps_ms.min() >= 0 and stamps_ms.max() < END_OF_TIME_MS):
        raise UserError("An arrival time is out of range. Keep to the years 1970 to 2105.")
    return stamps_ms


def check_replay_mark(mark: Mark, *, replay: bool) -> Mark:
    if not replay:
        raise UserError("A live log keeps its own time. Write marks and seals to a replay log.")
    writer_stamps(1, [mark.time_ms], replay=True)
    return mark
