"""The file that holds an aggregator's or a gateway's secret key. No message repeats its text."""

import logging
import os
import stat
from pathlib import Path

from hushbeat_core.errors import UserError
from hushbeat_core.files import sync_folder
from hushbeat_core.text import decode
from hushbeat_privacy.admission.keys import GatewayKey
from hushbeat_privacy.secure.keys import SecretKey
from hushbeat_schemas.files import File

_MAX_BYTES = 4096
_LOGGER = logging.getLogger(__name__)


def create_key(path: File) -> SecretKey:
    """Write a new key that only its owner can read. A file that is already there is refused."""
    _write(path, key := SecretKey.generate())
    return key


def create_gateway_key(path: File) -> GatewayKey:
    _write(path, key := GatewayKey.generate())
    return key


def load_key(path: File) -> SecretKey:
    key = _read(path)
    if not isinstance(key, SecretKey):
        held = "a gateway's key, not an aggregator's" if key else "no secret key"
        raise UserError(f"{path} holds {held}. Give a file that `hushbeat keygen` wrote.")
    return key


def load_gateway_key(path: File) -> GatewayKey:
    key = _read(path)
    if not isinstance(key, GatewayKey):
        held = "an aggregator's key" if key else "no secret key"
        raise UserError(f"{path} holds {held}. Give a file that `hushbeat keygen --gateway` wrote.")
    return key


def _write(path: File, key: SecretKey | GatewayKey) -> None:
    try:
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            file.write(f"# The public key is {key.public}\n{key.reveal()}\n")
            file.flush()
            os.fsync(file.fileno())
    except FileExistsError:
        raise UserError(
            f"{path} exists, and a key is never overwritten. Choose another name."
        ) from None
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}. Choose another place.") from None
    sync_folder(Path(path).absolute().parent)


def _read(path: File) -> SecretKey | GatewayKey | None:
    if "-SECRET-" in os.fspath(path):
        raise UserError("A secret key was given in place of its file. Give the file's path.")
    try:
        with Path(path).open("rb") as file:
            data, mode = file.read(_MAX_BYTES), os.fstat(file.fileno()).st_mode
    except OSError as error:
        raise UserError(f"Cannot read the key {path}: {error.strerror}. Check the path.") from None
    lines = [line.strip() for line in decode(data, str(path))[0].splitlines()]
    text = "".join(line for line in lines if not line.startswith("#"))
    key = SecretKey.parse(text) or GatewayKey.parse(text)
    if key and os.name == "posix" and mode & stat.S_IROTH:
        _LOGGER.warning("Every user of this machine can read %s. Run `chmod o-r` on it.", path)
    return key
