"""Entries to and from Avro blocks. Entries of one size, the usual case, go through numpy."""

import io
import os
from typing import Any

import fastavro
import numpy as np

from hushbeat_core.arrays import Bytes, Ints
from hushbeat_schemas.avro_codec import load_schema
from hushbeat_transport.folder.containers import encode_container


def encode_entries(stamps_ms: Ints, values: list[bytes], metadata: dict[str, str]) -> bytes:
    """A container file of avro/entry.v1.avsc."""
    width = len(_long(int(stamps_ms.max())))
    if len(set(map(len, values))) > 1 or len(_long(int(stamps_ms.min()))) != width:
        pairs = zip(stamps_ms.tolist(), values, strict=True)
        return encode_container(
            "entry", ({"arrival_ms": s, "value": v} for s, v in pairs), metadata
        )
    count, size = len(values), len(values[0])
    columns = (
        _stamp_columns(stamps_ms, width),
        np.tile(np.frombuffer(_long(size), np.uint8), (count, 1)),
        np.frombuffer(b"".join(values), np.uint8).reshape(count, size),
    )
    block = np.hstack(columns).tobytes()
    header, sync = io.BytesIO(), os.urandom(16)
    fastavro.writer(header, load_schema("entry"), [], metadata=metadata, sync_marker=sync)
    return b"".join((header.getvalue(), _long(count), _long(len(block)), block, sync))


def decode_entries(blocks: Any) -> tuple[Ints, list[bytes]]:
    """The stamps and values of a `fastavro.block_reader`."""
    stamps_ms, values = [], []
    for block in blocks:
        decoded = _decode_even(block.bytes_.getvalue(), block.num_records)
        if decoded is None:
            entries = list(block)
            stamps = np.array([entry["arrival_ms"] for entry in entries], np.int64)
            decoded = stamps, [entry["value"] for entry in entries]
        stamps_ms.append(decoded[0])
        values += decoded[1]
    return np.concatenate(stamps_ms), values


def _decode_even(block: bytes, count: int) -> tuple[Ints, list[bytes]] | None:
    """None unless every entry is laid out as the first one is."""
    if len(block) % count:
        return None
    rows = np.frombuffer(block, np.uint8).reshape(count, -1)
    first = io.BytesIO(block)
    fastavro.schemaless_reader(first, "long")
    width = first.tell()
    size = len(fastavro.schemaless_reader(first, "bytes"))  # type: ignore[arg-type]
    if not size or first.tell() != rows.shape[1]:
        return None
    same_width = (rows[:, :width] >> 7 == rows[0, :width] >> 7).all()
    if not same_width or (rows[:, width:-size] != rows[0, width:-size]).any():
        return None
    zigzag = (rows[:, :width] & 127).astype(np.int64) @ (1 << 7 * np.arange(width))
    values = np.ascontiguousarray(rows[:, -size:]).view(f"V{size}").ravel().tolist()
    return (zigzag >> 1) ^ -(zigzag & 1), values


def _stamp_columns(stamps_ms: Ints, width: int) -> Bytes:
    columns: Bytes = ((stamps_ms[:, None] << 1) >> 7 * np.arange(width) & 127).astype(np.uint8)
    columns[:, :-1] |= 128
    return columns


def _long(number: int) -> bytes:
    buffer = io.BytesIO()
    fastavro.schemaless_writer(buffer, "long", number)
    return buffer.getvalue()
