"""Kafka's record batches: built by kafka-python, and read without an object for each record."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from kafka import codec
from kafka.record.default_records import DefaultRecordBatch, DefaultRecordBatchBuilder
from kafka.record.util import calc_crc32c, decode_varint

from hushbeat_privacy.arrays import Bytes, Ints
from hushbeat_privacy.errors import UserError
from hushbeat_schemas.log import Records
from hushbeat_schemas.topic.connection import TransientError

_HEADER = DefaultRecordBatch.HEADER_STRUCT
_CODECS = {
    1: ("gzip", codec.has_gzip, codec.gzip_decode),
    2: ("snappy", codec.has_snappy, codec.snappy_decode),
    3: ("lz4", codec.has_lz4, codec.lz4_decode),
    4: ("zstd", codec.has_zstd, codec.zstd_decode),
}


def build_batches(
    stamped: Iterable[tuple[int, bytes]], max_bytes: int, key: bytes | None = None
) -> Iterator[bytes]:
    """Batches with no producer id, epoch or sequence, any of which would follow the sender."""

    def new_builder() -> DefaultRecordBatchBuilder:
        return DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, max_bytes)

    builder, count = new_builder(), 0
    for stamp_ms, value in stamped:
        if builder.append(count, stamp_ms, key, value, ()) is None:
            yield bytes(builder.build())
            builder, count = new_builder(), 0
            builder.append(count, stamp_ms, key, value, ())
        count += 1
    if count:
        yield bytes(builder.build())


class Parsed(NamedTuple):
    stamped: Records
    next_offset: int


def parse_batches(data: bytes, partition: int, offset: int, *, live: bool) -> Parsed:
    """The records from `offset` on, in the whole batches of a fetch.

    On a live log only the broker's stamps are believed: any other record is stamped zero.
    """
    bodies: list[bytes] = []
    # For each batch: its count, base offset and base stamp, and whether time deltas apply.
    facts: list[tuple[int, int, int, bool]] = []
    start, next_offset = 0, offset
    while start + _HEADER.size <= len(data):
        header = _HEADER.unpack_from(data, start)
        base, length, _, magic, crc, flags, last_delta, first_ms, max_ms, *_, count = header
        if magic != 2:
            raise UserError("The topic holds records from before Kafka 0.11. Use a new topic.")
        end = start + DefaultRecordBatch.AFTER_LEN_OFFSET + length
        if end > len(data):
            break
        if calc_crc32c(data[start + DefaultRecordBatch.ATTRIBUTES_OFFSET : end]) != crc:
            raise TransientError(f"partition {partition} is damaged at offset {base}")
        if not flags & DefaultRecordBatch.CONTROL_MASK:
            bodies.append(_uncompressed(data[start + _HEADER.size : end], flags))
            if flags & DefaultRecordBatch.TIMESTAMP_TYPE_MASK:
                facts.append((count, base, max_ms, False))
            else:
                facts.append((count, base, 0 if live else first_ms, not live))
        start, next_offset = end, max(next_offset, base + last_delta + 1)
    counts, bases, bases_ms, timed = np.array(facts, np.int64).reshape(-1, 4).T
    deltas_ms, deltas, values = _split(b"".join(bodies), int(counts.sum()))
    offsets = bases.repeat(counts) + deltas
    stamps_ms = bases_ms.repeat(counts) + timed.repeat(counts) * deltas_ms
    skip = int(np.searchsorted(offsets, offset))
    return Parsed(Records(partition, offsets[skip:], stamps_ms[skip:], values[skip:]), next_offset)


def _uncompressed(body: bytes, flags: int) -> bytes:
    if not flags & DefaultRecordBatch.CODEC_MASK:
        return body
    name, installed, decode = _CODECS[flags & DefaultRecordBatch.CODEC_MASK]
    if not installed():
        raise UserError(
            f"The topic holds records compressed with {name}. Install the codec with "
            f"`pip install 'kafka-python[{name}]'`, or set the topic's "
            "compression.type=uncompressed before writing to it."
        )
    return bytes(decode(body))


def _split(body: bytes, count: int) -> tuple[Ints, Ints, list[bytes]]:
    """The time deltas, offset deltas and values of records that lie back to back.

    A record is: length, a byte of attributes, time delta, offset delta, key, value, headers.
    The broker has checked this structure. Only the walk from one length to the next is serial.
    """
    starts = []
    start = 0
    for _ in range(count):
        starts.append(start)
        size = body[start]
        if size < 128:
            start += 1 + (size >> 1)
        else:
            size, start = decode_varint(body, start)
            start += size
    buffer = np.frombuffer(body, np.uint8)
    _, at = _varints(buffer, np.array(starts, np.int64))
    deltas_ms, at = _varints(buffer, at + 1)
    deltas, at = _varints(buffer, at)
    key_sizes, at = _varints(buffer, at)
    sizes, at = _varints(buffer, at + key_sizes.clip(0))  # null has size -1
    bounds = zip(at.tolist(), (at + sizes.clip(0)).tolist(), strict=True)
    return deltas_ms, deltas, [body[first:last] for first, last in bounds]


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
