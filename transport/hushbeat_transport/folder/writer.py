"""Appending to a folder log, from any number of processes."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from hushbeat_core.arrays import Ints
from hushbeat_schemas.v1.log_records import WatermarkRecord
from hushbeat_transport.folder.disk import locked
from hushbeat_transport.folder.segments import append_segment, find_end
from hushbeat_transport.refusals import ended_log
from hushbeat_transport.watermarks import check_replay_watermark, writer_stamps

_FILE_BYTES = 4 << 20  # a reader takes whole files
_ENTRY_OVERHEAD_BYTES = 8


class FolderWriter:
    def __init__(self, folder: Path, *, replay: bool) -> None:
        self._folder = folder
        self._replay = replay

    def append(self, values: Sequence[bytes], arrivals_ms: Sequence[int] | None = None) -> None:
        stamps_ms = writer_stamps(len(values), arrivals_ms, replay=self._replay)
        for part in _file_slices(values):
            self._write(list(values[part]), None if stamps_ms is None else stamps_ms[part])

    def mark(self, time_ms: int) -> None:
        self._write_watermark(WatermarkRecord(int(time_ms)), None)

    def seal(self, until: int) -> None:
        self._write_watermark(WatermarkRecord(int(until) * 1000, end_of_log=True), int(until))

    def close(self) -> None:
        """Nothing stays open between appends."""

    def _write_watermark(self, watermark: WatermarkRecord, end_of_log: int | None) -> None:
        check_replay_watermark(watermark, replay=self._replay)
        self._write([watermark.encode()], np.array([watermark.stamp_ms]), end_of_log)

    def _write(
        self, values: list[bytes], stamps_ms: Ints | None, end_of_log: int | None = None
    ) -> None:
        with locked(self._folder):
            end = find_end(self._folder)
            if end.sealed_until is not None:
                raise ended_log(str(self._folder), end.sealed_until)
            if stamps_ms is None:
                stamps_ms = np.full(len(values), max(time.time_ns() // 10**6, end.latest_ms))
            append_segment(self._folder, end, stamps_ms, values, end_of_log)


def _file_slices(values: Sequence[bytes]) -> Iterator[slice]:
    totals = np.cumsum(np.fromiter(map(len, values), np.int64) + _ENTRY_OVERHEAD_BYTES)
    start = 0
    while start < len(values):
        before = totals[start - 1] if start else 0
        stop = max(start + 1, int(np.searchsorted(totals, before + _FILE_BYTES)))
        yield slice(start, stop)
        start = stop
