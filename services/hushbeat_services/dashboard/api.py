"""The read-only JSON API."""

import io
import re
from functools import lru_cache
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response

from hushbeat_core.times import format_time
from hushbeat_releases.export import write_csv
from hushbeat_releases.rows import FLEET, check_fleet_name
from hushbeat_releases.rows import Query as RowQuery
from hushbeat_services.dashboard import parameters
from hushbeat_services.dashboard.data import DashboardData, cohorts_on_chart, read_data, read_tables
from hushbeat_services.dashboard.description import (
    Description,
    Status,
    describe_plan,
    describe_status,
)
from hushbeat_services.dashboard.flags import Flags, find_flags
from hushbeat_services.dashboard.paging import Page, parse_cursor, read_page
from hushbeat_services.dashboard.parameters import bad_request, check_names, parse_span, parse_view
from hushbeat_services.dashboard.selection import Selection, select
from hushbeat_services.dashboard.source import Follower, Source, version_of

ViewName = Annotated[str, Query(description="window, to-date, trailing:1h or every:1d.")]
Since = Annotated[str | None, Query(description="ISO 8601: windows that start then or later.")]
Until = Annotated[str | None, Query(description="ISO 8601: windows that start before then.")]
Range = Annotated[
    str | None, Query(alias="range", description="Without `since`: a length such as 7d, or all.")
]
FleetName = Annotated[str, Query(description="The cohort of the fleet's rows; empty by default.")]
Names = Annotated[list[str] | None, Query(description="May be repeated; all by default.")]


def api_router(follower: Follower, from_demo: bool) -> APIRouter:
    router = APIRouter(prefix="/api/v1", responses={400: {"description": "A mistake, explained."}})
    current = Depends(follower.current)
    describe = lru_cache(maxsize=1)(describe_plan)

    def selection(
        source: Annotated[Source, current],
        cohort: Annotated[str, Query(description="Empty for the whole fleet.")] = FLEET,
        view: ViewName = "window",
        length: Range = None,
        since: Since = None,
        until: Until = None,
    ) -> Selection:
        progress = source.progress()
        with bad_request():
            return select(source, progress, cohort, view, length, since, until)

    @router.get("/plan")
    def get_plan(source: Annotated[Source, current]) -> Description:
        """The cohorts, statistics, guarantees and limits. A store never changes them."""
        return describe(source)

    @router.get("/status")
    def get_status(source: Annotated[Source, current]) -> Status:
        """The newest window, what is missing or overdue, and the budget spent. Cheap to poll."""
        return describe_status(source, from_demo)

    @router.get("/series")
    def get_series(
        source: Annotated[Source, current],
        view: ViewName = "window",
        since: Since = None,
        until: Until = None,
        cohort: Names = None,
        statistic: Names = None,
        revision: Annotated[int | None, Query(ge=0, description="Show none newer.")] = None,
        limit: Annotated[
            int, Query(ge=1, le=parameters.MAX_PAGE_ROWS)
        ] = parameters.DEFAULT_PAGE_ROWS,
        cursor: str | None = None,
        fleet_name: FleetName = FLEET,
    ) -> Page:
        """The rows of `hushbeat export`, a page at a time."""
        plan = source.lock.plan
        with bad_request():
            parse_view(view, plan.time)
            check_fleet_name(fleet_name, plan.cohorts)
            check_names("cohort", cohort or (), [*plan.cohorts, FLEET, fleet_name])
            check_names(
                "statistic", statistic or (), (n for own in source.statistic_names for n in own)
            )
            query = RowQuery(
                view, *parse_span(since, until), cohort, revision, statistic, fleet_name
            )
            place = parse_cursor(cursor)
        return read_page(source, query, limit, place)

    @router.get("/flags")
    def get_flags(
        source: Annotated[Source, current],
        length: Range = None,
        since: Since = None,
        until: Until = None,
    ) -> Flags:
        """Changes in any cohort's mean that exceed the noise and overlap the span, each whole."""
        chosen = selection(source, length=length, since=since, until=until)
        return find_flags(source, chosen.since, chosen.until)

    @router.get("/board", response_model=DashboardData)
    def get_board(
        source: Annotated[Source, current], chosen: Annotated[Selection, Depends(selection)]
    ) -> Response:
        """All that the page draws. A long span is thinned, or comes in blocks."""
        progress = source.progress()
        text = source.once(
            (version_of(progress), chosen),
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
            check_fleet_name(fleet_name, plan.cohorts)
        file = io.BytesIO()
        cohorts = cohorts_on_chart(plan.cohorts, chosen.cohort)
        rows = read_tables(source, source.progress(), chosen).distinct(cohorts, fleet_name)
        guarantee = describe(source).guarantee
        words = guarantee["words"] | _column_notes(fleet_name)
        write_csv([rows], file, guarantee | {"words": words})
        name = f"hushbeat {plan.name} {chosen.view} {format_time(chosen.until)}"
        attachment = f'attachment; filename="{re.sub("[^A-Za-z0-9]+", "-", name)}.csv"'
        return Response(file.getvalue(), 200, {"content-disposition": attachment}, "text/csv")

    return router


def _column_notes(fleet_name: str) -> dict[str, str]:
    fleet = f"The cohort {fleet_name}" if fleet_name else "An empty cohort"
    return {
        "cohort": f"{fleet} is the whole fleet. Times are in UTC.",
        "value": "low and high are the ends of the value's 95% interval. An empty value is "
        "suppressed: the noise would drown it. Noise can take a small count below zero.",
        "final": "Until final is true a later revision may add late reports.",
    }
