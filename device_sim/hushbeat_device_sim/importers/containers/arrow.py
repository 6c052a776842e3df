"""Arrow data as a sheet: a table, a data frame, or the record batches of a Parquet file."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol, runtime_checkable

from hushbeat_device_sim.importers import limits
from hushbeat_device_sim.importers.containers.typed_rows import (
    cell_text,
    oversized_block,
    typed_sheet,
)
from hushbeat_device_sim.importers.problems import DamagedError, FileError, printable
from hushbeat_device_sim.importers.source import Source
from hushbeat_device_sim.importers.tables.sheets import Row, Sheet

BATCH_ROWS = 1024


@runtime_checkable
class Table(Protocol):
    """An Arrow table, or a data frame of pandas, Polars or any library with Arrow's interface."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


def table_sheet(source: Source, table: Table) -> Sheet:
    import pyarrow  # slow to import, and few files need it

    try:
        stream = pyarrow.RecordBatchReader.from_stream(_with_one_type_a_column(_as_frame(table)))
    except (pyarrow.ArrowException, TypeError, ValueError) as error:
        raise FileError(
            f"cannot be turned into an Arrow table ({printable(str(error.args[-1]), 100)}). "
            "Give each column its own name and one type."
        ) from None
    batches = (
        batch.slice(first, BATCH_ROWS)
        for batch in stream
        for first in range(0, batch.num_rows, BATCH_ROWS)
    )
    return arrow_sheet(source, stream.schema, batches)


def _as_frame(table: Any) -> Any:
    """A series becomes a frame of one column, and an index of periods becomes their starts."""
    if hasattr(type(table), "to_frame"):
        table = table.to_frame()
    if hasattr(getattr(table, "index", None), "start_time"):
        table = table.set_axis(table.index.start_time.rename(table.index.name))
    return table


def _with_one_type_a_column(table: Any) -> Any:
    """pandas lets a column mix 62 and "n/a", which Arrow refuses. Such a column becomes text."""
    if not hasattr(table, "select_dtypes"):
        return table
    mixed = [
        name
        for name, column in table.items()
        if column.dtype == object and len(set(map(type, column.dropna()))) > 1
    ]
    return table.astype(dict.fromkeys(mixed, "string")) if mixed else table


def arrow_sheet(source: Source, schema: Any, batches: Iterable[Any]) -> Sheet:
    import pyarrow

    with arrow_errors("its columns cannot be read"):
        leaves = [
            (name, leaf.type)
            for field in schema
            for name, leaf in _leaves(field.name, pyarrow.nulls(0, field.type))
        ]
    names = [name for name, kind in leaves if not pyarrow.types.is_nested(kind)]
    lists = {name: " ".join(_field_names(kind)) for name, kind in leaves if kind.num_fields}
    return typed_sheet(source, names, _rows(batches), lists=lists)


def _field_names(kind: Any) -> Iterator[str]:
    for field in map(kind.field, range(kind.num_fields)):
        yield field.name
        yield from _field_names(field.type)


@contextmanager
def arrow_errors(detail: str) -> Iterator[None]:
    import pyarrow

    try:
        yield
    except (pyarrow.ArrowException, OSError, OverflowError, ValueError):
        raise DamagedError(detail) from None


def _rows(batches: Iterable[Any]) -> Iterator[Row]:
    from pyarrow import types

    with arrow_errors("some of its rows cannot be read"):
        for batch in batches:
            leaves = (leaf for column in batch.columns for _, leaf in _leaves("", column))
            columns = [leaf for leaf in leaves if not types.is_nested(leaf.type)]
            if sum(column.nbytes for column in columns) > limits.BLOCK_BYTES:
                raise oversized_block()
            yield from map(list, zip(*map(_texts, columns), strict=True))


def _leaves(name: str, column: Any) -> Iterator[tuple[str, Any]]:
    """The column, or those nested in it, under names such as `key.userId`."""
    import pyarrow

    if pyarrow.types.is_struct(column.type):
        for field, inner in zip(column.type, column.flatten(), strict=True):
            yield from _leaves(f"{name}.{field.name}", inner)
    elif pyarrow.types.is_dictionary(column.type):
        yield from _leaves(name, column.dictionary_decode())
    else:
        yield name, column


def _texts(column: Any) -> list[str]:
    from pyarrow import types

    by_arrow = (
        types.is_integer,
        types.is_timestamp,
        types.is_date,
        types.is_time,
        types.is_float32,
    )
    if any(is_type(column.type) for is_type in by_arrow):
        texts = column.cast("string").fill_null("").to_pylist()
        return ["" if text == "nan" else text for text in texts]
    return list(map(cell_text, column.to_pylist()))
