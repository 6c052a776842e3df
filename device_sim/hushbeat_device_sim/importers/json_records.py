"""Streams JSON: one document or one a line, with its records wrapped in any way."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import ijson  # type: ignore[import-untyped]

from hushbeat_device_sim.importers import limits
from hushbeat_device_sim.importers.problems import DamagedError, LimitError
from hushbeat_device_sim.importers.source import Source, whole_pieces

Record = dict[str, Any]
_NAN = re.compile(r"((?:^|[:,\[])\s*+)(?:NaN|-?Infinity)(?=\s*+(?:[,\]}]|\Z))")


def has_keys(source: Source, *keys: str) -> bool:
    """Whether the file starts as JSON and soon mentions all these keys."""
    text = source.head_text
    return text.lstrip().startswith(("{", "[")) and all(f'"{key}"' in text for key in keys)


def dig(value: Any, *path: str | int) -> Any:
    """What lies at the path, or None."""
    for step in path:
        if isinstance(step, str):
            value = value.get(step) if isinstance(value, dict) else None
        else:
            value = value[step] if isinstance(value, list) and step < len(value) else None
    return value


def text_at(value: Any, *path: str | int) -> str:
    found = dig(value, *path)
    return "" if found is None else str(found)


def list_at(value: Any, *path: str | int) -> list[Any]:
    found = dig(value, *path)
    return found if isinstance(found, list) else []


def records(source: Source, is_record: Callable[[Record], bool]) -> Iterator[Record]:
    """Each object that passes the test, innermost first.

    To keep memory flat, such an object and the containers around it are left out of their parents.
    """
    # For each open container: itself, the key being filled, and whether it has held a record.
    stack: list[list[Any]] = []
    held = 0
    for event, value in json_events(source):
        if event == "map_key":
            stack[-1][1] = value
            continue
        if event in ("start_map", "start_array"):
            if len(stack) == limits.NESTING_DEPTH:
                raise LimitError(f"nests values more than {limits.NESTING_DEPTH} deep")
            stack.append([{} if event == "start_map" else [], None, False])
            continue
        if event in ("end_map", "end_array"):
            value, _, spent = stack.pop()
            if event == "end_map" and is_record(value):
                yield value
                spent, held = True, 0
            if spent:
                if stack:
                    stack[-1][2] = True
                continue
        if not stack:
            held = 0
        elif (held := held + 1) > limits.JSON_RECORD_VALUES:
            raise LimitError(f"has a record of more than {limits.JSON_RECORD_VALUES:,} values")
        elif stack[-1][1] is None:
            stack[-1][0].append(value)
        else:
            stack[-1][0][stack[-1][1]] = value


def json_events(source: Source) -> Iterator[tuple[str, Any]]:
    """ijson's events. `NaN`, which Python and Polar write and JSON forbids, is read as null."""
    end = (source.tail(64) or b"").rstrip(b" \t\r\n\0")
    if len(source.head) == limits.HEAD_BYTES and end and not end.endswith((b"]", b"}")):
        raise DamagedError("its JSON is unfinished")
    events = ijson.sendable_list()
    parser = ijson.basic_parse_coro(events, multiple_values=True, use_float=True)
    pending = 0
    try:
        for block in filter(None, whole_pieces(source.text(), _after_last_value)):
            if "NaN" in block or "Infinity" in block:
                block = _NAN.sub(r"\1null", block)
            parser.send(block.encode())
            pending = 0 if events else pending + len(block)
            if pending > limits.PIECE_CHARACTERS:
                raise LimitError(
                    f"has a value of more than {limits.PIECE_CHARACTERS // limits.MIB} MiB"
                )
            yield from events
            events.clear()
        parser.close()
    except (ijson.JSONError, ValueError) as error:
        if "integer overflow" in str(error).partition("\n")[0]:
            raise LimitError(
                "has a whole number of more than 63 bits", "Write such numbers in quotes."
            ) from None
        raise DamagedError("its JSON is unfinished or not valid") from None
    yield from events


def _after_last_value(text: str) -> int:
    return max(text.rfind(","), text.rfind("}"), text.rfind("[")) + 1
