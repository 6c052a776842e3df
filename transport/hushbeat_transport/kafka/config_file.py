"""Reading a --kafka-config file into keys and values. No error quotes the file."""

import json
import logging
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import javaproperties

from hushbeat_core.errors import UserError
from hushbeat_core.text import decode

_LOGGER = logging.getLogger(__name__)
_MAX_BYTES = 1 << 20
# librdkafka and kafka-python have no escapes, so a key that Java lacks takes its value as written.
_NOT_JAVA = (
    r"sasl.(plain.)?(username|password)|ssl.(ca|certificate|key).location"
    r"|ssl.(cafile|certfile|keyfile|password)"
)


def read_pairs(path: Path) -> list[tuple[str, str]]:
    """Properties, TOML or JSON, by the file's suffix or else by its content."""
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check --kafka-config.") from None
    if len(content) > _MAX_BYTES:
        raise UserError(f"{path} is over 1 MiB, too long for Kafka settings. Check --kafka-config.")
    text, note = decode(content, str(path))
    if note:
        _warn_once(note)
    suffix = path.suffix.lower()
    with suppress(ValueError, RecursionError):
        if suffix == ".json" or text.lstrip().startswith("{"):
            return list(_flatten(json.loads(text)))
        if suffix != ".properties":
            with suppress(tomllib.TOMLDecodeError):
                return list(_flatten(tomllib.loads(text)))
        if suffix != ".toml":
            return _properties(text)
    raise UserError(
        f"{path} is not valid as Kafka settings. Write Java properties, TOML or a JSON object, "
        "and double any backslash that is no escape."
    )


@cache
def _warn_once(note: str) -> None:
    """Warn once in a process, though the file is read again for each new client."""
    _LOGGER.warning("%s", note)


def _flatten(table: Any, prefix: str = "") -> Iterator[tuple[str, str]]:
    if not isinstance(table, dict):
        raise ValueError
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        elif value is not None:
            yield prefix + key, str(value)


def _properties(text: str) -> list[tuple[str, str]]:
    # Java and librdkafka share ssl.key.password. It is Java's if the key is in a keystore.
    keystore = re.search(r"(?im)^\s*ssl.keystore.location\b", text)
    keys = _NOT_JAVA if keystore else f"{_NOT_JAVA}|ssl.key.password"
    as_written = re.compile(rf"\s*({keys})\b", re.IGNORECASE)
    lines = (line.rstrip() for line in re.split(r"\r\n|\r|\n", text))
    escaped = (line.replace("\\", "\\\\") if as_written.match(line) else line for line in lines)
    return javaproperties.loads("\n".join(escaped), object_pairs_hook=list)
