"""The released rows that the page draws for one selection, and that its download holds."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from hushbeat_privacy.question import Question
from hushbeat_privacy.statistics import Statistic
from hushbeat_releases.progress import Progress
from hushbeat_releases.rows import FLEET, SCHEMA, Query
from hushbeat_releases.views import View
from hushbeat_services.dashboard.comparison import (
    MAX_COHORTS_COLOURED,
    MAX_COHORTS_DRAWN,
)
from hushbeat_services.dashboard.eras import Era
from hushbeat_services.dashboard.frames import Frame, fitted_view, frame_of, has_parts
from hushbeat_services.dashboard.limits import ReadTooLargeError, within_limit
from hushbeat_services.dashboard.selection import Selection
from hushbeat_services.dashboard.source import Source

# A question is stood for by its statistic of the first of these measures that it has.
_HEADLINE_MEASURES = ("mean", "share", "slope", "loss", "quantile", "coverage", "reports")


@dataclass(frozen=True)
class Tables:
    """The rows behind the fields of `DashboardData` that have these names."""

    series: pa.Table
    latest: pa.Table
    questions: pa.Table
    frames: list[Frame]
    headlines: list[str]

    def distinct(self, cohorts: Sequence[str], fleet_name: str) -> pa.Table:
        rows = pa.concat_tables([self.series, self.latest, self.questions])
        rows = rows.filter(pc.field("cohort").isin(cohorts))
        rows = rows.group_by(SCHEMA.names, use_threads=False).aggregate([])
        rows = rows.sort_by([(key, "ascending") for key in ("window_end", "cohort", "statistic")])
        names = pc.if_else(pc.equal(rows["cohort"], FLEET), fleet_name, rows["cohort"])
        return rows.set_column(rows.column_names.index("cohort"), "cohort", names)


def cohorts_on_chart(chosen: Selection) -> list[str]:
    comparison = chosen.comparison
    return [*{chosen.cohort, comparison.whole, *comparison.lines, *comparison.backdrop}]


def read_tables(source: Source, progress: Progress, chosen: Selection) -> Tables:
    """Every statistic of the chosen cohort, and each question's headline for those compared."""
    questions, comparison = source.lock.questions, chosen.comparison
    frames = [frame_of(source, progress, number, chosen) for number in range(len(questions))]
    lines = {chosen.cohort, comparison.whole, *comparison.lines}
    listed = lines.union(comparison.listed)
    # The first question has a backdrop, and a list of latest values beside it.
    first = listed if len(comparison.listed) <= MAX_COHORTS_DRAWN else lines
    readings = []
    for number, (question, frame) in enumerate(zip(questions, frames, strict=True)):
        # The lines of these are their own answers, not cohorts.
        alone = question.kind == "category" or has_parts(question)
        drawn = {chosen.cohort} if alone else lines if number else first
        last = drawn if number else listed
        readings.append(_Reading(source, progress, question, frame, drawn, last))
    for reading in readings:
        reading.check()
    over_time, latest, headlines = zip(*(reading.rows() for reading in readings), strict=True)
    others = pa.concat_tables([SCHEMA.empty_table(), *over_time[1:]])
    return Tables(over_time[0], pa.concat_tables(latest), others, frames, list(headlines))


@dataclass(frozen=True)
class _Reading:
    """One question's part of a board."""

    source: Source
    progress: Progress
    question: Question
    frame: Frame
    drawn: set[str]  # cohorts whose headline is read over time
    listed: set[str]  # and for the last release

    def check(self) -> None:
        chosen, names = self.frame.chosen, self._names
        for query in (
            Query(chosen.view, chosen.since, self.frame.stop, [*self.drawn], statistics=names),
            self._last(self.frame.stop)[1],
        ):
            if not within_limit(self.source, self.progress, query):
                raise ReadTooLargeError

    def rows(self) -> tuple[pa.Table, pa.Table, str]:
        """Those over time, those of the last release, and the headline statistic's name."""
        chosen, stop, names = self.frame.chosen, self.frame.stop, self._names
        series = pa.concat_tables(
            leg.era.read(
                Query(leg.view, leg.since, stop, [*self.drawn], None, names, stride=chosen.stride)
            )
            for leg in self.frame.legs
        )
        if chosen.view == chosen.asked_view and chosen.stride == 1:
            stop = pc.max(series["window_end"].cast(pa.int64())).as_py() or 0
        era, query = self._last(stop)
        last = era.read(query)
        own, statistics = pc.field("cohort") == chosen.cohort, self._statistics
        shares = [one.name for one in statistics if one.measure == "share"]
        headline = _headline(statistics)
        if self.question.kind == "category":
            shares = _largest_first(last.filter(own), shares)
            headline = shares[0]
            if len(shares) > MAX_COHORTS_DRAWN:
                series = series.filter(~pc.field("statistic").isin(shares[MAX_COHORTS_COLOURED:]))
        kept = own | (pc.field("statistic") == headline)
        return series.filter(kept), last.filter(kept), headline

    @property
    def _statistics(self) -> list[Statistic]:
        return [one for one in self.question.collector.statistics if one.measure != "cdf"]

    @property
    def _names(self) -> list[str]:
        return [one.name for one in self._statistics]

    def _last(self, stop: int) -> tuple[Era, Query]:
        legs = self.frame.legs
        leg = next((one for one in reversed(legs) if one.era.since < stop), legs[0])
        view = fitted_view(leg.era, leg.span, self.frame.chosen.asked_view)
        since = max(0, stop - View.parse(view, leg.era.time).step(leg.span))
        return leg.era, Query(view, since, stop, [*self.listed], statistics=self._names)


def _headline(statistics: Sequence[Statistic]) -> str:
    """Of several quantiles, it is the one nearest the median."""
    whole = [one for one in statistics if one.measure in _HEADLINE_MEASURES and one.part is None]
    return min(
        whole, key=lambda one: (_HEADLINE_MEASURES.index(one.measure), abs((one.level or 0) - 0.5))
    ).name


def _largest_first(rows: pa.Table, names: list[str]) -> list[str]:
    values = dict(zip(rows["statistic"].to_pylist(), rows["value"].to_pylist(), strict=True))
    return sorted(names, key=lambda name: 1 if values.get(name) is None else -values[name])
