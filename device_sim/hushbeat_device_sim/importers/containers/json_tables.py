"""JSON and JSON Lines as sheets: one for each list of like records."""

import re
from collections.abc import Iterator

from hushbeat_device_sim.importers.containers.json_lists import LIST_KEY, RecordList, record_lists
from hushbeat_device_sim.importers.containers.typed_rows import cell_text, typed_sheet
from hushbeat_device_sim.importers.problems import NotReadingsError, UnknownLayoutError
from hushbeat_device_sim.importers.source import Source
from hushbeat_device_sim.importers.tables import headers
from hushbeat_device_sim.importers.tables.sheets import Row, Sheet
from hushbeat_device_sim.importers.tables.signal_columns import signal_named

_JSON = re.compile(r'\s*[\[{]\s*(["{\[\]}]|$)')
_NAME = re.compile(r'"([^"\\]{2,60})"')


def recognises(source: Source) -> bool:
    return bool(_JSON.match(source.head_text))


def sheets(source: Source, bpm_column: str | None) -> Iterator[Sheet]:
    if not source.chosen and "com.samsung." in source.name:
        raise NotReadingsError("details a row of Samsung Health's table. Give it alone to read it.")
    # An export has thousands of JSON files on other things, which need not be parsed.
    names = {source.stem, *_NAME.findall(source.head_text)}
    persons = any(headers.person_rank(name) >= headers.SURE_PERSON for name in names)
    named = any(map(headers.mentions_heart_rate, names)) or (
        persons and any(map(signal_named, names))
    )
    if not (source.chosen or bpm_column or named):
        raise _unknown_layout()
    with record_lists(source) as lists:
        ranks = {each: _bpm_rank(each, bpm_column) for each in lists}
        # The rate of a record that holds samples is their average.
        wrappers = {
            outer
            for each in lists
            for outer in each.enclosing
            if outer is not each and ranks[each] >= min(ranks[outer], headers.LONGER_NAME)
        }
        candidates = [each for each in lists if each not in wrappers]
        tables = [each for each in candidates if ranks[each]] or candidates
        if not any(each.blocks and len(each.columns) > 1 for each in tables):
            raise _unknown_layout()
        for each in tables:
            yield _sheet(source, each, titled=len(tables) > 1)


def _bpm_rank(records: RecordList, asked: str | None) -> int:
    if asked:
        return headers.PLAIN_NAME * (headers.words(asked) in map(headers.words, records.columns))
    rank = max(map(headers.bpm_rank, records.columns))
    if rank == headers.VALUE and any(map(headers.mentions_heart_rate, records.keys)):
        return headers.LONGER_NAME
    return rank


def _sheet(source: Source, records: RecordList, titled: bool) -> Sheet:
    own = list(records.columns)
    inherited = [
        name
        for name in dict.fromkeys(name for outer in records.enclosing for name in outer.columns)
        if not headers.bpm_rank(name)
    ]
    keys = [key.rpartition(".")[2] for key in records.keys]
    if len(keys) > 1 or (headers.mentions_heart_rate(keys[0]) and "value" in own):
        inherited.append(LIST_KEY)
    header = own + [f"outer {name}" if name in own else name for name in inherited]
    title = keys[0] if titled and len(keys) == 1 else ""
    return typed_sheet(source, header, _rows(records, own, inherited), title)


def _rows(records: RecordList, own: list[str], inherited: list[str]) -> Iterator[Row]:
    """Lists of resting rates and the like are left out, if others have the same fields."""
    last = {key: key.rpartition(".")[2] for key in records.keys}
    wanted = [key for key in last if not headers.names_other_measure(last[key])] or list(last)
    # `ada.samples` and `ben.samples` need their whole keys to stay apart.
    unique = len(set(last.values())) == len(last)
    names = {key: last[key] if unique else key for key in wanted}
    for fields, around in records.records():
        if around[LIST_KEY] in names:
            around[LIST_KEY] = names[around[LIST_KEY]]
            yield [
                *map(cell_text, map(fields.get, own)),
                *map(cell_text, map(around.get, inherited)),
            ]


def _unknown_layout() -> UnknownLayoutError:
    return UnknownLayoutError(
        "holds JSON, but in no layout that Hushbeat knows. Save the readings as records with a "
        "time and a heart rate."
    )
