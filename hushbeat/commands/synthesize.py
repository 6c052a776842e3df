"""`hushbeat synthesize`."""

import sys
from typing import Annotated

import typer

from hushbeat.commands.options import StoreArgument

MAX_PEOPLE = 1_000_000
MAX_READINGS = 2_000_000_000


def synthesize(
    store: StoreArgument,
    people: Annotated[int, typer.Option(metavar="N", help="How many people to invent.")],
    since: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="From here. By default, the newest whole day or period."),
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="TIME", help="Windows that start before then.")
    ] = None,
    cohort: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="Only this cohort or roll-up; '' is the fleet. May be repeated."
        ),
    ] = None,
    seed: Annotated[
        int | None, typer.Option(metavar="S", help="Draw the same people from the same releases.")
    ] = None,
    out: Annotated[
        str | None,
        typer.Option(
            metavar="PATH", help="Write to this file, or to synthetic.csv in this folder/."
        ),
    ] = None,
) -> None:
    """Write synthetic heart-rate series as CSV, drawn from released statistics alone."""
    from hushbeat.files import file_in, output, refuse_to_replace_store
    from hushbeat.synthesis.cohorts import fit
    from hushbeat.synthesis.series import write_csv
    from hushbeat_core.errors import UserError
    from hushbeat_core.times import parse_optional_time
    from hushbeat_releases.store import Store

    if not 1 <= people <= MAX_PEOPLE:
        raise UserError(f"--people is out of range. Give 1 to {MAX_PEOPLE:,}.")
    if seed is not None and seed < 0:
        raise UserError("A seed cannot be negative. Give 0 or more.")
    with Store(store) as opened:
        model = fit(opened, parse_optional_time(since), parse_optional_time(until), cohort)
    if people * len(model.minutes) > MAX_READINGS:
        raise UserError(
            f"That is over {MAX_READINGS:,} readings. Ask for fewer people or a shorter span."
        )
    path = None if out is None else file_in(out, "synthetic.csv")
    refuse_to_replace_store(path, opened.address)
    for note in model.notes:
        print(f"note: {note}", file=sys.stderr)
    with output(path) as file:
        write_csv(model, people, seed, file)
