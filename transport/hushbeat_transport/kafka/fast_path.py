"""Decoding a fetch with numpy, where kafka-python would build two objects for each record.

This is an optional hook into the library's fetcher. The library decodes old or damaged batches
itself, and everything if the hook does not fit the installed version.
"""

import logging
import struct
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from crc32c import crc32c
from kafka import TopicPartition, codec

from hushbeat_core.arrays import Bytes, Ints

_LOGGER = logging.getLogger(__name__)
# A record batch of Kafka's format 2, without the producer's id, epoch and sequence.
_HEADER = struct.Struct(">qiibIhiqq14xi")
_LENGTH_FROM, _CHECKSUM_FROM = 12, 21
_CODEC, _APPEND_TIME, _CONTROL = 0x07, 0x08, 0x20  # in the batch's flags
_DECOMPRESSORS = {1: "gzip_decode", 2: "snappy_decode", 3: "lz4_decode", 4: "zstd_decode"}
_MAX_UNPACKED_BYTES = 32 << 20  # the batches beyond this are fetched again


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
    if hooked := _hook_that_fits(getattr(fetcher, "PartitionRecords", None)):
        fetcher.PartitionRecords = hooked


@cache
def _hook_that_fits(library: Any) -> Any:
    """Our subclass of the library's class, or None if it misreads a sample batch."""
    try:
        from kafka.record import MemoryRecords, MemoryRecordsBuilder

        hooked = _hook(library)
        sample = MemoryRecordsBuilder(magic=2, compression_type=0, batch_size=1024)
        sample.append(0, None, b"sample")
        sample.close()
        part = hooked(0, TopicPartition("sample", 0), MemoryRecords(sample.buffer()))
        (whole,) = part.take()
        fits = whole.records.values == [b"sample"] and part.next_fetch_offset == 1 and not part
        if fits and all(hasattr(codec, name) for name in _DECOMPRESSORS.values()):
            return hooked
    except Exception:  # another version may differ in any way
        pass
    _LOGGER.warning(
        "Reading Kafka is slower with this version of kafka-python. Install the version that "
        "Hushbeat requires."
    )
    return None


def _hook(library: Any) -> Any:
    class PartitionRecords(library):  # type: ignore[misc]
        def _unpack_records(self, partition: Any, records: Any, *rest: Any) -> Iterator[Any]:
            decoded = decode_batches(bytes(records._buffer), self.fetch_offset)
            if decoded is None:
                yield from super()._unpack_records(partition, records, *rest)
                return
            self.next_fetch_offset, self.leader_epoch = decoded.next_offset, decoded.leader_epoch
            self.bytes_read = records.size_in_bytes()  # gives the other partitions their turn
            yield decoded
            self.drain()

    return PartitionRecords


def decode_batches(data: bytes, offset: int) -> WholeFetch | None:
    """The records from `offset` on, in the whole batches of a fetch, if those are all sound."""
    view = memoryview(data)
    buffers, size = [data], len(data)  # the fetch, and then what its compressed batches unpack to
    starts: list[int] = []
    facts: list[tuple[int, int, int, bool]] = []  # count, base offset, base stamp, by the broker
    start, next_offset, leader_epoch = 0, offset, -1
    while start + _HEADER.size <= len(data) and size - len(data) < _MAX_UNPACKED_BYTES:
        header = _HEADER.unpack_from(data, start)
        base, length, epoch, magic, crc, flags, last_delta, first_ms, max_ms, count = header
        body, end = start + _HEADER.size, start + _LENGTH_FROM + length
        if end > len(data):
            break
        if magic != 2 or crc32c(view[start + _CHECKSUM_FROM : end]) != crc:
            return None
        if not flags & _CONTROL:  # a control batch only ends a transaction
            if flags & _CODEC:
                unpacked = getattr(codec, _DECOMPRESSORS[flags & _CODEC])(data[body:end])
                starts += [size + at for at in _walk(unpacked, 0, count)]
                buffers.append(unpacked)
                size += len(unpacked)
            else:
                starts += _walk(data, body, count)
            appended = bool(flags & _APPEND_TIME)
            facts.append((count, base, max_ms if appended else first_ms, appended))
        start, next_offset, leader_epoch = end, max(next_offset, base + last_delta + 1), epoch
    if not start:
        return None
    counts, *columns = np.array(facts, np.int64).reshape(-1, 4).T
    bases, bases_ms, by_broker = (column.repeat(counts) for column in columns)
    deltas_ms, deltas, values = _split(b"".join(buffers), starts)
    offsets, stamps_ms = bases + deltas, bases_ms + (1 - by_broker) * deltas_ms
    new = slice(int(np.searchsorted(offsets, offset)), None)
    records = Decoded(offsets[new], stamps_ms[new], by_broker[new], values[new])
    return WholeFetch(offset, next_offset, leader_epoch, records)


def _walk(data: bytes, start: int, count: int) -> list[int]:
    """Where each record of a batch starts. Only this walk from length to length is serial."""
    starts = []
    for _ in range(count):
        starts.append(start)
        if (digit := data[start]) < 128:  # as for a record of one report
            start += 1 + (digit >> 1)
            continue
        zigzag, shift = 0, 0
        while (digit := data[start]) > 127:
            zigzag |= (digit & 127) << shift
            start, shift = start + 1, shift + 7
        start += 1 + ((zigzag | digit << shift) >> 1)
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
