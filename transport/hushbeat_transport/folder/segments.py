"""The immutable files that hold a folder's records, each named for its first offset."""

import json
import zlib
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from hushbeat_core.arrays import Ints
from hushbeat_transport.folder.containers import open_container
from hushbeat_transport.folder.disk import file_numbers, numbered_path, write_whole
from hushbeat_transport.folder.entries import decode_entries, encode_entries
from hushbeat_transport.log import Records

_REMEDY = "Restore it from a copy, or remove it and go on past the gap."


@dataclass(frozen=True)
class End:
    """Where the log ends after some file."""

    offset: int = 0  # of the next record
    latest_ms: int = -1  # the greatest stamp so far, which makes files searchable by time
    sealed_until: int | None = None  # the end of the log's span, under its stored name


@dataclass(frozen=True)
class Header:
    first_ms: int
    latest_before_ms: int  # tells whether removed files held anything that a reader needs
    end: End
    crc32: int


def _checksum(stamps_ms: Ints, values: list[bytes]) -> int:
    return zlib.crc32(b"".join(values), zlib.crc32(stamps_ms.astype(">i8").tobytes()))


def _parse_header(text: str, offset: int) -> Header:
    fields = json.loads(text)
    if fields.pop("version") != 1 or fields["end"]["offset"] <= offset:
        raise ValueError
    return Header(**{**fields, "end": End(**fields["end"])})


def append_segment(
    folder: Path, end: End, stamps_ms: Ints, values: list[bytes], end_of_log: int | None = None
) -> End:
    """Write the file that follows `end`. The caller holds the lock."""
    after = End(end.offset + len(values), max(end.latest_ms, int(stamps_ms.max())), end_of_log)
    header = Header(int(stamps_ms[0]), end.latest_ms, after, _checksum(stamps_ms, values))
    metadata = {"hushbeat": json.dumps({"version": 1, **asdict(header)})}
    write_whole(numbered_path(folder, end.offset), encode_entries(stamps_ms, values, metadata))
    hint = json.dumps({"version": 1, **asdict(after)})
    try:
        write_whole(folder / "end.json", hint.encode(), durable=False)
    except OSError:  # the records are safe, and `find_end` does without
        with suppress(OSError):
            (folder / "end.json").unlink()
    return after


def read_header(folder: Path, offset: int) -> Header | None:
    path = numbered_path(folder, offset)
    with suppress(FileNotFoundError), open_container(path, _REMEDY) as container:
        return _parse_header(container.metadata["hushbeat"], offset)
    return None


def read_segment(folder: Path, offset: int) -> Records | None:
    """The file's records with their stamps, watermarks included. None if there is no such file."""
    path = numbered_path(folder, offset)
    with suppress(FileNotFoundError), open_container(path, _REMEDY) as container:
        header = _parse_header(container.metadata["hushbeat"], offset)
        stamps_ms, values = decode_entries(container)
        whole = offset + len(values) == header.end.offset
        if not whole or _checksum(stamps_ms, values) != header.crc32:
            raise ValueError
        return Records(0, np.arange(offset, header.end.offset), stamps_ms, values)
    return None


def find_end(folder: Path) -> End:
    """The end of the log, found without a listing unless the hint is gone."""
    try:
        hint = json.loads((folder / "end.json").read_bytes())
        end = End(int(hint["offset"]), int(hint["latest_ms"]), hint["sealed_until"])
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        end = End(max(file_numbers(folder), default=0))
    while header := read_header(folder, end.offset):
        end = header.end
    return end
