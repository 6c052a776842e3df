"""Reading a folder log. A reader takes no lock, and lists the folder at most once."""

import time
from bisect import bisect_left, bisect_right
from dataclasses import replace
from pathlib import Path

import numpy as np

from hushbeat_transport.folder.disk import explained, file_numbers
from hushbeat_transport.folder.segments import find_end, read_header, read_segment
from hushbeat_transport.folder.writer import FolderWriter
from hushbeat_transport.log import Cursor, DataLostError, Position, Records
from hushbeat_transport.refusals import data_lost
from hushbeat_transport.watermarks import LIVE_WATERMARK, apply_watermarks

_POLL_SECONDS = 0.02


class FolderReader:
    """Reader shard 0 gets the one partition's records. Any other follows only its clock."""

    def __init__(self, folder: Path, cursor: Cursor, *, replay: bool) -> None:
        self._folder = folder
        self._cursor = cursor
        self._replay = replay

    @property
    def cursor(self) -> Cursor:
        return self._cursor

    def read(self, max_bytes: int, timeout: float) -> list[Records]:
        deadline = time.monotonic() + timeout
        found: list[Records] = []
        with explained(self._folder):
            start = position = self._position()
            end_of_log = self._cursor.sealed_until
            size = 0
            while end_of_log is None:
                stamped = self._records_from(position.offset)
                if stamped is not None:
                    records, clock_ms, end_of_log = apply_watermarks(
                        stamped, position.clock_ms, replay=self._replay
                    )
                    position = Position(int(stamped.offsets[-1]) + 1, clock_ms)
                    size += sum(map(len, records.values))
                    if records.values and self._cursor.reader_shard == 0:
                        found.append(records)
                    if size >= max_bytes or time.monotonic() >= deadline:
                        break
                elif position != start or time.monotonic() >= deadline:
                    break
                else:
                    time.sleep(_POLL_SECONDS)
        self._cursor = replace(
            self._cursor,
            positions={0: position},
            clock_ms=max(self._cursor.clock_ms, position.clock_ms),
            sealed_until=end_of_log,
        )
        return found

    def mark(self) -> None:
        FolderWriter(self._folder, replay=self._replay).append([LIVE_WATERMARK])

    def lag(self) -> int:
        with explained(self._folder):
            return max(0, find_end(self._folder).offset - self._position().offset)

    def close(self) -> None:
        """Nothing stays open between reads."""

    def _position(self) -> Position:
        return self._cursor.positions.get(0) or Position(self._start_offset(), 0)

    def _start_offset(self) -> int:
        """The first record stamped `since_ms` or later, by bisection over the files' headers."""
        since_ms = self._cursor.since_ms
        end = find_end(self._folder)
        if end.latest_ms < since_ms:
            return end.offset

        def latest_ms(offset: int) -> int:
            header = read_header(self._folder, offset)
            return header.end.latest_ms if header else -1

        # A listing can miss a file that appears meanwhile, yet show its successor.
        offsets = [offset for offset in file_numbers(self._folder) if offset < end.offset]
        index = bisect_left(offsets, since_ms, key=latest_ms)
        if index == len(offsets):
            raise self._lost(end.offset)
        header = read_header(self._folder, offsets[index])
        stamped = read_segment(self._folder, offsets[index])
        if header is None or stamped is None or header.latest_before_ms >= since_ms:
            raise self._lost(offsets[index])
        return int(stamped.offsets[np.argmax(stamped.arrivals_ms >= since_ms)])

    def _records_from(self, offset: int) -> Records | None:
        """From `offset` to the end of its file. None at the end of the log."""
        if stamped := read_segment(self._folder, offset):
            return stamped
        (self._folder / "log.json").stat()  # a folder that is away has lost nothing yet
        end = find_end(self._folder)
        if end.offset == offset:
            return None
        if end.offset < offset:  # replaced by another log, or by an older copy
            raise data_lost(str(self._folder), time.time_ns() // 10**6 + 1)
        # The file has only just appeared, or `offset` is inside one, or it has been removed.
        if stamped := read_segment(self._folder, offset):
            return stamped
        offsets = file_numbers(self._folder)
        index = bisect_right(offsets, offset)
        stamped = read_segment(self._folder, offsets[index - 1]) if index else None
        if stamped is None or stamped.offsets[-1] < offset:
            raise self._lost(offset)
        skip = offset - offsets[index - 1]
        return Records(0, stamped.offsets[skip:], stamped.arrivals_ms[skip:], stamped.values[skip:])

    def _lost(self, offset: int) -> DataLostError:
        later = (read_header(self._folder, n) for n in file_numbers(self._folder) if n >= offset)
        header = next(filter(None, later), None)
        removed_ms = header.latest_before_ms if header else find_end(self._folder).latest_ms
        return data_lost(str(self._folder), removed_ms + 1)
