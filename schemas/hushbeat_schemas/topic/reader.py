"""Reading a lane of a topic's partitions, with no consumer group: the cursor is the only state."""

import time
from collections.abc import Collection
from dataclasses import replace

from hushbeat_privacy.errors import UserError
from hushbeat_schemas.log import END_OF_TIME_MS, Cursor, DataLostError, Position, Records
from hushbeat_schemas.marks import LIVE_MARK, apply_marks
from hushbeat_schemas.refusals import data_lost
from hushbeat_schemas.topic.batches import build_batches, parse_batches
from hushbeat_schemas.topic.client import EARLIEST, LATEST, Layout, TopicClient
from hushbeat_schemas.topic.seals import find_seal
from hushbeat_schemas.topic.writer import BATCH_BYTES, LIVE_STAMP_MS, deliver

_WAIT_SECONDS = 0.25  # between looks for new partitions; a record ends the wait at once


class KafkaReader:
    def __init__(self, client: TopicClient, cursor: Cursor, topic_id: str, *, replay: bool) -> None:
        self._client = client
        self._cursor = cursor
        self._topic_id = topic_id
        self._replay = replay

    @property
    def cursor(self) -> Cursor:
        return self._cursor

    def read(self, max_bytes: int, timeout: float) -> list[Records]:
        if self._cursor.sealed_until is not None:
            return []
        deadline = time.monotonic() + timeout
        found, self._cursor = self._client.retrying(lambda: self._read(max_bytes, deadline))
        return found

    def mark(self) -> None:
        if self._replay:
            raise UserError("Only its writer marks a replay log. Read it with --replay.")
        (batch,) = build_batches([(LIVE_STAMP_MS, LIVE_MARK)], BATCH_BYTES)

        def attempt() -> None:
            layout = self._layout()
            deliver(self._client, layout, dict.fromkeys(self._lane(layout), batch), live=True)

        self._client.retrying(attempt)

    def lag(self) -> int:
        def attempt() -> int:
            layout = self._layout()
            positions = self._placed(layout, dict(self._cursor.positions))
            ends = self._client.offsets(layout, _unsealed(positions), LATEST)
            return sum(max(0, end.offset - positions[p].offset) for p, end in ends.items())

        return 0 if self._cursor.sealed_until is not None else self._client.retrying(attempt)

    def close(self) -> None:
        """Connections belong to the process's pool."""

    def _read(self, max_bytes: int, deadline: float) -> tuple[list[Records], Cursor]:
        found: list[Records] = []
        positions = dict(self._cursor.positions)
        layout = self._layout()
        sealed_until = None
        size = 0
        at_end = False
        while True:
            positions = self._placed(layout, positions)
            # Looked for before the fetch, so that reaching the end then means reaching it for good.
            if self._replay and sealed_until is None:
                sealed_until = find_seal(self._client, layout)
            waiting = at_end and sealed_until is None
            wait = max(0, min(_WAIT_SECONDS, deadline - time.monotonic())) if waiting else 0
            offsets = {p: positions[p].offset for p in _unsealed(positions)}
            fetched = self._client.fetch(layout, offsets, max_bytes - size, wait) if offsets else {}
            at_end = True
            for partition, (data, end_offset) in fetched.items():
                if data is None:
                    raise self._out_of_range(layout, partition, offsets[partition])
                stamped, offset = parse_batches(
                    data, partition, offsets[partition], live=not self._replay
                )
                records, clock_ms, _ = apply_marks(
                    stamped, positions[partition].clock_ms, replay=self._replay
                )
                if offset >= end_offset and sealed_until is not None:
                    clock_ms = END_OF_TIME_MS
                positions[partition] = Position(offset, clock_ms)
                at_end &= offset >= end_offset
                size += len(data)
                if records.values and self._owns(partition):
                    found.append(records)
            layout = self._layout()
            whole = positions.keys() >= set(self._lane(layout))
            over = sealed_until is not None and not _unsealed(positions)
            if size >= max_bytes or time.monotonic() >= deadline:
                break
            # A seal that came with this fetch takes one more round, for partitions that have none.
            sealing = sealed_until is None and len(_unsealed(positions)) < len(positions)
            if whole and (over or (at_end and size and not sealing)):
                break
        clock_ms = min(position.clock_ms for position in positions.values())
        if not whole or (clock_ms == END_OF_TIME_MS and not over):
            return found, replace(self._cursor, positions=positions)
        return found, replace(
            self._cursor,
            positions=positions,
            clock_ms=max(self._cursor.clock_ms, clock_ms),
            sealed_until=sealed_until if over else None,
        )

    def _layout(self) -> Layout:
        layout = self._client.layout()
        if layout.topic_id != self._topic_id:  # deleted and made again
            raise data_lost(self._client.address, _now_ms())
        return layout

    def _owns(self, partition: int) -> bool:
        return partition % self._cursor.lanes == self._cursor.lane

    def _lane(self, layout: Layout) -> list[int]:
        """A lane that has no partition yet follows the first one, for its clock alone."""
        return list(filter(self._owns, layout.partitions)) or [0]

    def _placed(self, layout: Layout, positions: dict[int, Position]) -> dict[int, Position]:
        """A position for each partition of the lane."""
        lane = self._lane(layout)
        if new := [partition for partition in lane if partition not in positions]:
            # In this order, a record that comes or goes between the questions is not missed.
            since_ms = self._cursor.since_ms
            starts = self._client.offsets(layout, new, LATEST)
            starts |= self._client.offsets(layout, new, max(0, since_ms))
            if since_ms < (whole_from_ms := self._whole_from_ms(layout, new)) > 0:
                raise data_lost(self._client.address, whole_from_ms)
            positions |= {p: Position(starts[p].offset, self._cursor.clock_ms) for p in new}
        return {partition: positions[partition] for partition in lane}

    def _whole_from_ms(self, layout: Layout, partitions: Collection[int]) -> int:
        """Removed records may have been stamped as late as the oldest that survives them."""
        starts = self._client.offsets(layout, partitions, EARLIEST)
        trimmed = [partition for partition, start in starts.items() if start.offset > 0]
        oldest = self._client.offsets(layout, trimmed, 0)
        return max(
            (oldest[p].stamp_ms + 1 if p in oldest else _now_ms() for p in trimmed), default=0
        )

    def _out_of_range(self, layout: Layout, partition: int, offset: int) -> DataLostError:
        if offset < self._client.offsets(layout, [partition], EARLIEST)[partition].offset:
            return data_lost(self._client.address, self._whole_from_ms(layout, self._lane(layout)))
        return data_lost(self._client.address, _now_ms())  # the partition has lost its tail


def _unsealed(positions: dict[int, Position]) -> list[int]:
    """Those furthest behind first, so that the lane's clock moves as soon as it can."""
    behind = sorted(positions, key=lambda p: (positions[p].clock_ms, positions[p].offset))
    return [partition for partition in behind if positions[partition].clock_ms < END_OF_TIME_MS]


def _now_ms() -> int:
    return time.time_ns() // 10**6 + 1
