"""All that the page draws for one selection, as columns for its charts."""

from typing import Self

import pyarrow as pa
from pydantic import BaseModel, Field

from hushbeat_releases.progress import Progress
from hushbeat_services.dashboard.board_rows import cohorts_on_chart, read_tables
from hushbeat_services.dashboard.comparison import (
    Comparison,
)
from hushbeat_services.dashboard.flags import Flags, find_board_flags
from hushbeat_services.dashboard.frames import Leg
from hushbeat_services.dashboard.models import CurrentModel, current_models
from hushbeat_services.dashboard.selection import Selection
from hushbeat_services.dashboard.source import Source


class StatisticSeries(BaseModel):
    """One statistic of one cohort, in seconds on the plan's clock. Missing windows are left out."""

    cohort: str
    statistic: str
    start: list[int]
    end: list[int]
    value: list[float | None]
    low: list[float | None]
    high: list[float | None]
    revision: list[int]
    final: list[bool]


class PlanSpan(BaseModel):
    """A question's points under one plan of a chain."""

    since: int
    until: int
    step_seconds: int
    view: str = Field(description="`window`, if this plan's windows do not make up the view.")
    crossing: list[int] = Field(description="The ends of the points that reach an earlier plan.")
    absent: list[str] = Field(description="The question's statistics that this plan lacks.")
    absent_cohorts: list[str]
    parted: list[str] = Field(description="Statistics that are another series after `until`.")
    parted_cohorts: list[str]

    @classmethod
    def of(cls, leg: Leg, statistics: list[str], cohorts: list[str]) -> Self:
        era, names = leg.era, list(dict.fromkeys(statistics))
        return cls(
            since=era.since,
            until=era.until,
            step_seconds=leg.step,
            view=leg.view,
            crossing=[end for start, end in leg.ends if start < era.since],
            absent=[name for name in names if name not in era.names],
            absent_cohorts=[name for name in cohorts if era.group(name) is None],
            parted=[name for name in names if name in era.parted],
            parted_cohorts=[name for name in cohorts if era.parts_group(name)],
        )


class QuestionView(BaseModel):
    view: str = Field(
        description="`window`, if the one asked for cannot pool it. Longer, for a noisy loss."
    )
    step_seconds: int
    since: int
    until: int
    ends: list[int]
    partial_blocks: list[tuple[int, int]]
    headline: str = Field(description="The statistic that stands for it, and compares cohorts.")
    plans: list[PlanSpan] = Field(description="Those that have it. Empty for a single store.")


class DashboardData(BaseModel):
    version: str
    cohort: str
    comparison: Comparison
    view: str = Field(description="Longer blocks, if the one asked for has too many points.")
    since: int
    until: int
    step_seconds: int = Field(description="Between points. A long trailing view is thinned.")
    ends: list[int] = Field(description="Where each point of the span ends, released or missing.")
    partial_blocks: list[tuple[int, int]] = Field(
        description="Blocks that get no point: they began before the store, or have not ended."
    )
    series: list[StatisticSeries] = Field(description="The first question's.")
    latest: list[StatisticSeries] = Field(
        description="The span's last release, in the view asked for."
    )
    questions: list[StatisticSeries] = Field(description="Those of the other questions.")
    question_views: dict[str, QuestionView] = Field(description="By the question's name.")
    models: dict[str, CurrentModel] = Field(description="The newest, whatever the span.")
    changes: Flags = Field(description="Of the statistics that /flags searches by default.")
    all_changes: Flags = Field(
        description="Of all that are drawn, in the last 504 blocks. /board/flags searches them all."
    )
    truth: dict[str, list[float | None]] | None = Field(description="In the demo only.")


def read_data(source: Source, progress: Progress, chosen: Selection) -> DashboardData:
    lock, rows = source.lock, read_tables(source, progress, chosen)
    main, series, truth = rows.frames[lock.leading_question], as_columns(rows.series), None
    if simulated := source.simulated:
        cohorts, spans = {one.cohort for one in series}, rows.frames[0].ends
        truth = {name: [simulated.mean(name, *span) for span in spans] for name in cohorts}
    changes, all_changes = find_board_flags(source, chosen, recent=True)
    chained, drawn = len(source.eras) > 1, sorted(cohorts_on_chart(chosen))
    return DashboardData(
        version=source.version(progress),
        cohort=chosen.cohort,
        comparison=chosen.comparison,
        view=chosen.view,
        since=chosen.since,
        until=chosen.until,
        step_seconds=main.step,
        ends=[end for _, end in main.ends],
        partial_blocks=main.partial_blocks,
        series=series,
        latest=as_columns(rows.latest),
        questions=as_columns(rows.questions),
        question_views={
            question.name: QuestionView(
                view=frame.chosen.view,
                step_seconds=frame.step,
                since=frame.chosen.since,
                until=frame.chosen.until,
                ends=[end for _, end in frame.ends],
                partial_blocks=frame.partial_blocks,
                headline=headline,
                plans=[PlanSpan.of(leg, names, drawn) for leg in frame.legs if chained],
            )
            for question, names, frame, headline in zip(
                lock.questions, source.statistic_names, rows.frames, rows.headlines, strict=True
            )
        },
        models=current_models(source, progress),
        changes=changes,
        all_changes=all_changes,
        truth=truth,
    )


def as_columns(table: pa.Table) -> list[StatisticSeries]:
    for name in ("start", "end"):
        table = table.append_column(name, table[f"window_{name}"].cast(pa.int64()))
    keys = ["cohort", "statistic"]
    lists = [(name, "list") for name in StatisticSeries.model_fields if name not in keys]
    grouped = table.group_by(keys, use_threads=False).aggregate(lists)
    names = [name.removesuffix("_list") for name in grouped.column_names]
    return [StatisticSeries(**row) for row in grouped.rename_columns(names).to_pylist()]
