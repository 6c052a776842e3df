"""All that the page draws for one selection: as columns for its charts, and as rows for a file."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, Field

from hushbeat_releases.progress import Progress
from hushbeat_releases.rows import FLEET, SCHEMA, Query, read_rows
from hushbeat_releases.status import newest_window_end
from hushbeat_releases.views import View
from hushbeat_services.dashboard.flags import Flags, find_flags
from hushbeat_services.dashboard.limits import ReadTooLargeError, within_limit
from hushbeat_services.dashboard.parameters import MAX_POINTS
from hushbeat_services.dashboard.selection import Selection
from hushbeat_services.dashboard.source import Source, version_of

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


class DashboardData(BaseModel):
    version: str
    cohort: str
    view: str = Field(description="Coarser than the one asked for, if that has too many points.")
    since: int
    until: int
    step_seconds: int
    ends: list[int] = Field(description="Where each point of the span ends, released or missing.")
    series: list[StatisticSeries]
    latest: list[StatisticSeries] = Field(
        description="The span's last release, in the view asked for."
    )
    questions: list[StatisticSeries]
    changes: Flags
    truth: dict[str, list[float | None]] | None = Field(description="In the demo only.")


@dataclass(frozen=True)
class Tables:
    """The rows behind the fields of `DashboardData` that have these names."""

    series: pa.Table
    latest: pa.Table
    questions: pa.Table

    def distinct(self, fleet_name: str) -> pa.Table:
        rows = pa.concat_tables([self.series, self.latest, self.questions])
        rows = rows.group_by(SCHEMA.names, use_threads=False).aggregate([])
        rows = rows.sort_by([(key, "ascending") for key in ("window_end", "cohort", "statistic")])
        names = pc.if_else(pc.equal(rows["cohort"], FLEET), fleet_name, rows["cohort"])
        return rows.set_column(rows.column_names.index("cohort"), "cohort", names)


def read_tables(source: Source, progress: Progress, chosen: Selection) -> Tables:
    lock, plan = source.lock, source.lock.plan
    featured = (
        () if source.featured is None else lock.questions[source.featured].collector.statistics
    )
    own = [statistic.name for statistic in featured]
    # Nothing newer than `progress` is read, so that the parts agree with each other.
    until = min(chosen.until, newest_window_end(progress) or 0)
    step = _step_seconds(View.parse(chosen.asked_view, plan.time), plan.time.window)
    for query in (
        Query(chosen.view, chosen.since, until, statistics=own),
        Query(chosen.asked_view, until - step, until, statistics=own),
    ):
        if not within_limit(source, progress, query):
            raise ReadTooLargeError

    def read(
        view: str, since: int, until: int, cohorts: Sequence[str] | None, names: Sequence[str]
    ) -> pa.Table:
        if since >= until or not names:
            return SCHEMA.empty_table()
        query = Query(view, since, until, cohorts, statistics=names)
        if not within_limit(source, progress, query):
            raise ReadTooLargeError
        table = read_rows(source.store, query)
        wanted = pc.field("cohort") == chosen.cohort
        if source.featured_mean is not None:
            wanted |= pc.field("statistic") == source.featured_mean.name
        return table.filter(wanted)

    drawn = None if len(plan.cohorts) <= MAX_COHORTS_DRAWN else [chosen.cohort, FLEET]
    over_time = [one.name for one in featured if one.measure not in ("bin", "cdf", "quantile")]
    series = read(chosen.view, chosen.since, until, drawn, over_time)
    end = until
    if chosen.view == chosen.asked_view:
        end = pc.max(series["window_end"].cast(pa.int64())).as_py() or 0
    shown = [one.name for one in featured if one.measure != "cdf"]
    latest = read(chosen.asked_view, max(0, end - step), end, None, shown)

    questions = [SCHEMA.empty_table()]
    for number, question in enumerate(lock.questions):
        if number == source.featured:
            continue
        view, since, stop, period = chosen.view, chosen.since, until, plan.time.period
        if question.span == "period":
            view, stop = "window", min(chosen.until, progress.next_span.get((number, 0), 0))
            since = max(min(since, stop - _LEAST_PERIODS * period), stop - MAX_POINTS * period)
        if any(statistic.part for statistic in question.collector.statistics):
            since = stop - period
        questions.append(read(view, since, stop, [chosen.cohort], source.statistic_names[number]))
    return Tables(series, latest, pa.concat_tables(questions))


def read_data(source: Source, progress: Progress, chosen: Selection) -> DashboardData:
    time, rows = source.lock.plan.time, read_tables(source, progress, chosen)
    view = View.parse(chosen.view, time)
    starts, ends = view.ranges(time.window, time.period, chosen.since, chosen.until)
    # What reaches back before the store began is not missing: it was never due.
    due = starts >= (progress.since or chosen.until)
    spans = list(zip(starts[due].tolist(), ends[due].tolist(), strict=True))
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
        step_seconds=_step_seconds(view, time.window),
        ends=[end for _, end in spans],
        series=series,
        latest=_columns(rows.latest),
        questions=_columns(rows.questions),
        changes=find_flags(source, chosen.since, chosen.until),
        truth=truth,
    )


def _step_seconds(view: View, window: int) -> int:
    return view.seconds if view.kind == "every" else window


def _columns(table: pa.Table) -> list[StatisticSeries]:
    for name in ("start", "end"):
        table = table.append_column(name, table[f"window_{name}"].cast(pa.int64()))
    keys = ["cohort", "statistic"]
    lists = [(name, "list") for name in StatisticSeries.model_fields if name not in keys]
    grouped = table.group_by(keys, use_threads=False).aggregate(lists)
    names = [name.removesuffix("_list") for name in grouped.column_names]
    return [StatisticSeries(**row) for row in grouped.rename_columns(names).to_pylist()]
