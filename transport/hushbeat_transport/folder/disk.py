"""Writing whole files durably, one process at a time."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from hushbeat_core.errors import UnavailableError, UserError
from hushbeat_core.files import atomic_write

_LOCK_SECONDS = 30
_LASTING = {errno.EACCES, errno.EPERM, errno.ENOTDIR, errno.EEXIST, errno.ENAMETOOLONG}


@contextmanager
def explained(folder: Path) -> Iterator[None]:
    """Turn the operating system's errors into ones with a remedy."""
    try:
        yield
    except Timeout:
        raise UnavailableError(
            f"Another process has held the lock on {folder} for {_LOCK_SECONDS} s. "
            "Resume or stop that process."
        ) from None
    except OSError as error:
        cause = f"Cannot use the log folder {folder}: {error.strerror or error}."
        if error.errno in _LASTING:
            raise UserError(f"{cause} Give a folder that you may read and write.") from None
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        raise UnavailableError(
            f"{cause} {'Free some space.' if full else 'Check the folder and its disk.'}"
        ) from None


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    with explained(folder):
        folder.stat()  # filelock would make a removed folder again
        with FileLock(folder / ".lock").acquire(timeout=_LOCK_SECONDS, poll_interval=0.005):
            yield


def write_whole(path: Path, content: bytes, *, durable: bool = True) -> None:
    """Make `path` appear whole or not at all. The caller holds the lock.

    The draft has one name for all writers, so a killed writer's draft is reused, not left.
    """
    with atomic_write(path, durable=durable, draft_name=".draft") as file:
        file.write(content)


def numbered_path(folder: Path, number: int) -> Path:
    return folder / f"{number:016d}.avro"


def file_numbers(folder: Path) -> list[int]:
    return sorted(int(path.stem) for path in folder.glob("[0-9]" * 16 + ".avro"))
