"""The options with which `export` and `flags` choose statistics and groups."""

from typing import Annotated

import typer

Statistics = Annotated[
    list[str] | None,
    typer.Option("--statistic", metavar="NAME", help="Only this statistic. May be repeated."),
]
Cohorts = Annotated[
    list[str] | None,
    typer.Option(
        "--cohort",
        metavar="NAME",
        help="Only this cohort, or a roll-up such as `north/*`; '' is the fleet. May be repeated.",
    ),
]
By = Annotated[
    list[str] | None,
    typer.Option(
        "--by",
        metavar="DIMENSION",
        help="The fleet, or each --cohort, and its parts by this dimension. Repeat to cross them.",
    ),
]
