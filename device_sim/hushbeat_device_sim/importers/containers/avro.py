"""An Avro container file as a sheet, read block by block."""

import bz2
import io
import lzma
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any, cast

from hushbeat_device_sim.importers import limits
from hushbeat_device_sim.importers.containers.typed_rows import (
    cell_text,
    check_expansion,
    flat_fields,
    oversized_block,
    typed_sheet,
)
from hushbeat_device_sim.importers.problems import (
    DamagedError,
    FileError,
    UnknownLayoutError,
    printable,
)
from hushbeat_device_sim.importers.source import Source
from hushbeat_device_sim.importers.tables.sheets import Row, Sheet


def _open_zstandard(packed: IO[bytes]) -> Any:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return zstd.open(packed)


# A block in these codecs may be several frames, one after another, and fastavro unpacks them all.
_FRAMED_CODECS: dict[str, Callable[[IO[bytes]], Any]] = {
    "bzip2": bz2.open,
    "xz": lzma.open,
    "zstandard": _open_zstandard,
}
_SYNC_MARKER_BYTES = 16


def recognises(source: Source) -> bool:
    return source.head.startswith(b"Obj\x01")


def sheets(source: Source) -> Iterator[Sheet]:
    import fastavro

    stream = _BoundedStream(source)
    with _avro_errors(stream):
        blocks = fastavro.block_reader(cast("IO[bytes]", stream))
        stream.codec = blocks.codec
        if source.tail(_SYNC_MARKER_BYTES) not in (None, stream.last_read):
            raise EOFError  # the header and every block end with the same marker
        lists: dict[str, str] = {}
        names = list(dict.fromkeys(_column_names(blocks.writer_schema, "", {}, (), lists)))
    if names in ([], [""]):
        raise UnknownLayoutError("is an Avro file that holds no records. Give one with a table.")
    yield typed_sheet(source, names, _rows(blocks, names, stream), lists=lists)


class _BoundedStream:
    """What fastavro reads from. It refuses an oversized block before fastavro holds it."""

    def __init__(self, source: Source) -> None:
        self.codec = ""
        self.last_read = b""
        self._source = source
        self._position = 0

    def tell(self) -> int:
        return self._position

    def read(self, size: int) -> bytes:
        if size < 0:
            raise ValueError
        if size > limits.BLOCK_BYTES:
            raise oversized_block()
        data = self.last_read = self._source.read(size)
        self._position += len(data)
        if size > _SYNC_MARKER_BYTES and _unpacked_size(self.codec, data) > limits.BLOCK_BYTES:
            raise oversized_block()
        return data


def _unpacked_size(codec: str, block: bytes) -> int:
    """Counts until just past the limit, for the codecs that can expand a thousandfold and more."""
    if codec == "deflate":
        return len(zlib.decompressobj(-zlib.MAX_WBITS).decompress(block, limits.BLOCK_BYTES + 1))
    size = 0
    if codec in _FRAMED_CODECS:
        with _FRAMED_CODECS[codec](io.BytesIO(block)) as frames:
            while size <= limits.BLOCK_BYTES and (piece := frames.read(limits.MIB // 4)):
                size += len(piece)
    return size


def _rows(blocks: Any, names: list[str], stream: _BoundedStream) -> Iterator[Row]:
    rows, unpacked, end = 0, 0, stream.tell()
    with _avro_errors(stream):
        for block in blocks:
            rows, end = rows + block.num_records, stream.tell()
            unpacked += block.bytes_.getbuffer().nbytes
            check_expansion(unpacked, rows, end)
            for record in block:
                fields = dict(flat_fields(record or {}))
                yield [cell_text(fields.get(name)) for name in names]
        if stream.tell() != end:  # fastavro takes a cut in a block's first bytes for the end
            raise EOFError


def _column_names(
    schema: Any,
    name: str,
    records: dict[str, Any],
    enclosing: tuple[str, ...],
    lists: dict[str, str],
) -> Iterator[str]:
    """The names that `flat_fields` can give.

    `records` collects the named types met so far, and `lists` the arrays with their items' fields.
    """
    if isinstance(schema, str):
        schema = records.get(schema, {"type": schema})
    if isinstance(schema, list):
        for branch in schema:
            yield from _column_names(branch, name, records, enclosing, lists)
    elif schema["type"] == "record":
        records[schema["name"]] = schema
        for field in schema["fields"] * (schema["name"] not in enclosing):
            inner = f"{name}.{field['name']}".removeprefix(".")
            yield from _column_names(
                field["type"], inner, records, (*enclosing, schema["name"]), lists
            )
    elif schema["type"] == "array":
        lists[name] = " ".join(_column_names(schema["items"], "", records, enclosing, {}))
    elif schema["type"] not in ("map", "null"):
        yield name


@contextmanager
def _avro_errors(stream: _BoundedStream) -> Iterator[None]:
    try:
        yield
    except FileError:
        raise
    except Exception as error:  # fastavro lets any error of its codecs and types through
        if isinstance(error, ValueError) and "codec" in str(error).split():
            raise FileError(
                f"is packed with the codec {printable(stream.codec, 20)!r}, which is not "
                "installed. Save it with deflate, snappy or zstandard."
            ) from None
        raise DamagedError("its Avro blocks cannot be read to the end") from None
