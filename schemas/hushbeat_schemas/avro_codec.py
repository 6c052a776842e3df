"""The Avro schemas of the log's own records, and single values written under them."""

import io
import json
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any, cast

import fastavro
from fastavro.types import Schema


@cache
def load_schema(name: str) -> Schema:
    text = (files("hushbeat_schemas") / "avro" / f"{name}.v1.avsc").read_text(encoding="utf-8")
    return fastavro.parse_schema(json.loads(text))


def encode(name: str, fields: Mapping[str, Any]) -> bytes:
    buffer = io.BytesIO()
    fastavro.schemaless_writer(buffer, load_schema(name), fields)
    return buffer.getvalue()


def decode(name: str, magic: bytes, value: bytes) -> dict[str, Any] | None:
    """The fields, or None unless the whole value is one record that starts with `magic`."""
    if not value.startswith(magic):
        return None
    buffer = io.BytesIO(value)
    try:
        fields = fastavro.schemaless_reader(buffer, load_schema(name))
    except (EOFError, ValueError, IndexError, OverflowError, MemoryError):
        return None
    return cast(dict[str, Any], fields) if buffer.tell() == len(value) else None
