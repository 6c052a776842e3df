"""Queries on a store, and the Arrow rows that answer them. All of it is post-processing."""

import difflib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from hushbeat_core.arrays import Bools, Floats
from hushbeat_core.errors import UserError
from hushbeat_privacy.cohorts import FLEET as FLEET
from hushbeat_privacy.question import Question
from hushbeat_privacy.roles import Collector
from hushbeat_privacy.statistics import Measure, Statistic
from hushbeat_releases.estimation import QuestionReader
from hushbeat_releases.groups import Groups
from hushbeat_releases.progress import Progress
from hushbeat_releases.ranges import Ranges
from hushbeat_releases.store import Store
from hushbeat_releases.sums import given_up
from hushbeat_releases.views import View
from hushbeat_schemas.locks import Lock

DECIMALS = 4
_TIME = pa.timestamp("s", tz="UTC")
SCHEMA = pa.schema(
    [
        ("cohort", pa.string()),
        ("window_start", _TIME),
        ("window_end", _TIME),
        ("statistic", pa.string()),
        ("value", pa.float64()),
        ("low", pa.float64()),
        ("high", pa.float64()),
        ("revision", pa.int32()),
        ("final", pa.bool_()),
    ]
)
_CELLS_A_CHUNK = 2_000_000


@dataclass(frozen=True)
class Query:
    """`since` and `until` select rows by the start of the last window that they cover."""

    view: str = "window"
    since: int | None = None
    until: int | None = None
    cohorts: Sequence[str] | None = None  # cells, roll-ups, FLEET; None for cells and the fleet
    revision: int | None = None  # show nothing newer than this
    statistics: Sequence[str] | None = None  # None for all
    fleet_name: str = FLEET  # what the fleet's rows hold as their cohort
    stride: int = 1  # thins the view to the rows that end at a multiple of this many seconds
    by: Sequence[str] = ()  # dimensions: adds the parts of `cohorts`, by default of the fleet


def read_rows(
    store: Store, query: Query, collectors: Mapping[int, Collector] | None = None
) -> pa.Table:
    return pa.concat_tables([SCHEMA.empty_table(), *row_chunks(store, query, collectors)])


def row_chunks(
    store: Store, query: Query, collectors: Mapping[int, Collector] | None = None
) -> Iterator[pa.Table]:
    """The rows in order of time, a bounded number at once. A bad query is refused at once.

    `collectors` reads some questions, by number, with other collectors than the lock's: for
    statistics that the released sums hold but the plan does not list.
    """
    lock, progress = store.lock, store.progress()
    view = View.parse(query.view, lock.plan.time)
    groups = groups_of(lock, query)
    own = {number: question.collector for number, question in enumerate(lock.questions)}
    readable = {**own, **(collectors or {})}
    names = [statistic.name for one in readable.values() for statistic in one.statistics]
    check_statistics(query.statistics or (), names)
    check_span(query.since, query.until)
    if progress.since is None or not groups:
        return iter(())
    since = max(progress.since, query.since or 0)
    until = min(max(progress.next_span.values()), 2**32 if query.until is None else query.until)
    step = ranges_a_chunk(lock, groups) * lock.plan.time.window
    revisions = len(lock.plan.time.delays[: None if query.revision is None else query.revision + 1])
    wanted = None if query.statistics is None else set(query.statistics)
    asked = {
        number: collector
        for number, collector in readable.items()
        if wanted is None or any(statistic.name in wanted for statistic in collector.statistics)
    }

    def chunks() -> Iterator[pa.Table]:
        for start in range(since, until, step):
            tables = []
            for number, collector in asked.items():
                span, period = lock.span_seconds(number), lock.plan.time.period
                ranges = view.ranges(span, period, start, min(start + step, until), query.stride)
                grain = view.seconds if view.kind == "every" else span
                reader = QuestionReader(store, progress, number, groups, grain)
                released = reader.released(*ranges, revisions)
                tables += _rows(reader, collector, released, wanted, query.fleet_name)
            if tables:
                rows = pa.concat_tables(tables)
                order = [("window_end", "ascending"), ("order", "ascending")]
                yield rows.sort_by(order).drop_columns("order")

    return chunks()


def ranges_a_chunk(lock: Lock, groups: Groups) -> int:
    """How many ranges of these groups are estimated at once."""
    widest = max(64, *(question.aggregator.width for question in lock.questions))
    return max(1, _CELLS_A_CHUNK // (len(groups) * widest))


def statistic_names(question: Question) -> list[str]:
    """The exported name of each row that one cohort has for one span. Parts repeat theirs."""
    return [statistic.name for statistic in question.collector.statistics]


def statistics_of(question: Question, measure: Measure) -> list[Statistic]:
    """Those of a question's statistics that have this measure, in order."""
    return [one for one in question.collector.statistics if one.measure == measure]


def listed(names: str | Iterable[str] | None) -> list[str] | None:
    """An argument that takes one name or several, as a list."""
    return None if names is None else [names] if isinstance(names, str) else list(names)


def check_span(since: int | None, until: int | None) -> None:
    if since is not None and until is not None and since >= until:
        raise UserError("The span is empty. Make `--until` later than `--since`.")


def check_statistics(names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            nearest = difflib.get_close_matches(str(name)[:200], known, n=1, cutoff=0)[0]
            raise UserError(f"The plan has no statistic {name!r}. Did you mean {nearest!r}?")


def check_fleet_name(name: str, cohorts: Sequence[str]) -> None:
    if name in cohorts:
        raise UserError(f"{name!r} is the name of a cohort. Give the fleet another name.")
    if not name.isprintable():
        raise UserError(f"The fleet's name {name!r} cannot be printed. Give it a plain name.")


def groups_of(lock: Lock, query: Query) -> Groups:
    """The query's groups, in the order of its rows. The fleet answers to either name."""
    cells, cohorts = lock.plan.cells, query.cohorts
    if query.fleet_name:
        check_fleet_name(query.fleet_name, (*cells.names, *cells.roll_ups))
    if cohorts is not None:
        cohorts = [FLEET if name == query.fleet_name else name for name in cohorts]
    return Groups.chosen(cells, cohorts, query.by)


def _final(progress: Progress, number: int, ranges: Ranges) -> Bools:
    """Which ranges can get no further revision: they have the last, or the next was given up."""
    last = len(progress.lock.plan.time.revisions)
    final: Bools = ranges.revisions == last
    for revision in range(last):
        next_lost = given_up(progress, (number, revision + 1), ranges.starts, ranges.stops)
        final |= (ranges.revisions == revision) & next_lost
    return final


def _rows(
    reader: QuestionReader,
    collector: Collector,
    ranges: Ranges,
    wanted: set[str] | None,
    fleet_name: str,
) -> list[pa.Table]:
    """One table for each statistic of one question."""
    if not len(ranges.starts):
        return []
    lock = reader.store.lock
    each = ranges[np.repeat(np.arange(len(ranges.starts)), len(reader.groups))]
    final = _final(reader.progress, reader.question, each)
    order = np.tile(np.arange(len(reader.groups)), len(ranges.starts))
    names = pa.array([name or fleet_name for name in reader.groups.names]).take(order)
    tables = []
    for statistic, estimate in reader.estimates(ranges, collector).items():
        name, begin, end = statistic.name, each.starts, each.stops
        if wanted is not None and name not in wanted:
            continue
        if statistic.part is not None:
            if (end - begin > lock.span_seconds(reader.question)).any():
                continue
            begin = begin + statistic.part[0]
            end = begin + statistic.part[1]
        numbers = [_rounded(x) for x in (estimate.value, estimate.low, estimate.high)]
        columns = [names, begin, end, pa.repeat(name, len(order)), *numbers, each.revisions, final]
        tables.append(pa.table(columns, schema=SCHEMA).append_column("order", pa.array(order)))
    return tables


def _rounded(values: Floats) -> pa.Array:
    return pa.array(values.round(DECIMALS) + 0.0, mask=~np.isfinite(values))
