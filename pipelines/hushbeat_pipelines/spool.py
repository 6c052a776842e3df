"""The work folder of a run in passes: the files that its pipelines read and write.

It holds checked reports and exact sums, so only its owner can open it. Nothing in it outlives the
run, since a restart rebuilds it all from the log. The next run removes what a killed one left.
"""

import errno
import os
import pickle
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from hushbeat_core.errors import UnavailableError, UserError

_PREFIX, _LOCK = "hushbeat-passes-", "in-use"
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def work_folder() -> Iterator[Path]:
    """A private folder in the system's place for temporary files, which TMPDIR sets."""
    with ExitStack() as stack:
        with _explained(Path("TMPDIR")):
            _remove_abandoned()
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=_PREFIX)))
            stack.enter_context(FileLock(folder / _LOCK))
        yield folder


def _remove_abandoned() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        # One that holds only its lock may be just starting; another user's cannot be listed.
        with suppress(OSError):
            if not folder.is_symlink() and any(file.name != _LOCK for file in folder.iterdir()):
                with FileLock(folder / _LOCK, blocking=False):
                    shutil.rmtree(folder)


def append(path: Path, elements: Sequence[object], *, create: bool = False) -> None:
    """All of the elements, or on a full disk none, with an `UnavailableError`.

    Without `create`, a missing file is an error: to start it again would hide what it held.
    """
    with _explained(path.parent):
        size = 0 if create and not path.exists() else path.stat().st_size
        try:
            with path.open("ab" if create else "r+b") as file:
                file.seek(size)
                for element in elements:
                    pickle.dump(element, file, pickle.HIGHEST_PROTOCOL)
        except OSError as error:
            if error.errno not in _DISK_FULL:
                raise
            with suppress(FileNotFoundError):
                os.truncate(path, size)
            raise UnavailableError(
                f"Cannot use the work folder {path.parent}: {error.strerror}. Free some space."
            ) from None


def read(path: Path) -> Iterator[Any]:
    """A missing file is an error: to take it as empty would release partial sums."""
    with _explained(path.parent), path.open("rb") as file:
        while file.peek(1):
            yield pickle.load(file)


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(
            f"Cannot use the job's work folder in {folder}: {error.strerror}. Nothing partial was "
            "released. Check that folder or set TMPDIR, and run again."
        ) from None
