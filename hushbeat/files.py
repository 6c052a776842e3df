"""Files that commands write."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from hushbeat_core.errors import UserError
from hushbeat_core.files import atomic_write


def create_text(path: str | os.PathLike[str]) -> IO[str]:
    try:
        return Path(path).open("w", encoding="utf-8", newline="")
    except OSError as error:
        raise _unwritable(path, error) from None


def file_in(place: str, name: str) -> Path:
    """`place` itself, or the file `name` in it if it is a folder. A final slash makes it one."""
    path = Path(place)
    try:
        if place.endswith(("/", "/.", os.sep)):
            path.mkdir(parents=True, exist_ok=True)
        return path / name if path.is_dir() else path
    except OSError as error:
        raise _unwritable(place, error) from None


@contextmanager
def output(path: Path | None) -> Iterator[IO[bytes]]:
    """Standard output, or a file that replaces any older one only once it is whole."""
    if path is None:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    special = path.exists() and not path.is_file()
    try:
        with path.open("wb") if special else atomic_write(path, durable=False) as file:
            yield file
    except OSError as error:
        raise _unwritable(path, error) from None


def refuse_to_replace_store(out: Path | None, store_address: str) -> None:
    if out and out.exists() and Path(store_address).exists() and out.samefile(store_address):
        raise UserError("--out names the store itself. Choose another file.")


def _unwritable(path: str | os.PathLike[str], error: OSError) -> UserError:
    return UserError(f"Cannot write {path}: {error.strerror}. Choose another place.")
