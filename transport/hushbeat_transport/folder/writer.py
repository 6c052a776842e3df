"""Appending to a folder log, from any number of processes."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from hushbeat_core.arrays import Ints
from hushbeat_transport.folder.disk import locked
from hushbeat_transport.folder.segments import append_segment, find_end
from hushbeat_transport.refusals import sealed_log
from hushbeat_transport.watermarks import Mark, check_replay_mark, writer_stamps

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
        self._write_mark(Mark(int(time_ms)), None)

    def seal(self, until: int) -> None:
        self._write_mark(Mark(int(until) * 1000, seal=True), int(until))

    def close(self) -> None:
        """Nothing stays open between appends."""

    def _write_mark(self, mark: Mark, sealed_until: int | None) -> None:
        check_replay_mark(mark, replay=self._replay)
        self._write([mark.encode()], np.array([mark.stamp_ms]), sealed_until)

    def _write(
        self, values: list[bytes], stamps_ms: Ints | None, sealed_until: int | None = None
    ) -> None:
        with locked(self._folder):
            end = find_end(self._folder)
            if end.sealed_until is not None:
                raise sealed_log(str(self._folder), end.sealed_until)
            if stamps_ms is None:
                stamps_ms = np.full(len(values), max(time.time_ns() // 10**6, end.latest_ms))
            append_segment(self._folder, end, stamps_ms, values, sealed_until)


def _file_slices(values: Sequence[bytes]) -> Iterator[slice]:
    totals = np.cumsum(np.fromiter(map(len, values), np.int64) + _ENTRY_OVERHEAD_BYTES)
    start = 0
    while start < len(values):
        before = totals[start - 1] if start else 0
        stop = max(start + 1, int(np.searchsorted(totals, before + _FILE_BYTES)))
        yield slice(start, stop)
        start = stop
