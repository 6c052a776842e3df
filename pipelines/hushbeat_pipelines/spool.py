"""The work folder of a run in passes: the files that its pipelines read and write.

It holds checked reports and exact sums, so only its owner can open it. Nothing in it outlives the
run, since a restart rebuilds it all from the log. The next run removes what a killed one left.
"""

import os
import pickle
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from hushbeat_core.errors import UserError

_PREFIX, _LOCK = "hushbeat-passes-", "in-use"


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


def append(path: Path, elements: Iterable[object], *, create: bool = False) -> None:
    """Without `create`, a missing file is an error: to start it again would hide what it held."""
    with _explained(path.parent), path.open("ab" if create else "r+b") as file:
        file.seek(0, os.SEEK_END)
        for element in elements:
            pickle.dump(element, file, pickle.HIGHEST_PROTOCOL)


def read(path: Path) -> Iterator[Any]:
    """A missing file is an error: to take it as empty would release partial sums."""
    with _explained(path.parent), path.open("rb") as file:
        while file.peek(1):
            yield pickle.load(file)


def overwrite(path: Path, elements: Iterable[object] = ()) -> None:
    path.unlink(missing_ok=True)
    append(path, elements, create=True)


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(
            f"Cannot use the job's work folder in {folder}: {error.strerror}. Nothing partial was "
            "released. Free some space there or set TMPDIR, and run again."
        ) from None
