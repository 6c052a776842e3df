"""The folder that a demo leaves behind. A later demo replaces those files, and no others."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from hushbeat_core.errors import UserError

_RECEIPT = ".hushbeat-demo.json"
_FILES = (
    "plan.toml",
    "plan.lock.json",
    "store.db",
    "store.db-shm",
    "store.db-wal",
    "releases.csv",
    "truth.csv",
)


@dataclass(frozen=True)
class Folder:
    path: Path
    plan: Path
    store: Path
    releases: Path
    truth: Path


@contextmanager
def fresh_folder(path: Path, plan_text: str) -> Iterator[Folder]:
    """Hold the folder against other demos, with a new plan in it and no earlier results."""
    names = ("plan.toml", "store.db", "releases.csv", "truth.csv")
    folder, plan = Folder(path, *(path / name for name in names)), plan_text.encode()
    lock = FileLock(path / ".hushbeat-demo.lock", blocking=False)
    try:
        path.mkdir(parents=True, exist_ok=True)
        _check_ours(folder)
        lock.acquire()
        for name in _FILES:
            (path / name).unlink(missing_ok=True)
        (path / _RECEIPT).write_bytes(_receipt(plan))
        folder.plan.write_bytes(plan)
    except Timeout:
        raise UserError(f"Another demo is using {path}. Stop it, or give another --out.") from None
    except OSError as error:
        lock.release()
        raise UserError(f"Cannot write in {path}: {error.strerror}. Give another --out.") from None
    try:
        yield folder
    finally:
        lock.release()


def is_demo_store(path: Path) -> bool:
    return path.name == "store.db" and path.with_name(_RECEIPT).exists()


def _receipt(plan: bytes) -> bytes:
    return json.dumps({"format": 1, "plan_sha256": hashlib.sha256(plan).hexdigest()}).encode()


def _check_ours(folder: Folder) -> None:
    receipt = folder.path / _RECEIPT
    found = [name for name in _FILES if (folder.path / name).exists()]
    if found and not receipt.exists():
        raise UserError(
            f"{folder.path} holds {found[0]}, which no demo made. Move it, or give another --out."
        )
    if folder.plan.exists() and receipt.read_bytes() != _receipt(folder.plan.read_bytes()):
        raise UserError(
            f"{folder.plan} has changed since a demo wrote it. Move it, or give another --out."
        )
