"""The read-only JSON API."""

import io
import re
from functools import lru_cache
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response

from hushbeat_core.times import format_time, parse_optional_time
from hushbeat_privacy.plan import Plan
from hushbeat_releases.chain_notes import chain_guarantee
from hushbeat_releases.comparing.request import Comparison
from hushbeat_releases.export import write_csv
from hushbeat_releases.rows import FLEET, chain_groups, check_statistics, check_weights, groups_of
from hushbeat_releases.rows import Query as RowQuery
from hushbeat_releases.views import SMOOTHED, views_of
from hushbeat_releases.weights import all_weight_names
from hushbeat_services.dashboard import parameters
from hushbeat_services.dashboard.board_rows import cohorts_on_chart, read_tables
from hushbeat_services.dashboard.data import DashboardData, read_data
from hushbeat_services.dashboard.description import (
    Description,
    Status,
    describe_plan,
    describe_status,
)
from hushbeat_services.dashboard.differences import Difference, bad_comparison, read_difference
from hushbeat_services.dashboard.flags import Flags, chosen_statistics, find_board_flags, find_flags
from hushbeat_services.dashboard.paging import Page, parse_cursor, read_page
from hushbeat_services.dashboard.parameters import bad_request, check_length, parse_span, windows_of
from hushbeat_services.dashboard.selection import Selection, select
from hushbeat_services.dashboard.smoothed import Curves, check_smoothable, read_curves
from hushbeat_services.dashboard.source import Follower, Source

ViewName = Annotated[str, Query(description="window, to-date, trailing:1h or every:1d.")]
Since = Annotated[str | None, Query(description="ISO 8601: windows that start then or later.")]
Until = Annotated[str | None, Query(description="ISO 8601: windows that start before then.")]
Range = Annotated[
    str | None, Query(alias="range", description="Without `since`: a length such as 7d, or all.")
]
FleetName = Annotated[str, Query(description="The cohort of the fleet's rows; empty by default.")]
Names = Annotated[list[str] | None, Query(description="May be repeated; all by default.")]
Cohort = Annotated[str, Query(description="A cell, a roll-up, or empty for all.")]
Cohorts = Annotated[
    list[str] | None,
    Query(description="Cells or roll-ups such as north/*. By default all cells and the fleet."),
]
By = Annotated[
    list[str] | None, Query(description="Dimensions: adds the parts of `cohort`, or of the fleet.")
]


def api_router(follower: Follower, from_demo: bool) -> APIRouter:
    router = APIRouter(prefix="/api/v1", responses={400: {"description": "A mistake, explained."}})
    current = Depends(follower.current)
    describe = lru_cache(maxsize=1)(describe_plan)

    def selection(
        source: Annotated[Source, current],
        cohort: Cohort = FLEET,
        by: Annotated[str, Query(description="The dimension to compare, or * for none.")] = "",
        view: ViewName = "window",
        length: Range = None,
        since: Since = None,
        until: Until = None,
    ) -> Selection:
        progress = source.progress()
        with bad_request():
            return select(source, progress, cohort, view, length, since, until, by)

    @router.get("/plan")
    def get_plan(
        source: Annotated[Source, current],
        cells: Annotated[bool, Query(description="False leaves out cells of dimensions.")] = True,
    ) -> Description:
        """The cohorts, statistics, guarantees and limits of the plan in force."""
        plan = describe(source)
        return plan.model_copy(update={"cohorts": []}) if plan.dimensions and not cells else plan

    @router.get("/status")
    def get_status(source: Annotated[Source, current]) -> Status:
        """The newest window, what is missing or overdue, and the budget spent. Cheap to poll."""
        return describe_status(source, from_demo)

    @router.get("/series")
    def get_series(
        source: Annotated[Source, current],
        view: Annotated[
            str, Query(description="window, to-date, trailing:1h, every:1d or smoothed.")
        ] = "window",
        since: Since = None,
        until: Until = None,
        cohort: Cohorts = None,
        by: By = None,
        statistic: Names = None,
        revision: Annotated[int | None, Query(ge=0, description="Show none newer.")] = None,
        limit: Annotated[
            int, Query(ge=1, le=parameters.MAX_PAGE_ROWS)
        ] = parameters.DEFAULT_PAGE_ROWS,
        cursor: str | None = None,
        fleet_name: FleetName = FLEET,
    ) -> Page:
        """The rows of `hushbeat export`, a page at a time."""
        with bad_request():
            views = views_of(source.chain, windows_of(view))
            for era, fitted in zip(source.eras, views, strict=True):
                check_length(fitted.seconds if fitted else 0, era.time)
            known = [name for era in source.eras for name in era.question_of]
            check_statistics(statistic or (), [*known, *all_weight_names(source.chain.locks)])
            if view == SMOOTHED:
                check_smoothable(source, statistic or ())
            span = parse_span(since, until)
            query = RowQuery(view, *span, cohort, revision, statistic, fleet_name, by=by or ())
            chain_groups(source.chain, cohort, by or (), fleet_name)
            check_weights(source.chain, query)
            place = parse_cursor(cursor)
        return read_page(source, query, limit, place)

    @router.get("/flags")
    def get_flags(
        source: Annotated[Source, current],
        length: Range = None,
        since: Since = None,
        until: Until = None,
        statistic: Annotated[
            list[str] | None,
            Query(description="May be repeated. By default all; in version 1, the mean_bpm."),
        ] = None,
        cohort: Cohorts = None,
        by: By = None,
    ) -> Flags:
        """Changes that exceed the noise and overlap the span, each whole."""
        chosen = selection(source, length=length, since=since, until=until)
        with bad_request():
            statistics = chosen_statistics(source, statistic)
            groups = groups_of(source.lock, RowQuery(cohorts=cohort, by=by or ()))
        return find_flags(source, statistics, groups, chosen.since, chosen.until)

    @router.get("/compare")
    def get_compare(
        source: Annotated[Source, current],
        cohort: Cohort = FLEET,
        against: Annotated[
            str | None, Query(description="The group to take away. Empty is the fleet.")
        ] = None,
        statistic: Annotated[str | None, Query(description="One mean or share.")] = None,
        since: Since = None,
        until: Until = None,
        baseline_since: Annotated[str | None, Query(description="Of a span to take away.")] = None,
        baseline_until: Annotated[str | None, Query(description="Of a span to take away.")] = None,
        revision: Annotated[int | None, Query(ge=0, description="Use none newer.")] = None,
    ) -> Difference:
        """What `hushbeat compare --json` prints: of two groups, two spans, or both."""
        with bad_comparison():
            span = parse_span(since, until)
            baseline = parse_optional_time(baseline_since), parse_optional_time(baseline_until)
            asked = Comparison(cohort, against, statistic, *span, *baseline, revision)
        return read_difference(source, asked)

    @router.get("/board/smoothed", response_model=Curves)
    def get_board_smoothed(
        source: Annotated[Source, current], chosen: Annotated[Selection, Depends(selection)]
    ) -> Response:
        """Estimates of a board's means and shares, fitted anew after every release."""
        progress = source.progress()
        text = source.once(
            (SMOOTHED, source.version(progress), chosen),
            lambda: read_curves(source, progress, chosen).model_dump_json(),
        )
        return Response(text, media_type="application/json")

    @router.get("/board/flags")
    def get_board_flags(
        source: Annotated[Source, current], chosen: Annotated[Selection, Depends(selection)]
    ) -> Flags:
        """A board's `all_changes`, over the whole of its span."""
        return find_board_flags(source, chosen, recent=False)[1]

    @router.get("/board", response_model=DashboardData)
    def get_board(
        source: Annotated[Source, current], chosen: Annotated[Selection, Depends(selection)]
    ) -> Response:
        """All that the page draws. A long span is thinned, or comes in blocks."""
        progress = source.progress()
        text = source.once(
            (source.version(progress), chosen),
            lambda: read_data(source, progress, chosen).model_dump_json(),
        )
        return Response(text, media_type="application/json")

    @router.get(
        "/board.csv", response_class=Response, responses={200: {"content": {"text/csv": {}}}}
    )
    def get_board_csv(
        source: Annotated[Source, current],
        chosen: Annotated[Selection, Depends(selection)],
        fleet_name: FleetName = FLEET,
    ) -> Response:
        """The charted cohorts' rows as CSV, below comment lines that explain them."""
        plan = source.lock.plan
        with bad_request():
            groups_of(source.lock, RowQuery(cohorts=[], fleet_name=fleet_name))
        file = io.BytesIO()
        cohorts = cohorts_on_chart(chosen)
        rows = read_tables(source, source.progress(), chosen).distinct(cohorts, fleet_name)
        guarantee = source.once("guarantee", lambda: chain_guarantee(source.chain))
        notes = [*guarantee.get("notes", ()), *_column_notes(plan, fleet_name)]
        write_csv([rows], file, guarantee | {"notes": notes})
        name = f"hushbeat {plan.name} {chosen.view} {format_time(chosen.until)}"
        attachment = f'attachment; filename="{re.sub("[^A-Za-z0-9]+", "-", name)}.csv"'
        return Response(file.getvalue(), 200, {"content-disposition": attachment}, "text/csv")

    return router


def _column_notes(plan: Plan, fleet_name: str) -> list[str]:
    fleet = f"The cohort {fleet_name}" if fleet_name else "An empty cohort"
    roll_ups = " A * stands for all values of its dimension." * bool(plan.cells.groupings)
    local = "each wearer's own wall clock, although they end in Z"
    times = local if plan.time.clock == "local" else "in UTC"
    return [
        f"{fleet} is the whole fleet.{roll_ups} Times are {times}.",
        "low and high are the ends of the value's 95% interval. An empty value is "
        "suppressed: the noise would drown it. Noise can take a small count below zero.",
        "Until final is true a later revision may add late reports.",
    ]
