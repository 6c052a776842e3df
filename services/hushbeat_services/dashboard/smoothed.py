"""The smoothed curves that the page draws over a board's released points."""

from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, Field

from hushbeat_core.errors import UserError
from hushbeat_releases.comparing.selection import comparable_statistics
from hushbeat_releases.progress import Progress
from hushbeat_releases.ratio_noise import means_and_shares
from hushbeat_releases.rows import SCHEMA, Query
from hushbeat_releases.views import SMOOTHED, SMOOTHED_NOTE
from hushbeat_services.dashboard.board_rows import Tables, read_tables
from hushbeat_services.dashboard.data import StatisticSeries, as_columns
from hushbeat_services.dashboard.frames import Frame
from hushbeat_services.dashboard.limits import smoothed_values, within_limit
from hushbeat_services.dashboard.parameters import MAX_POINTS, MAX_SMOOTHED_VALUES
from hushbeat_services.dashboard.selection import Selection
from hushbeat_services.dashboard.source import Source

_MOST_WINDOWS = 4 * MAX_POINTS
_POOLED = "Only single windows are smoothed, and this view pools them."
_TOO_LONG = f"A range of over {_MOST_WINDOWS:,} windows is not smoothed."
_TOO_MUCH = "Some lines are too much work to smooth. Choose a shorter range or a smaller cohort."


class Curves(BaseModel):
    version: str = Field(description="That of the releases which they were fitted to.")
    note: str = SMOOTHED_NOTE
    series: list[StatisticSeries] = Field(description="Single windows. None is ever final.")
    left_out: dict[str, str] = Field(description="By a question's name, why it lacks some or all.")


def check_smoothable(source: Source, names: Iterable[str]) -> None:
    known = {one.name for era in source.eras for one in comparable_statistics(era.lock)}
    if others := set(names) - known:
        raise UserError(f"Only a mean or a share can be smoothed. Leave out {min(others)!r}.")


def read_curves(source: Source, progress: Progress, chosen: Selection) -> Curves:
    """For as long as the limits allow: each question's main chart, and then the smaller ones."""
    tables, budget = read_tables(source, progress, chosen), MAX_SMOOTHED_VALUES
    found, left_out = [SCHEMA.empty_table()], {}
    for _, number, query in sorted(_queries(source, tables, chosen), key=lambda one: one[:2]):
        frame, name = tables.frames[number], source.lock.questions[number].name
        values = smoothed_values(source, progress, query)
        if frame.chosen.asked_view != "window":
            left_out[name] = _POOLED
        elif _windows(frame) > _MOST_WINDOWS:
            left_out[name] = _TOO_LONG
        elif values > budget or not within_limit(source, progress, query):
            left_out[name] = _TOO_MUCH
        else:
            budget -= values
            found += [leg.era.read(query) for leg in frame.legs]
    series = as_columns(pa.concat_tables(found))
    return Curves(version=source.version(progress), series=series, left_out=left_out)


def _queries(source: Source, tables: Tables, chosen: Selection) -> Iterator[tuple[int, int, Query]]:
    """A rank, a question's number, and a query for means and shares that it draws as lines."""
    rows = pa.concat_tables([tables.series, tables.questions])
    drawn = set(pc.unique(rows["statistic"]).to_pylist())
    compared = {chosen.comparison.whole, *chosen.comparison.lines} - {chosen.cohort}
    for number, question in enumerate(source.lock.questions):
        frame, headline = tables.frames[number], tables.headlines[number]
        lines = [one for one in means_and_shares(question) if one.measure not in ("bin", "cdf")]
        names = [one.name for one in lines if one.name in drawn]
        main = [name for name in names if name == headline]
        wanted = [
            ([chosen.cohort], main),
            ([] if question.kind == "category" else sorted(compared), main),
            ([chosen.cohort], [name for name in names if name != headline]),
        ]
        for rank, (cohorts, statistics) in enumerate(wanted):
            if cohorts and statistics:
                span = frame.chosen.since, frame.stop
                yield rank, number, Query(SMOOTHED, *span, cohorts, statistics=statistics)


def _windows(frame: Frame) -> int:
    return sum(max(min(leg.era.until, frame.stop) - leg.since, 0) // leg.span for leg in frame.legs)
