"""Opens folders, zip, tar and gzip, within the limits. Nothing is unpacked under its own name."""

import gzip
import io
import lzma
import os
import re
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Protocol, cast

from hushbeat_core.errors import UserError
from hushbeat_device_sim.importers import limits
from hushbeat_device_sim.importers.problems import DamagedError, FileError, LimitError, printable
from hushbeat_device_sim.importers.source import Read, Source

_UNPACKING_ERRORS = (
    EOFError,
    gzip.BadGzipFile,
    lzma.LZMAError,
    struct.error,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)
_LITTER = re.compile(
    r"\.|~\$|__MACOSX|_(committed|started)_\d|_(SUCCESS|temporary|(common_|spark_)?metadata)$"
)
_UNPACK_IT = "If you trust it, unpack it and give the result."


class Visitor(Protocol):
    def file(self, source: Source) -> None: ...

    def workbook(self, source: Source, content: IO[bytes]) -> None: ...

    def passed_over(self, name: str, why: str) -> None: ...


def visit(path: Path, visitor: Visitor) -> None:
    """Show the visitor every plain file at or under the path."""
    with naming_errors(str(path)):
        if not path.is_dir():
            _visit_file(path, visitor, chosen=True)
            return
        for folder, folders, files in os.walk(path, onerror=_raise):
            folders[:] = sorted(name for name in folders if not _is_litter(name))
            for inner in (Path(folder, name) for name in [*sorted(files), *folders]):
                if _is_litter(inner.name) or _is_journal(inner):
                    continue
                if inner.is_symlink():
                    visitor.passed_over(str(inner), "is a link, and links are not followed")
                elif inner.is_file():
                    _visit_file(inner, visitor, chosen=False)


def _visit_file(path: Path, visitor: Visitor, *, chosen: bool) -> None:
    with naming_errors(str(path)), path.open("rb") as file:
        unpacker = _Unpacker(visitor)
        on_disk = path if file.seekable() else None
        unpacker.open(str(path), unpacker.packed(file.read), chosen, 0, on_disk)


class _Unpacker:
    """Unpacks one file on disk. It and the archives inside it share one limit on unpacked bytes."""

    def __init__(self, visitor: Visitor) -> None:
        self._visitor = visitor
        self._allowance = limits.FREE_EXPANSION_BYTES
        self._members = 0

    def packed(self, read: Read) -> Read:
        """Wraps a read from the disk, so that each byte raises the limit by `EXPANSION_RATIO`."""
        return self._metered(read, limits.EXPANSION_RATIO)

    def open(
        self, name: str, read: Read, chosen: bool, depth: int, path: Path | None = None
    ) -> None:
        with naming_errors(name):
            if depth > limits.ARCHIVE_DEPTH:
                raise LimitError(f"lies more than {limits.ARCHIVE_DEPTH} archives deep", _UNPACK_IT)
            source = Source(name, read, chosen=chosen, path=path)
            stream = cast("IO[bytes]", source)  # these libraries call only `read`
            if source.head.startswith(b"\x1f\x8b"):
                self._try_gzip_head(source.head)
                with gzip.GzipFile(fileobj=stream, mode="rb") as unpacked:
                    self.open(name, self._metered(unpacked.read, -1), chosen, depth + 1)
            elif source.head[257:263] in (b"ustar\0", b"ustar "):
                self._tar(source, depth)
            elif not source.head.startswith((b"PK\3\4", b"PK\5\6")):
                self._visitor.file(source)
            else:
                if path:  # the rest of the file is read through another handle, so count it here
                    self._spend((len(source.head) - path.stat().st_size) * limits.EXPANSION_RATIO)
                with source.on_disk() as whole, whole.open("rb") as content:
                    self._zip(source, content, depth)  # a zip's index is at its end

    def _try_gzip_head(self, head: bytes) -> None:
        """Refuses at once a gzip whose first bytes alone unpack to more than the limit."""
        with gzip.GzipFile(fileobj=io.BytesIO(head)) as start, suppress(EOFError, gzip.BadGzipFile):
            while start.read(limits.MIB):
                if start.tell() > self._allowance:
                    raise _expands()

    def _zip(self, source: Source, content: IO[bytes], depth: int) -> None:
        with _zip_errors():
            archive = zipfile.ZipFile(content)
        members = [member for member in archive.infolist() if not member.filename.endswith("/")]
        self._count(len(members))
        # zipfile never gives more than a member declares, so this needs no unpacking.
        self._spend(sum(member.file_size for member in members))
        for member in members:
            most = limits.FREE_EXPANSION_BYTES + limits.EXPANSION_RATIO * member.compress_size
            if member.file_size > most:
                raise _expands()
            if member.flag_bits & 1:
                raise FileError("is protected by a password. Unpack it and give the folder.")
            # zipfile puts no bound on what one read of the other methods unpacks.
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise FileError("is packed by an unusual method. Unpack it and give the folder.")
        if "xl/workbook.xml" in archive.namelist():
            self._visitor.workbook(source, content)
            return
        members = [member for member in members if not _is_litter(member.filename)]
        for member in sorted(members, key=lambda member: member.filename):
            with _zip_errors():
                unpacked = archive.open(member)
            with unpacked:
                chosen = source.chosen and len(members) == 1
                self.open(f"{source.name}/{member.filename}", unpacked.read, chosen, depth + 1)

    def _tar(self, source: Source, depth: int) -> None:
        with tarfile.open(fileobj=cast("IO[bytes]", source), mode="r|") as archive:
            for member in archive:
                self._count(1)
                name = f"{source.name}/{member.name}"
                if member.isdir() or _is_litter(member.name):
                    continue
                if member.isfile() and not member.issparse():
                    unpacked = cast("IO[bytes]", archive.extractfile(member))
                    self.open(name, unpacked.read, False, depth + 1)
                else:
                    self._visitor.passed_over(name, "is not a plain file")
        while source.read(limits.MIB):  # gzip checks its sum only at the very end
            pass

    def _metered(self, read: Read, earned_per_byte: int) -> Read:
        def metered(size: int) -> bytes:
            block = read(size)
            self._spend(-earned_per_byte * len(block))
            return block

        return metered

    def _spend(self, size: int) -> None:
        self._allowance -= size
        if self._allowance < 0:
            raise _expands()

    def _count(self, members: int) -> None:
        self._members += members
        if self._members > limits.ARCHIVE_MEMBERS:
            raise LimitError(f"holds more than {limits.ARCHIVE_MEMBERS:,} files", _UNPACK_IT)


def _expands() -> LimitError:
    return LimitError(f"expands to more than {limits.EXPANSION_RATIO} times its size", _UNPACK_IT)


def _is_litter(name: str) -> bool:
    """Whether a program left it beside the data: `__MACOSX`, `~$book.xlsx`, Spark's `_SUCCESS`."""
    parts = (part for part in name.split("/") if part not in (".", ".."))
    return any(_LITTER.match(part) for part in parts)


def _is_journal(path: Path) -> bool:
    """Whether it belongs to an SQLite database beside it, with which it is read."""
    database, _, suffix = path.name.rpartition("-")
    return suffix in ("wal", "shm", "journal") and (path.parent / database).is_file()


def _raise(error: OSError) -> None:
    raise error


@contextmanager
def _zip_errors() -> Iterator[None]:
    """Turns the many errors that zipfile raises for a garbled index into `BadZipFile`."""
    try:
        yield
    except (NotImplementedError, OSError, OverflowError, ValueError):
        raise zipfile.BadZipFile from None


@contextmanager
def naming_errors(name: str) -> Iterator[None]:
    """Turns whatever stops the reading into one message that starts with the file's name."""
    shown = printable(name)
    try:
        yield
    except FileError as error:
        raise UserError(f"{shown} {error}") from None
    except _UNPACKING_ERRORS:
        raise UserError(f"{shown} {DamagedError('it cannot be unpacked to its end')}") from None
    except FileNotFoundError:
        raise UserError(f"{shown} does not exist. Check the path.") from None
    except OSError as error:
        raise UserError(
            f"{shown} cannot be read: {error.strerror}. Check the path and its permissions."
        ) from None
