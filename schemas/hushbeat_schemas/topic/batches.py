"""Kafka's record batches: built by kafka-python, and read without an object for each record."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from kafka import codec
from kafka.record.default_records import DefaultRecordBatch, DefaultRecordBatchBuilder
from kafka.record.util import calc_crc32c, decode_varint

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
    offsets: list[int] = []
    stamps_ms: list[int] = []
    values: list[bytes] = []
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
            body = _uncompressed(data[start + _HEADER.size : end], flags)
            gapless = count == last_delta + 1
            appended = flags & DefaultRecordBatch.TIMESTAMP_TYPE_MASK
            if gapless and (appended or live):
                values += _values(body, count)
                offsets += range(base, base + count)
                stamps_ms += [max_ms if appended else 0] * count
            else:
                for delta_ms, delta, value in _entries(body, count):
                    values.append(value)
                    offsets.append(base + delta)
                    stamps_ms.append(max_ms if appended else 0 if live else first_ms + delta_ms)
        start, next_offset = end, max(next_offset, base + last_delta + 1)
    all_offsets = np.array(offsets, np.int64)
    skip = int(np.searchsorted(all_offsets, offset))
    kept = Records(
        partition, all_offsets[skip:], np.array(stamps_ms, np.int64)[skip:], values[skip:]
    )
    return Parsed(kept, next_offset)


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


# A record is: length, attributes, time delta, offset delta, key, value, headers. All numbers but
# the attributes are zigzag varints. The broker has checked this structure before storing it.


def _values(body: bytes, count: int) -> list[bytes]:
    """The hot loop: it steps over what it can, and decodes one-byte varints in line."""
    values = []
    end = 0
    for _ in range(count):
        size = body[end]
        at = end + 1
        if size < 128:
            size >>= 1
        else:
            size, at = decode_varint(body, end)
        end = at + size
        at += 1
        while body[at] > 127:
            at += 1
        at += 1
        while body[at] > 127:
            at += 1
        if body[at + 1] == 1:  # no key
            at += 2
        else:
            size, at = decode_varint(body, at + 1)
            at += max(size, 0)
        size = body[at]
        if size < 128:  # a null value is 1, which comes out as empty
            values.append(body[at + 1 : at + 1 + (size >> 1)])
        else:
            size, at = decode_varint(body, at)
            values.append(body[at : at + max(size, 0)])
    return values


def _entries(body: bytes, count: int) -> Iterator[tuple[int, int, bytes]]:
    end = 0
    for value in _values(body, count):
        size, at = decode_varint(body, end)
        end = at + size
        delta_ms, at = decode_varint(body, at + 1)
        yield delta_ms, decode_varint(body, at)[0], value
