"""`hushbeat export`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from hushbeat.commands.options import StoresArgument
from hushbeat.commands.selection_options import By, Cohorts, Statistics


class Format(StrEnum):
    CSV = "csv"
    JSON = "json"
    PARQUET = "parquet"


def export(
    stores: StoresArgument,
    view: Annotated[
        str,
        typer.Option(
            help="window, smoothed, to-date, trailing:LENGTH or every:LENGTH, as in trailing:1h."
        ),
    ] = "window",
    file_format: Annotated[
        Format | None,
        typer.Option("--format", help="CSV, unless the name of --out says otherwise."),
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="Windows that start then or later.")
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="TIME", help="Windows that start before then.")
    ] = None,
    cohort: Cohorts = None,
    by: By = None,
    statistic: Statistics = None,
    weights: Annotated[
        bool, typer.Option("--weights", help="Only the models' weights, and any --statistic.")
    ] = False,
    fleet_name: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="Name the fleet's rows, whose cohort is otherwise empty."
        ),
    ] = "",
    revision: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Show no revision newer than this.")
    ] = None,
    with_guarantee: Annotated[
        bool, typer.Option("--guarantee", help="Say how it was made. Parquet always does.")
    ] = False,
    out: Annotated[
        str | None,
        typer.Option(
            metavar="PATH", help="Write to this file, or to releases.FORMAT in this folder/."
        ),
    ] = None,
) -> None:
    """Write the released series, with 95% intervals. Reading costs no privacy."""
    import itertools

    from hushbeat.files import file_in, output, refuse_to_replace_store
    from hushbeat_core.errors import UserError
    from hushbeat_core.times import parse_optional_time
    from hushbeat_releases.chain import Chain
    from hushbeat_releases.chain_notes import chain_guarantee, missing_successor, notes
    from hushbeat_releases.export import WRITERS
    from hushbeat_releases.rows import Query, row_chunks
    from hushbeat_releases.views import SMOOTHED, SMOOTHED_NOTE
    from hushbeat_releases.weights import all_weight_names

    suffix = Path(out).suffix[1:].lower() if out else ""
    name = file_format or (suffix if suffix in WRITERS else "csv")
    if name == "parquet" and out is None and sys.stdout.isatty():
        raise UserError("Parquet is not text. Give --out FILE, or redirect the output.")
    span = parse_optional_time(since), parse_optional_time(until)
    with Chain.open(stores) as chain:
        if weights:
            if not (of_models := all_weight_names(chain.locks)):
                raise UserError("The plan trains no model. Leave out --weights.")
            statistic = [*(statistic or ()), *of_models]
        query = Query(view, *span, cohort, revision, statistic, fleet_name, by=by or ())
        chunks = row_chunks(chain, query)
        first = next(chunks, None)
        path = None if out is None else file_in(out, f"releases.{name}")
        for store in chain.stores:
            refuse_to_replace_store(path, store.address)
        how = chain_guarantee(chain) if with_guarantee or name == "parquet" else None
        label = [SMOOTHED_NOTE] if view == SMOOTHED else []
        if how and label:
            how["notes"] = [*label, *how.get("notes", ())]
        with output(path) as file:
            WRITERS[name](() if first is None else itertools.chain([first], chunks), file, how)
        told = (*label, *notes(chain, statistic), *missing_successor(chain, span[1]))
    for note in told:
        print(note, file=sys.stderr)
    if first is None:
        print("No release fits this view and span yet. See `hushbeat status`.", file=sys.stderr)
