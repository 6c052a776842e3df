"""Queries on a store or a chain, and the Arrow rows that answer them: all post-processing."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from hushbeat_core.arrays import Floats, Ints
from hushbeat_core.errors import UserError
from hushbeat_privacy.cohorts import FLEET as FLEET
from hushbeat_privacy.question import Question
from hushbeat_privacy.roles import Collector
from hushbeat_privacy.statistics import DECIMALS as DECIMALS
from hushbeat_privacy.statistics import Measure, Statistic, nearest_statistic
from hushbeat_releases.chain import Chain
from hushbeat_releases.chain_reader import ChainReader, Reading
from hushbeat_releases.groups import Groups
from hushbeat_releases.progress import Progress
from hushbeat_releases.store import Store
from hushbeat_releases.views import SMOOTHED, View, views_of
from hushbeat_releases.weights import all_weight_names, chosen_weights, model_reader
from hushbeat_schemas.locks import Lock

if TYPE_CHECKING:
    from hushbeat_releases.smoothing.reader import SmoothingReader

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
    source: Store | Chain, query: Query, collectors: Mapping[int, Collector] | None = None
) -> pa.Table:
    return pa.concat_tables([SCHEMA.empty_table(), *row_chunks(source, query, collectors)])


def row_chunks(
    source: Store | Chain, query: Query, collectors: Mapping[int, Collector] | None = None
) -> Iterator[pa.Table]:
    """The rows in order of time, a bounded number at once. A bad query is refused at once.

    A row belongs to the plan of its last window, which names its cohort and statistic.
    `collectors` reads some of the newest plan's questions, by number, with other collectors than
    the lock's: for statistics that the released sums hold but the plan does not list.
    """
    chain = Chain.of(source)
    views = views_of(chain, "window" if query.view == SMOOTHED else query.view)
    groups = chain_groups(chain, query.cohorts, query.by, query.fleet_name)
    readable = [
        {number: question.collector for number, question in enumerate(lock.questions)}
        for lock in chain.locks
    ]
    readable[-1].update(collectors or {})
    names = [one.name for plan in readable for each in plan.values() for one in each.statistics]
    check_statistics(query.statistics or (), [*names, *all_weight_names(chain.locks)])
    check_weights(chain, query)
    check_span(query.since, query.until)
    progress = chain.progress()
    plans = [(n, view) for n, view in enumerate(views) if view is not None and groups[n]]
    plain = [
        _readers(chain.through(n), progress[: n + 1], query, view, groups[n], readable[n])
        for n, view in plans
    ]
    readers: Sequence[Sequence[ChainReader | SmoothingReader]] = plain
    if query.view == SMOOTHED:
        # Imported here so that other views do not wait for scipy.
        from hushbeat_releases.smoothing.reader import smoothing_readers

        readers = smoothing_readers(plain, query.statistics or ())
    return (
        chunk
        for (n, view), own in zip(plans, readers, strict=True)
        for chunk in _newest_plans_chunks(
            chain.through(n), progress[n], query, view, groups[n], own
        )
    )


def _readers(
    chain: Chain,
    progress: Sequence[Progress],
    query: Query,
    view: View,
    groups: Groups,
    collectors: Mapping[int, Collector],
) -> list[ChainReader]:
    """One for each question of the newest plan that has a wanted statistic."""
    blocks = range(view.origin, 2**32, view.seconds) if view.kind == "every" else None
    readers = []
    for number, collector in collectors.items():
        wanted = [
            one
            for one in collector.statistics
            if query.statistics is None or one.name in query.statistics
        ]
        if wanted:
            readers.append(ChainReader(chain, progress, number, wanted, groups, blocks, collector))
    return readers


def _newest_plans_chunks(
    chain: Chain,
    now: Progress,
    query: Query,
    view: View,
    groups: Groups,
    readers: "Sequence[ChainReader | SmoothingReader]",
) -> Iterator[pa.Table]:
    lock = chain.newest.lock
    if now.since is None:
        return
    since = max(now.since, query.since or 0)
    until = min(max(now.next_span.values()), 2**32 if query.until is None else query.until)
    step = min(ranges_a_chunk(one, groups) for one in chain.locks) * lock.plan.time.window
    for start in range(since, until, step):
        tables = []
        for reader in readers:
            span, period = lock.span_seconds(reader.question), lock.plan.time.period
            ranges = view.ranges(span, period, start, min(start + step, until), query.stride)
            for reading in reader.read(*ranges, query.revision):
                tables += _rows(reading, ranges, span, groups, query.fleet_name)
        tables += _weight_rows(chain.newest, query, groups, start, min(start + step, until))
        if tables:
            rows = pa.concat_tables(tables)
            order = [("window_end", "ascending"), ("order", "ascending")]
            yield rows.sort_by(order).drop_columns("order")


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
            nearest = nearest_statistic(name, known)
            raise UserError(f"The plan has no statistic {name!r}. Did you mean {nearest!r}?")


def check_weights(chain: Chain, query: Query) -> None:
    named = set(query.statistics or ()).intersection(all_weight_names(chain.locks))
    if named and query.view != "window":
        raise UserError(
            "A model's weights belong to one round, and are neither pooled nor smoothed. "
            "Ask for them in the view `window`."
        )


def weights_of(question: Question, query: Query, groups: Groups) -> dict[int, str]:
    """The weights that a query gives: those that it names, or else all beside the fleet's rows."""
    wanted = query.view == "window" and (query.statistics is not None or FLEET in groups.names)
    return chosen_weights(question, query.statistics) if wanted else {}


def check_fleet_name(name: str, cohorts: Sequence[str]) -> None:
    if name in cohorts:
        raise UserError(f"{name!r} is the name of a cohort. Give the fleet another name.")
    if not name.isprintable():
        raise UserError(f"The fleet's name {name!r} cannot be printed. Give it a plain name.")


def groups_of(lock: Lock, query: Query) -> Groups:
    """The query's groups, in the order of its rows. The fleet answers to either name."""
    cohorts = _with_plain_fleet([lock], query.cohorts, query.fleet_name)
    return Groups.chosen(lock.plan.cells, cohorts, query.by)


def chain_groups(
    chain: Chain, cohorts: Sequence[str] | None, by: Sequence[str] = (), fleet_name: str = FLEET
) -> list[Groups]:
    """For each plan, those of the chosen groups that it has."""
    cells = [lock.plan.cells for lock in chain.locks]
    return Groups.chosen_in_each(cells, _with_plain_fleet(chain.locks, cohorts, fleet_name), by)


def _with_plain_fleet(
    locks: Sequence[Lock], cohorts: Sequence[str] | None, fleet_name: str
) -> list[str] | None:
    for lock in locks if fleet_name else ():
        check_fleet_name(fleet_name, (*lock.plan.cohorts, *lock.plan.cells.roll_ups))
    return None if cohorts is None else [FLEET if one == fleet_name else one for one in cohorts]


def _rows(
    reading: Reading, ranges: tuple[Ints, Ints], span: int, groups: Groups, fleet_name: str
) -> list[pa.Table]:
    """One table for each statistic."""
    starts, stops, revisions, final = (
        np.repeat(column, len(reading.columns))
        for column in (*(x[reading.rows] for x in ranges), reading.revisions, reading.final)
    )
    order = np.tile(reading.columns, len(reading.rows))
    names = pa.array([name or fleet_name for name in groups.names]).take(order)
    tables = []
    for statistic, estimate in reading.estimates.items():
        begin, end = starts, stops
        if statistic.part is not None:
            if (end - begin > span).any():
                continue
            begin = begin + statistic.part[0]
            end = begin + statistic.part[1]
        numbers = [_rounded(x, statistic) for x in (estimate.value, estimate.low, estimate.high)]
        name = pa.repeat(statistic.name, len(order))
        table = pa.table([names, begin, end, name, *numbers, revisions, final], schema=SCHEMA)
        tables.append(table.append_column("order", pa.array(order)))
    return tables


def _weight_rows(
    store: Store, query: Query, groups: Groups, since: int, until: int
) -> Iterator[pa.Table]:
    """One table for each model, with its weights just as they are served. They never change."""
    for question in store.lock.questions:
        chosen = weights_of(question, query, groups)
        rounds = model_reader(store, question.name).rounds(since, until) if chosen else ()
        rows = [
            (query.fleet_name, start, end, name, model.weights[place], None, None, 0, True)
            for start, end, model in rounds
            if (end - store.lock.plan.time.origin) % query.stride == 0
            for place, name in chosen.items()
        ]
        if rows:
            table = pa.table([list(column) for column in zip(*rows, strict=True)], schema=SCHEMA)
            yield table.append_column("order", pa.repeat(len(groups), len(rows)))


def _rounded(values: Floats, statistic: Statistic) -> pa.Array:
    return pa.array(values.round(statistic.decimals) + 0.0, mask=~np.isfinite(values))
