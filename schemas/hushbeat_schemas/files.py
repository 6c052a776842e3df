"""Plan files, and the lock files beside them."""

import logging
import os
from pathlib import Path

from hushbeat_core.errors import UserError
from hushbeat_core.files import atomic_write
from hushbeat_privacy.plan import Plan
from hushbeat_schemas.documents import MAX_DOCUMENT_BYTES
from hushbeat_schemas.locks import MAX_LOCK_BYTES, Lock
from hushbeat_schemas.plans import parse_plan

File = str | os.PathLike[str]
_LOCK_SUFFIX = ".lock.json"
_LOGGER = logging.getLogger(__name__)


def load_plan(path: File) -> Plan:
    """Read and validate a plan's TOML file."""
    data = _read(Path(path), MAX_DOCUMENT_BYTES, "plan")
    return parse_plan(data, str(path), _LOGGER.warning)


def is_lock_file(path: File) -> bool:
    return os.fspath(path).endswith(_LOCK_SUFFIX)


def lock_path(plan: File) -> Path:
    """The lock file beside a plan, or the file itself if it is one."""
    return Path(plan) if is_lock_file(plan) else Path(plan).with_suffix(_LOCK_SUFFIX)


def load_lock(path: File) -> Lock:
    """Read a lock file, given its own path or that of the plan beside it."""
    if is_lock_file(path):
        return Lock(_read(Path(path), MAX_LOCK_BYTES, "lock file"), str(path))
    plan, locked = load_plan(path), lock_path(path)
    if not locked.exists():
        raise UserError(f"{path} is not locked yet. Run `hushbeat init {path} --store STORE`.")
    lock = load_lock(locked)
    if lock.plan != plan:
        raise UserError(
            f"{path} has changed since it was locked in {locked}. Undo the change, or save the "
            "plan under a new file name and run `hushbeat init` on that."
        )
    return lock


def plan_in(path: File) -> Plan:
    """The plan in a plan's file as it is written, or in a lock file."""
    return load_lock(path).plan if is_lock_file(path) else load_plan(path)


def save_lock(plan: File, lock: Lock) -> None:
    """Write the lock file whole or not at all. One that is already there is kept."""
    path = lock_path(plan)
    if path.exists():
        return
    try:
        with atomic_write(path) as file:
            file.write(f"{lock.text}\n".encode())
    except OSError as error:
        raise UserError(
            f"Cannot write {path}: {error.strerror}. Move the plan to a folder that you can write."
        ) from None


def _read(path: Path, limit: int, what: str) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(limit + 1)
    except OSError as error:
        raise UserError(
            f"Cannot read the {what} {path}: {error.strerror}. Check the path."
        ) from None
