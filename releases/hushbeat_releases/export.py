"""Rows as CSV, JSON and Parquet, optionally with the written privacy guarantee."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from hushbeat_releases.rows import SCHEMA

EXPORT_FORMAT = 1
_ROWS_A_BATCH = 20_000


@lru_cache(maxsize=4096)
def spreadsheet_text(text: str) -> str:
    """An apostrophe before whatever a spreadsheet would run as a formula.

    That includes what follows a semicolon, at which some of them split cells.
    """
    return re.sub(r"(^|;)(?=\s*[=+@-])", r"\1'", text)


def rows_of(table: pa.Table) -> Iterator[tuple[Any, ...]]:
    """Plain Python values, with ISO 8601 times."""
    columns = (
        pc.strftime(column.cast(pa.timestamp("s")), "%Y-%m-%dT%H:%M:%SZ")
        if pa.types.is_timestamp(column.type)
        else column
        for column in table.columns
    )
    return zip(*(column.to_pylist() for column in columns), strict=True)


def _in_batches(chunks: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Few enough rows at a time to turn into Python values."""
    for chunk in chunks:
        for first in range(0, len(chunk), _ROWS_A_BATCH):
            yield chunk.slice(first, _ROWS_A_BATCH)


def _guarantee_lines(guarantee: dict[str, Any]) -> Iterator[str]:
    """Of one plan or of a chain's `plans`, and then any `notes`."""
    for one in guarantee.get("plans", [guarantee]):
        span = "".join(f" {end} {one[end]}" for end in ("since", "until") if one.get(end))
        yield f"Hushbeat plan {one['plan']} ({one['fingerprint']}){span}."
        yield f"Unit of privacy: {one['unit']}."
        yield from one["words"].values()
    yield from guarantee.get("notes", ())


def write_csv(
    chunks: Iterable[pa.Table], out: IO[bytes], guarantee: dict[str, Any] | None = None
) -> None:
    """UTF-8. The guarantee goes above the header, in lines that start with `#`."""
    text = io.TextIOWrapper(out, encoding="utf-8", newline="", write_through=True)
    try:
        for line in _guarantee_lines(guarantee) if guarantee else ():
            # Whatever separator a spreadsheet assumes, no cell may start a formula.
            text.write("# " + re.sub(r'([,;]\s*)([=+@"-])', r"\1'\2", line) + "\n")
        text.write(",".join(SCHEMA.names) + "\n")
        for chunk in _in_batches(chunks):
            buffer = io.StringIO()
            csv.writer(buffer, lineterminator="\n").writerows(
                (
                    spreadsheet_text(cohort),
                    start,
                    end,
                    spreadsheet_text(name),
                    *rest,
                    str(final).lower(),
                )
                for cohort, start, end, name, *rest, final in rows_of(chunk)
            )
            text.write(buffer.getvalue())
    finally:
        text.detach()


def write_json(
    chunks: Iterable[pa.Table], out: IO[bytes], guarantee: dict[str, Any] | None = None
) -> None:
    """An array of rows; with a guarantee, an object that holds `guarantee` and `rows`."""
    if guarantee:
        head = json.dumps({"format": EXPORT_FORMAT, "guarantee": guarantee})
        out.write(f'{head[:-1]}, "rows": '.encode())
    out.write(b"[")
    separator = ""
    for chunk in _in_batches(chunks):
        for row in rows_of(chunk):
            out.write(
                f"{separator}\n{json.dumps(dict(zip(SCHEMA.names, row, strict=True)))}".encode()
            )
            separator = ","
    out.write(b"\n]}\n" if guarantee else b"\n]\n")


def write_parquet(
    chunks: Iterable[pa.Table], out: IO[bytes], guarantee: dict[str, Any] | None = None
) -> None:
    """The guarantee goes into the file's metadata, as JSON under `hushbeat.guarantee`."""
    notes = {"hushbeat.format": str(EXPORT_FORMAT)}
    if guarantee:
        notes["hushbeat.guarantee"] = json.dumps(guarantee)
    with pq.ParquetWriter(out, SCHEMA.with_metadata(notes)) as writer:
        for chunk in chunks:
            writer.write_table(chunk)


WRITERS = {"csv": write_csv, "json": write_json, "parquet": write_parquet}
