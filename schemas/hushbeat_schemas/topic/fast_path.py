"""Decoding a fetch with numpy, where kafka-python would build two objects for each record.

The library decodes whatever this does not: compressed, old or damaged batches, and everything if
a later version lacks the hook.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from kafka.record.default_records import DefaultRecordBatch as Batch
from kafka.record.util import calc_crc32c, decode_varint

from hushbeat_privacy.arrays import Bytes, Ints


class Decoded(NamedTuple):
    offsets: Ints
    stamps_ms: Ints
    by_broker: Ints  # 1 where the stamp is the broker's
    values: list[bytes]


class WholeFetch(NamedTuple):
    """A partition's share of a fetch, which `poll` returns in the place of one record."""

    offset: int
    next_offset: int
    leader_epoch: int
    records: Decoded


def decode_whole_fetches(consumer: Any) -> None:
    fetcher: Any = getattr(consumer, "_fetcher", None)
    library: Any = getattr(fetcher, "PartitionRecords", None)
    if not all(hasattr(library, name) for name in ("_unpack_records", "drain")):
        return

    class PartitionRecords(library):  # type: ignore[misc]
        def _unpack_records(self, partition: Any, records: Any, *rest: Any) -> Iterator[Any]:
            decoded = decode_batches(bytes(getattr(records, "_buffer", b"")), self.fetch_offset)
            if decoded is None:
                yield from super()._unpack_records(partition, records, *rest)
                return
            self.next_fetch_offset, self.leader_epoch = decoded.next_offset, decoded.leader_epoch
            self.bytes_read = records.size_in_bytes()  # gives the other partitions their turn
            yield decoded
            self.drain()

    fetcher.PartitionRecords = PartitionRecords


def decode_batches(data: bytes, offset: int) -> WholeFetch | None:
    """The records from `offset` on, in the whole batches of a fetch, if those are all plain."""
    view = memoryview(data)
    starts: list[int] = []
    facts: list[tuple[int, int, int, bool]] = []  # count, base offset, base stamp, by the broker
    start, next_offset, leader_epoch = 0, offset, -1
    while start + Batch.HEADER_STRUCT.size <= len(data):
        header = Batch.HEADER_STRUCT.unpack_from(data, start)
        base, length, epoch, magic, crc, flags, last_delta, first_ms, max_ms, *_, count = header
        end = start + Batch.AFTER_LEN_OFFSET + length
        if end > len(data):
            break
        plain = magic == 2 and not flags & Batch.CODEC_MASK
        if not plain or calc_crc32c(view[start + Batch.ATTRIBUTES_OFFSET : end]) != crc:
            return None
        if not flags & Batch.CONTROL_MASK:
            starts += _walk(data, start + Batch.HEADER_STRUCT.size, count)
            appended = bool(flags & Batch.TIMESTAMP_TYPE_MASK)
            facts.append((count, base, max_ms if appended else first_ms, appended))
        start, next_offset, leader_epoch = end, max(next_offset, base + last_delta + 1), epoch
    if not start:
        return None
    counts, *columns = np.array(facts, np.int64).reshape(-1, 4).T
    bases, bases_ms, by_broker = (column.repeat(counts) for column in columns)
    deltas_ms, deltas, values = _split(data, starts)
    offsets, stamps_ms = bases + deltas, bases_ms + (1 - by_broker) * deltas_ms
    new = slice(int(np.searchsorted(offsets, offset)), None)
    records = Decoded(offsets[new], stamps_ms[new], by_broker[new], values[new])
    return WholeFetch(offset, next_offset, leader_epoch, records)


def _walk(data: bytes, start: int, count: int) -> list[int]:
    """Where each record of a batch starts. Only this walk from length to length is serial."""
    starts = []
    for _ in range(count):
        starts.append(start)
        size = data[start]
        if size < 128:
            start += 1 + (size >> 1)
        else:
            size, start = decode_varint(data, start)
            start += size
    return starts


def _split(data: bytes, starts: list[int]) -> tuple[Ints, Ints, list[bytes]]:
    """The time deltas, offset deltas and values of the records at `starts`.

    A record is: length, a byte of attributes, time delta, offset delta, key, value, headers.
    The broker has checked this structure.
    """
    buffer = np.frombuffer(data, np.uint8)
    _, at = _varints(buffer, np.array(starts, np.int64))
    deltas_ms, at = _varints(buffer, at + 1)
    deltas, at = _varints(buffer, at)
    key_sizes, at = _varints(buffer, at)
    sizes, at = _varints(buffer, at + key_sizes.clip(0))  # null has size -1
    bounds = zip(at.tolist(), (at + sizes.clip(0)).tolist(), strict=True)
    return deltas_ms, deltas, [data[first:last] for first, last in bounds]


def _varints(buffer: Bytes, at: Ints) -> tuple[Ints, Ints]:
    """The zigzag varints that start at `at`, and where each ends."""
    digits = buffer[at]
    zigzag = (digits & 127).astype(np.uint64)
    ends = at + 1
    longer = np.flatnonzero(digits > 127)
    shift = 7
    while len(longer):
        digits = buffer[ends[longer]]
        zigzag[longer] |= (digits & 127).astype(np.uint64) << shift
        ends[longer] += 1
        longer = longer[digits > 127]
        shift += 7
    return (zigzag >> 1).astype(np.int64) ^ -(zigzag & 1).astype(np.int64), ends
