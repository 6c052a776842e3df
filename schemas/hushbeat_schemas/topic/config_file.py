"""Reading a --kafka-config file into keys and values. No error quotes the file."""

import json
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from hushbeat_privacy.errors import UserError

_MAX_BYTES = 1 << 20
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "f": "\f"}


def read_pairs(path: Path) -> list[tuple[str, str]]:
    """Java properties, TOML or JSON, by the file's suffix or else by its content."""
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check --kafka-config.") from None
    suffix = path.suffix.lower()
    with suppress(ValueError, RecursionError):
        text = content.decode("utf-8-sig")
        if len(content) > _MAX_BYTES:
            raise ValueError
        if suffix == ".json" or text.lstrip().startswith("{"):
            return list(_flatten(json.loads(text)))
        if suffix != ".properties":
            with suppress(tomllib.TOMLDecodeError):
                return list(_flatten(tomllib.loads(text)))
        if suffix != ".toml":
            return list(_properties(text))
    raise UserError(
        f"{path} is not valid as Kafka settings. Write Java properties, TOML or a JSON object, "
        "in UTF-8 and under 1 MiB."
    )


def unescape(text: str) -> str:
    """Undo Java's backslash escapes."""

    def character(match: re.Match[str]) -> str:
        code = match[1]
        return chr(int(code[1:], 16)) if len(code) > 1 else _ESCAPES.get(code, code)

    units = re.sub(r"\\(u[0-9a-fA-F]{4}|.)", character, text)
    return units.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _flatten(table: Any, prefix: str = "") -> Iterator[tuple[str, str]]:
    if not isinstance(table, dict):
        raise ValueError
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        elif value is not None:
            yield prefix + key, str(value)


def _properties(text: str) -> Iterator[tuple[str, str]]:
    pending = ""
    for raw in [*re.split(r"\r\n|\r|\n", text), ""]:
        line = raw.lstrip()
        if not pending and line[:1] in ("", "#", "!"):
            continue
        if (len(line) - len(line.rstrip("\\"))) % 2:
            pending += line[:-1]
            continue
        key, *value = re.split(r"\s*[=:]\s*|\s+", (pending + line).rstrip(), maxsplit=1)
        yield key, unescape("".join(value))
        pending = ""
