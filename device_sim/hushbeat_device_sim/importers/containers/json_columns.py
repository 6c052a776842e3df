"""The rows of JSON tables that are not lists of objects, such as those that pandas writes."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from hushbeat_device_sim.importers.json_records import Record
from hushbeat_device_sim.importers.tables import headers
from hushbeat_device_sim.importers.tables.signal_columns import signal_named
from hushbeat_device_sim.importers.timestamps import parse_stamp


def tables_by_column(
    node: Any, path: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], Record]]:
    """Each row of each such table in the document, with the keys that lead to its table."""
    if (rows := _rows(node)) is not None:
        yield from ((path, row) for row in rows)
    elif isinstance(node, dict):
        for key, inner in node.items():
            if isinstance(inner, dict | list):
                yield from tables_by_column(inner, (*path, key))


def _rows(node: Any) -> Iterable[Record] | None:
    if isinstance(node, list):  # [["time", "bpm"], [..., 62]]
        return _under_header(node[0], node[1:]) if node and isinstance(node[0], list) else None
    lists = {key: value for key, value in node.items() if isinstance(value, list) and value}
    objects = {key: value for key, value in node.items() if isinstance(value, dict) and value}
    if "columns" in lists:  # {"columns": ["time", "bpm"], "data": [[..., 62]]}
        body = lists.get("data") or lists.get("rows") or lists.get("values") or []
        if len(index := lists.get("index", [])) == len(body) and _is_header(lists["columns"]):
            body = [[key, *row] for key, row in zip(index, body, strict=True) if type(row) is list]
            return _under_header(["index", *lists["columns"]], body)
        return _under_header(lists["columns"], body)
    if len(lists) > 1 and (bpm := _bpm_key(lists, headers.VALUE)):  # {"time": [...], "bpm": [62]}
        columns = {key: value for key, value in lists.items() if len(value) == len(lists[bpm])}
        return _under_header(
            list(columns), [list(row) for row in zip(*columns.values(), strict=True)]
        )
    if not objects or len(objects) < len(node):
        return None
    bpm = _bpm_key(objects, headers.VALUE)
    if bpm and all(key[:1].isdecimal() for key in objects[bpm]):  # {"bpm": {"0": 62}, ...}
        return (
            {_key_name(i): i, **{k: v.get(i) for k, v in objects.items()}} for i in objects[bpm]
        )
    if len(objects) > 1 and all(map(_is_row, objects.values())):  # {"0": {"bpm": 62}, ...}
        return ({_key_name(key): key, **row} for key, row in objects.items())
    return None


def _is_row(fields: Record) -> bool:
    bpm = _bpm_key(fields, headers.AVERAGE)
    return bpm is not None and not isinstance(fields[bpm], list)


def _key_name(key: str) -> str:
    return "key time" if len(key) > 8 and parse_stamp(key) else "index"


def _bpm_key(keys: Collection[str], least_rank: int) -> str | None:
    """The key of the heart rates, or else of another signal."""
    rates = (key for key in keys if headers.bpm_rank(key) >= least_rank)
    return next(rates, None) or next(filter(signal_named, keys), None)


def _is_header(names: list[Any]) -> bool:
    return all(isinstance(name, str) for name in names)


def _under_header(names: list[Any], body: list[Any]) -> Iterable[Record] | None:
    if not _is_header(names):
        return None
    return (dict(zip(names, row, strict=False)) for row in body if isinstance(row, list))
