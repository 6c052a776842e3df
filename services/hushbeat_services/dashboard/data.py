"""All that the page draws for one selection: as columns for its charts, and as rows for a file."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, Field

from hushbeat_privacy.clock import Time
from hushbeat_privacy.question import Question
from hushbeat_releases.progress import Progress
from hushbeat_releases.rows import FLEET, SCHEMA, Query, read_rows
from hushbeat_releases.status import newest_window_end
from hushbeat_releases.views import View
from hushbeat_services.dashboard.flags import Flags, find_recent_flags
from hushbeat_services.dashboard.limits import ReadTooLargeError, within_limit
from hushbeat_services.dashboard.parameters import MAX_POINTS
from hushbeat_services.dashboard.selection import Selection
from hushbeat_services.dashboard.source import Source, version_of

MAX_COHORTS_COLOURED = 6  # as in palette.js
MAX_COHORTS_DRAWN = 24
_LEAST_PERIODS = 14


class StatisticSeries(BaseModel):
    """One statistic of one cohort, in Unix seconds. A missing window has no entry."""

    cohort: str
    statistic: str
    start: list[int]
    end: list[int]
    value: list[float | None]
    low: list[float | None]
    high: list[float | None]
    revision: list[int]
    final: list[bool]


class QuestionView(BaseModel):
    view: str = Field(description="`window`, if the one asked for cannot pool its answers.")
    step_seconds: int


class DashboardData(BaseModel):
    version: str
    cohort: str
    view: str = Field(description="Longer blocks, if the one asked for has too many points.")
    since: int
    until: int
    step_seconds: int = Field(description="Between points. A long trailing view is thinned.")
    ends: list[int] = Field(description="Where each point of the span ends, released or missing.")
    partial_blocks: list[tuple[int, int]] = Field(
        description="Blocks that get no point: they began before the store, or have not ended."
    )
    series: list[StatisticSeries]
    latest: list[StatisticSeries] = Field(
        description="The span's last release, in the view asked for."
    )
    questions: list[StatisticSeries]
    question_views: dict[str, QuestionView] = Field(description="By the question's name.")
    changes: Flags = Field(description="In the span's last 21 days. /flags searches all of it.")
    truth: dict[str, list[float | None]] | None = Field(description="In the demo only.")


@dataclass(frozen=True)
class Tables:
    """The rows behind the fields of `DashboardData` that have these names."""

    series: pa.Table
    latest: pa.Table
    questions: pa.Table

    def distinct(self, cohorts: Sequence[str], fleet_name: str) -> pa.Table:
        rows = pa.concat_tables([self.series, self.latest, self.questions])
        rows = rows.filter(pc.field("cohort").isin(cohorts))
        rows = rows.group_by(SCHEMA.names, use_threads=False).aggregate([])
        rows = rows.sort_by([(key, "ascending") for key in ("window_end", "cohort", "statistic")])
        names = pc.if_else(pc.equal(rows["cohort"], FLEET), fleet_name, rows["cohort"])
        return rows.set_column(rows.column_names.index("cohort"), "cohort", names)


def cohorts_on_chart(cohorts: Sequence[str], chosen: str) -> list[str]:
    if len(cohorts) == 1:
        return [chosen]
    alone = len(cohorts) > MAX_COHORTS_DRAWN or (chosen and len(cohorts) <= MAX_COHORTS_COLOURED)
    return [chosen, FLEET] if alone else [*cohorts, FLEET]


def read_tables(source: Source, progress: Progress, chosen: Selection) -> Tables:
    lock, plan = source.lock, source.lock.plan
    featured = (
        () if source.featured is None else lock.questions[source.featured].collector.statistics
    )
    own = [statistic.name for statistic in featured]
    # Nothing newer than `progress` is read, so that the parts agree with each other.
    until = min(chosen.rows_until, newest_window_end(progress) or 0)
    step = View.parse(chosen.asked_view, plan.time).step(plan.time.window)
    for query in (
        Query(chosen.view, chosen.since, until, statistics=own),
        Query(chosen.asked_view, until - step, until, statistics=own),
    ):
        if not within_limit(source, progress, query):
            raise ReadTooLargeError

    def read(
        view: str,
        since: int,
        until: int,
        cohorts: Sequence[str] | None,
        names: Sequence[str],
        stride: int = 1,
    ) -> pa.Table:
        if since >= until or not names:
            return SCHEMA.empty_table()
        query = Query(view, since, until, cohorts, statistics=names, stride=stride)
        if not within_limit(source, progress, query):
            raise ReadTooLargeError
        table = read_rows(source.store, query)
        wanted = pc.field("cohort") == chosen.cohort
        if source.featured_mean is not None:
            wanted |= pc.field("statistic") == source.featured_mean.name
        return table.filter(wanted)

    drawn = None if len(plan.cohorts) <= MAX_COHORTS_DRAWN else [chosen.cohort, FLEET]
    over_time = [one.name for one in featured if one.measure not in ("bin", "cdf", "quantile")]
    series = read(chosen.view, chosen.since, until, drawn, over_time, chosen.stride)
    end = until
    if chosen.view == chosen.asked_view and chosen.stride == 1:
        end = pc.max(series["window_end"].cast(pa.int64())).as_py() or 0
    shown = [one.name for one in featured if one.measure != "cdf"]
    latest = read(chosen.asked_view, max(0, end - step), end, None, shown)

    questions = [SCHEMA.empty_table()]
    for number, question in enumerate(lock.questions):
        if number == source.featured:
            continue
        own_view, period = _question_view(question, plan.time, chosen), plan.time.period
        since, stop, stride = chosen.since, until, chosen.stride
        if question.span == "period":
            whole = chosen.until + -chosen.until % own_view.step_seconds
            stop, stride = min(whole, progress.next_span.get((number, 0), 0)), 1
            least = max(_LEAST_PERIODS * period, own_view.step_seconds)
            since = max(min(since, stop - least), stop - MAX_POINTS * period)
        if _has_parts(question):
            since = stop - period
        names = source.statistic_names[number]
        questions.append(read(own_view.view, since, stop, [chosen.cohort], names, stride))
    return Tables(series, latest, pa.concat_tables(questions))


def read_data(source: Source, progress: Progress, chosen: Selection) -> DashboardData:
    time, rows = source.lock.plan.time, read_tables(source, progress, chosen)
    view = View.parse(chosen.view, time)
    starts, ends = view.ranges(
        time.window, time.period, chosen.since, chosen.rows_until, chosen.stride
    )
    first, newest = progress.since or chosen.until, newest_window_end(progress) or 0
    # What reaches back before the store began, or is still filling, is not missing: it is not due.
    filling = (starts < newest) & (newest < ends)
    due = (starts >= first) & ~(filling & (view.kind == "every"))
    spans = list(zip(starts[due].tolist(), ends[due].tolist(), strict=True))
    partial = _partial_blocks(view, chosen, first, newest)
    series, truth = _columns(rows.series), None
    if simulated := source.simulated:
        cohorts = {one.cohort for one in series}
        truth = {name: [simulated.mean(name, *span) for span in spans] for name in cohorts}
    return DashboardData(
        version=version_of(progress),
        cohort=chosen.cohort,
        view=chosen.view,
        since=chosen.since,
        until=chosen.until,
        step_seconds=view.step(time.window, chosen.stride),
        ends=[end for _, end in spans],
        partial_blocks=partial,
        series=series,
        latest=_columns(rows.latest),
        questions=_columns(rows.questions),
        question_views={
            question.name: _question_view(question, time, chosen)
            for number, question in enumerate(source.lock.questions)
            if number != source.featured
        },
        changes=find_recent_flags(source, chosen.since, chosen.until),
        truth=truth,
    )


def _partial_blocks(view: View, chosen: Selection, *edges: int) -> list[tuple[int, int]]:
    """The span's blocks that one of the store's edges cuts."""
    if view.kind != "every":
        return []
    starts = sorted({edge - edge % view.seconds for edge in edges if edge % view.seconds})
    blocks = [(start, start + view.seconds) for start in starts]
    return [(start, end) for start, end in blocks if start < chosen.until and end > chosen.since]


def _question_view(question: Question, time: Time, chosen: Selection) -> QuestionView:
    """A period's answers are pooled by a view of whole periods, unless they come in parts."""
    if question.span == "window":
        step = View.parse(chosen.view, time).step(time.window, chosen.stride)
        return QuestionView(view=chosen.view, step_seconds=step)
    asked = View.parse(chosen.asked_view, time)
    if asked.seconds and asked.seconds % time.period == 0 and not _has_parts(question):
        return QuestionView(view=chosen.asked_view, step_seconds=asked.step(time.period))
    return QuestionView(view="window", step_seconds=time.period)


def _has_parts(question: Question) -> bool:
    return any(statistic.part for statistic in question.collector.statistics)


def _columns(table: pa.Table) -> list[StatisticSeries]:
    for name in ("start", "end"):
        table = table.append_column(name, table[f"window_{name}"].cast(pa.int64()))
    keys = ["cohort", "statistic"]
    lists = [(name, "list") for name in StatisticSeries.model_fields if name not in keys]
    grouped = table.group_by(keys, use_threads=False).aggregate(lists)
    names = [name.removesuffix("_list") for name in grouped.column_names]
    return [StatisticSeries(**row) for row in grouped.rename_columns(names).to_pylist()]
