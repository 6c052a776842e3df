"""Splits JSON of any shape into lists of flat records, in one pass and in flat memory.

Each object in an array, or at the top of the file, is a record. It inherits the single values of
the records around it, such as a `user` beside its `samples`. Those may come after it in the file,
so records wait in a temporary file until the end.
"""

import pickle
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import IO, Any

from hushbeat_device_sim.importers import limits
from hushbeat_device_sim.importers.containers.json_columns import tables_by_column
from hushbeat_device_sim.importers.containers.typed_rows import flat_fields
from hushbeat_device_sim.importers.json_records import Record, json_events
from hushbeat_device_sim.importers.problems import LimitError
from hushbeat_device_sim.importers.source import Source

LIST_KEY = "list name"
"""The field that gives the keys under which a record's array stands, joined with dots."""
_WAITING_RECORDS = 2000
_MOST_LISTS = 1000


@dataclass(eq=False)
class RecordList:
    """The records of one array, and of the others whose records have the same keys."""

    spool: IO[bytes]
    keys: dict[str, None] = field(default_factory=dict)
    """The keys under which the arrays stand."""
    columns: dict[str, None] = field(default_factory=dict)
    enclosing: dict["RecordList", None] = field(default_factory=dict)
    """The lists of the records around these."""
    waiting: list[tuple[str, Record, tuple[Record, ...]]] = field(default_factory=list)
    blocks: list[tuple[int, list[Record]]] = field(default_factory=list)
    """Where each block starts in the spool, and the records that were open when it was written."""

    def records(self) -> Iterator[tuple[Record, Record]]:
        """Each record's own fields, and those that it inherits."""
        for offset, finished in self.blocks:
            self.spool.seek(offset)
            unfinished, block = pickle.load(self.spool)
            for copy, record in zip(unfinished, finished, strict=True):
                copy.update(record)
            for key, own, around in block:
                inherited = {name: value for outer in around for name, value in outer.items()}
                yield own, {**inherited, LIST_KEY: key}


@dataclass(slots=True)
class _Open:
    """An object or array whose end has not been read yet."""

    value: Any
    path: tuple[str, ...]
    is_record: bool
    values_before: int
    key: str = ""
    fields: Record = field(default_factory=dict)
    inner: set[RecordList] = field(default_factory=set)


@contextmanager
def record_lists(source: Source) -> Iterator[list[RecordList]]:
    with tempfile.SpooledTemporaryFile(limits.MIB) as spool:
        splitter = _Splitter(spool)
        splitter.read(source)
        yield list(splitter.lists.values())


class _Splitter:
    def __init__(self, spool: IO[bytes]) -> None:
        self.lists: dict[frozenset[str], RecordList] = {}
        self._spool = spool
        self._by_path: dict[tuple[str, ...], RecordList] = {}
        self._open_records: list[_Open] = []
        self._waiting = 0

    def read(self, source: Source) -> None:
        stack: list[_Open] = []
        held = 0
        for event, value in json_events(source):
            if event == "map_key":
                stack[-1].key = value
                continue
            if event in ("start_map", "start_array"):
                if len(stack) == limits.NESTING_DEPTH:
                    raise LimitError(f"nests values more than {limits.NESTING_DEPTH} deep")
                stack.append(self._start(event, stack[-1] if stack else None, held))
                continue
            if event in ("end_map", "end_array"):
                ended = stack.pop()
                value = ended.value
                if ended.is_record or not stack:
                    self._end(ended, is_document=not stack)
                    held = ended.values_before
                    continue
            if not stack:
                continue
            if (held := held + 1) > limits.JSON_RECORD_VALUES:
                raise LimitError(
                    f"has a record of more than {limits.JSON_RECORD_VALUES:,} values",
                    "Save it with one object for each row.",
                )
            if isinstance(stack[-1].value, list):
                stack[-1].value.append(value)
            else:
                stack[-1].value[stack[-1].key] = value
        self._flush()

    def _start(self, event: str, parent: _Open | None, held: int) -> _Open:
        in_object = parent is not None and isinstance(parent.value, dict)
        path = () if parent is None else (*parent.path, parent.key) if in_object else parent.path
        is_object = event == "start_map"
        started = _Open({} if is_object else [], path, is_object and not in_object, held)
        if started.is_record:
            self._open_records.append(started)
        return started

    def _end(self, ended: _Open, is_document: bool) -> None:
        in_columns = False
        nests = not ended.is_record or not {dict, list}.isdisjoint(map(type, ended.value.values()))
        for path, row in tables_by_column(ended.value) if is_document and nests else ():
            in_columns = True
            self._add((*path, ""), dict(flat_fields(row)))
        if ended.is_record:
            self._open_records.pop()
            fields = flat_fields(ended.value)
            if in_columns:
                fields = (pair for pair in fields if "." not in pair[0])
            ended.fields.update(fields if nests else ended.value)
            if ended.fields:
                own = self._add(ended.path, ended.fields)
                for inner in ended.inner:
                    inner.enclosing[own] = None

    def _add(self, path: tuple[str, ...], fields: Record) -> RecordList:
        key = ".".join(filter(None, path))
        if (own := self._by_path.get(path)) is None:
            own = self.lists.setdefault(frozenset(fields), RecordList(self._spool))
            self._by_path[path] = own
            own.keys[key] = None
            if len(self.lists) > _MOST_LISTS:
                raise LimitError(f"has more than {_MOST_LISTS:,} different lists of records")
        if len(own.columns) <= limits.TABLE_COLUMNS:
            own.columns.update(dict.fromkeys(fields))
        for outer in self._open_records:
            outer.inner.add(own)
        around = tuple(outer.fields for outer in self._open_records)
        own.waiting.append((key, fields, around))
        self._waiting += 1
        if self._waiting == _WAITING_RECORDS:
            self._flush()
        return own

    def _flush(self) -> None:
        unfinished = [outer.fields for outer in self._open_records]
        for each in self.lists.values():
            if each.waiting:
                each.blocks.append((self._spool.tell(), unfinished))
                pickle.dump((unfinished, each.waiting), self._spool)
                each.waiting = []
        self._waiting = 0
