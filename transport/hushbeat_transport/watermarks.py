"""How watermark records turn a partition's stamps into arrival times."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from hushbeat_core.arrays import Ints
from hushbeat_core.errors import UserError
from hushbeat_schemas.v1.log_records import WATERMARK_BYTES, WatermarkRecord
from hushbeat_transport.log import END_OF_TIME_MS, Records

LIVE_WATERMARK = WatermarkRecord(0).encode()


class Stretch(NamedTuple):
    """Consecutive records with their watermarks taken out, and what those watermarks said."""

    records: Records
    clock_ms: int
    end_of_log: int | None  # where the log's span ends, in Unix seconds


def apply_watermarks(stamped: Records, clock_ms: int, *, replay: bool) -> Stretch:
    """Take the watermarks out of `stamped`, and let no record arrive behind one.

    Anyone who can write to a live log can write a watermark. So there only the log's own stamp on
    it counts, and an end-of-log record stays among the records, to be rejected.
    """
    values = stamped.values
    sizes = np.fromiter(map(len, values), np.int64, len(values))
    floors_ms = np.full(len(values), clock_ms, np.int64)
    keep = np.ones(len(values), np.bool_)
    end_of_log = None
    for index in np.flatnonzero(sizes == WATERMARK_BYTES).tolist():
        watermark = WatermarkRecord.decode(values[index])
        if watermark is None or (watermark.end_of_log and not replay):
            continue
        keep[index] = False
        clock_ms = max(clock_ms, watermark.stamp_ms if replay else int(stamped.arrivals_ms[index]))
        floors_ms[index] = clock_ms
        if watermark.end_of_log and end_of_log is None:
            end_of_log = watermark.time_ms // 1000
    arrivals_ms = np.maximum(stamped.arrivals_ms, np.maximum.accumulate(floors_ms))
    if not keep.all():
        values = list(compress(values, keep.tolist()))
    records = Records(stamped.partition, stamped.offsets[keep], arrivals_ms[keep], values)
    return Stretch(records, clock_ms, end_of_log)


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


def check_replay_watermark(watermark: WatermarkRecord, *, replay: bool) -> WatermarkRecord:
    if not replay:
        raise UserError("A live log keeps its own time. Write watermarks only to a replay log.")
    writer_stamps(1, [watermark.time_ms], replay=True)
    return watermark
