"""The lock by which a file or a folder has one publisher at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from hushbeat_core.errors import UserError
from hushbeat_releases.publishing.target import second_publisher

WAIT_SECONDS = 1  # for the lock of a publisher that has only just died


@contextmanager
def locked(path: Path, address: str) -> Iterator[None]:
    """Hold a lock file, which the system frees if the process dies."""
    lock = FileLock(path, timeout=WAIT_SECONDS)
    try:
        lock.acquire()
    except Timeout:
        raise second_publisher(address) from None
    except OSError as error:
        raise UserError(
            f"Cannot write {address}: {error.strerror}. Choose another place."
        ) from None
    try:
        yield
    finally:
        lock.release()
