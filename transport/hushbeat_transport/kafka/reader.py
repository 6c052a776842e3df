"""Reading one reader shard's partitions, with no consumer group: the cursor is the only state."""

import time
from collections.abc import Collection
from dataclasses import replace

from hushbeat_core.errors import UserError
from hushbeat_transport.kafka.access import EARLIEST, LATEST, Layout, Topic
from hushbeat_transport.kafka.end_of_log import find_end_of_log
from hushbeat_transport.kafka.fetching import Fetched, Fetcher, OutOfRangeError
from hushbeat_transport.kafka.writer import LIVE_STAMP_MS
from hushbeat_transport.log import END_OF_TIME_MS, Cursor, DataLostError, Position, Records
from hushbeat_transport.refusals import data_lost
from hushbeat_transport.watermarks import LIVE_WATERMARK, apply_watermarks

_WAIT_SECONDS = 0.25  # between looks for new partitions; a record ends the wait at once
_NEARLY = 0.75  # a fetch holds whole batches, and so falls a little short of its size
_FRAMING_BYTES = 8  # about what Kafka adds to each record


class KafkaReader:
    def __init__(self, topic: Topic, cursor: Cursor, topic_id: str, *, replay: bool) -> None:
        self._topic = topic
        self._cursor = cursor
        self._topic_id = topic_id
        self._replay = replay
        self._fetcher = Fetcher(topic, live=not replay, owner=object())
        self._end_of_log: int | None = None

    @property
    def cursor(self) -> Cursor:
        return self._cursor

    def read(self, max_bytes: int, timeout: float) -> list[Records]:
        if self._cursor.sealed_until is not None:
            return []
        deadline = time.monotonic() + timeout
        found, self._cursor = self._topic.retrying(lambda: self._read(max_bytes, deadline))
        return found

    def mark(self) -> None:
        if self._replay:
            raise UserError("Only its writer sets a replay log's watermark. Read it with --replay.")

        def attempt() -> None:
            layout = self._layout()
            watermarks = [
                (partition, LIVE_STAMP_MS, LIVE_WATERMARK) for partition in self._partitions(layout)
            ]
            self._topic.send(layout, watermarks, live=True)

        self._topic.retrying(attempt)

    def lag(self) -> int:
        def attempt() -> int:
            layout = self._layout()
            positions = self._placed(layout, dict(self._cursor.positions))
            ends = self._topic.offsets(_unfinished(positions), LATEST)
            return sum(max(0, end.offset - positions[p].offset) for p, end in ends.items())

        return 0 if self._cursor.sealed_until is not None else self._topic.retrying(attempt)

    def close(self) -> None:
        self._fetcher.close()

    def _read(self, max_bytes: int, deadline: float) -> tuple[list[Records], Cursor]:
        found: list[Records] = []
        positions = dict(self._cursor.positions)
        layout = self._layout()
        end_of_log = self._end_of_log
        size = 0
        at_end = False
        while True:
            positions = self._placed(layout, positions)
            # Looked for before the fetch, so that reaching the end then means reaching it for good.
            if self._replay and end_of_log is None:
                end_of_log = self._end_of_log = find_end_of_log(self._topic, layout)
            waiting = at_end and end_of_log is None
            wait = max(0, min(_WAIT_SECONDS, deadline - time.monotonic())) if waiting else 0
            offsets = {p: positions[p].offset for p in _unfinished(positions)}
            fetched = self._fetch(layout, offsets, max_bytes, wait) if offsets else {}
            at_end = True
            for partition, (stamped, offset, end_offset) in fetched.items():
                records, clock_ms, _ = apply_watermarks(
                    stamped, positions[partition].clock_ms, replay=self._replay
                )
                if offset >= end_offset and end_of_log is not None:
                    clock_ms = END_OF_TIME_MS
                positions[partition] = Position(offset, clock_ms)
                at_end &= offset >= end_offset
                size += sum(map(len, stamped.values)) + _FRAMING_BYTES * len(stamped.values)
                if records.values and self._owns(partition):
                    found.append(records)
            layout = self._layout()
            whole = positions.keys() >= set(self._partitions(layout))
            over = end_of_log is not None and not _unfinished(positions)
            if size >= _NEARLY * max_bytes or time.monotonic() >= deadline:
                break
            # An end of log in this fetch takes one more round, for the partitions that have none.
            ending = end_of_log is None and len(_unfinished(positions)) < len(positions)
            if whole and (over or (at_end and size and not ending)):
                break
        clock_ms = min(position.clock_ms for position in positions.values())
        if not whole or (clock_ms == END_OF_TIME_MS and not over):
            return found, replace(self._cursor, positions=positions)
        return found, replace(
            self._cursor,
            positions=positions,
            clock_ms=max(self._cursor.clock_ms, clock_ms),
            sealed_until=end_of_log if over else None,
        )

    def _fetch(
        self, layout: Layout, offsets: dict[int, int], max_bytes: int, wait_seconds: float
    ) -> dict[int, Fetched]:
        try:
            return self._fetcher.fetch(layout, offsets, max_bytes, wait_seconds)
        except OutOfRangeError as error:
            raise self._out_of_range(layout, error.partition, offsets[error.partition]) from None

    def _layout(self) -> Layout:
        layout = self._topic.layout()
        if layout.topic_id != self._topic_id:  # deleted and made again
            raise data_lost(self._topic.address, _now_ms())
        return layout

    def _owns(self, partition: int) -> bool:
        return partition % self._cursor.reader_shards == self._cursor.reader_shard

    def _partitions(self, layout: Layout) -> list[int]:
        """This reader shard's partitions. With none yet, it follows the first for its clock."""
        return list(filter(self._owns, layout.partitions)) or [0]

    def _placed(self, layout: Layout, positions: dict[int, Position]) -> dict[int, Position]:
        """A position for each partition of the reader shard."""
        partitions = self._partitions(layout)
        if new := [partition for partition in partitions if partition not in positions]:
            # In this order, a record that comes or goes between the questions is not missed.
            since_ms = self._cursor.since_ms
            starts = self._topic.offsets(new, LATEST)
            starts |= self._topic.offsets(new, max(0, since_ms))
            if since_ms < (whole_from_ms := self._whole_from_ms(new)) > 0:
                raise data_lost(self._topic.address, whole_from_ms)
            positions |= {p: Position(starts[p].offset, self._cursor.clock_ms) for p in new}
        return {partition: positions[partition] for partition in partitions}

    def _whole_from_ms(self, partitions: Collection[int]) -> int:
        """The time from which no record is missing: just after the oldest that retention left."""
        starts = self._topic.offsets(partitions, EARLIEST)
        trimmed = [partition for partition, start in starts.items() if start.offset > 0]
        oldest = self._topic.offsets(trimmed, 0)
        return max(
            (oldest[p].stamp_ms + 1 if p in oldest else _now_ms() for p in trimmed), default=0
        )

    def _out_of_range(self, layout: Layout, partition: int, offset: int) -> DataLostError:
        if offset < self._topic.offsets([partition], EARLIEST)[partition].offset:
            return data_lost(self._topic.address, self._whole_from_ms(self._partitions(layout)))
        return data_lost(self._topic.address, _now_ms())  # the partition has lost its tail


def _unfinished(positions: dict[int, Position]) -> list[int]:
    """The partitions still to read, furthest behind first, so that the clock moves soonest."""
    behind = sorted(positions, key=lambda p: (positions[p].clock_ms, positions[p].offset))
    return [partition for partition in behind if positions[partition].clock_ms < END_OF_TIME_MS]


def _now_ms() -> int:
    return time.time_ns() // 10**6 + 1
