"""Avro container files, and what to say when one is damaged."""

import io
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import fastavro

from hushbeat_core.errors import UserError
from hushbeat_schemas.avro_codec import load_schema


def encode_container(
    schema: str, records: Iterable[Mapping[str, Any]], metadata: dict[str, str] | None = None
) -> bytes:
    buffer = io.BytesIO()
    fastavro.writer(buffer, load_schema(schema), records, metadata=metadata, sync_interval=1 << 20)
    return buffer.getvalue()


@contextmanager
def open_container(path: Path, remedy: str) -> Iterator[Any]:
    """A reader of Avro blocks. Any error while it is open, but for the disk's, means damage."""
    with path.open("rb") as file:
        try:
            yield fastavro.block_reader(file)
        except OSError:
            raise
        except Exception:  # fastavro has no one error for bad bytes, and its text may quote them
            raise UserError(
                f"{path} is damaged, or from a newer version of Hushbeat. {remedy}"
            ) from None
