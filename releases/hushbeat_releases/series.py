"""Released series: statistics with intervals, as Arrow rows. All of it is post-processing."""

import difflib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from hushbeat_privacy.arrays import Floats, Ints
from hushbeat_privacy.errors import UserError
from hushbeat_privacy.estimates import Totals, exported_name
from hushbeat_privacy.questions.base import Question
from hushbeat_releases.progress import Progress
from hushbeat_releases.store import Store
from hushbeat_releases.sums import StreamReader
from hushbeat_releases.views import View

FLEET = ""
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
    cohorts: Sequence[str] | None = None  # FLEET among them for the whole fleet; None for all
    revision: int | None = None  # show nothing newer than this
    statistics: Sequence[str] | None = None  # None for all


def read_series(store: Store, query: Query) -> pa.Table:
    return pa.concat_tables([SCHEMA.empty_table(), *series_chunks(store, query)])


def series_chunks(store: Store, query: Query) -> Iterator[pa.Table]:
    """The rows in order of time, a bounded number at once. A bad query is refused at once."""
    lock, progress = store.lock, store.progress()
    view = View.parse(query.view, lock.plan.time)
    cohorts = _cohort_indexes((*lock.plan.cohorts, FLEET), query.cohorts)
    if query.since is not None and query.until is not None and query.since >= query.until:
        raise UserError("The span is empty. Make `--until` later than `--since`.")
    if progress.since is None:
        return iter(())
    since = max(progress.since, query.since or 0)
    until = min(max(progress.next_span.values()), 2**32 if query.until is None else query.until)
    cells = (len(lock.plan.cohorts) + 1) * max(64, *(q.width for q in lock.questions))
    step = max(1, _CELLS_A_CHUNK // cells) * lock.plan.time.window
    tiers = len(lock.plan.time.delays[: None if query.revision is None else query.revision + 1])
    wanted = None if query.statistics is None else set(query.statistics)
    numbers = [
        number
        for number, question in enumerate(lock.questions)
        if wanted is None or wanted.intersection(statistic_names(question))
    ]

    def chunks() -> Iterator[pa.Table]:
        for start in range(since, until, step):
            tables = []
            for number in numbers:
                span, period = lock.span_seconds(number), lock.plan.time.period
                ranges = view.ranges(span, period, start, min(start + step, until))
                grain = view.seconds if view.kind == "every" else span
                tables += _rows(store, progress, number, *ranges, grain, tiers, cohorts, wanted)
            if tables:
                rows = pa.concat_tables(tables)
                order = [("window_end", "ascending"), ("order", "ascending")]
                yield rows.sort_by(order).drop_columns("order")

    return chunks()


def statistic_names(question: Question) -> list[str]:
    """The exported name of each row that one cohort has for one span. Parts repeat theirs."""
    estimates = question.read(Totals(question.typical_features()[None], np.ones(1), 1.0))
    return [exported_name(key) for key in estimates]


def _cohort_indexes(names: tuple[str, ...], wanted: Sequence[str] | None) -> Ints:
    for name in wanted or ():
        if name not in names:
            nearest = difflib.get_close_matches(name, names[:-1], n=1, cutoff=0)[0]
            raise UserError(f"The plan has no cohort {name!r}. Did you mean {nearest!r}?")
    return np.flatnonzero([wanted is None or name in wanted for name in names])


def _rows(
    store: Store,
    progress: Progress,
    number: int,
    starts: Ints,
    stops: Ints,
    grain_seconds: int,
    tiers: int,
    cohorts: Ints,
    wanted: set[str] | None,
) -> list[pa.Table]:
    """One table for each statistic of one question."""
    lock, question = store.lock, store.lock.questions[number]
    count = len(lock.plan.cohorts)
    sums, variances = np.zeros((len(starts), count * question.width)), np.zeros(len(starts))
    revisions = np.full(len(starts), -1, np.int32)
    rows = np.arange(len(starts))
    for tier in range(tiers if len(rows) else 0):
        reader = StreamReader(store, progress, (number, tier), grain_seconds)
        rows = rows[reader.released(starts[rows], stops[rows])]
        if not len(rows):
            break
        tier_sums, tier_variances = reader.read(starts[rows], stops[rows])
        sums[rows] += tier_sums
        variances[rows] += tier_variances
        revisions[rows] = tier
    shown = np.flatnonzero(revisions >= 0)
    if not len(shown) or not len(cohorts):
        return []

    by_cohort = sums[shown].reshape(len(shown), count, question.width)
    with_fleet = np.concatenate([by_cohort, by_cohort.sum(axis=1, keepdims=True)], axis=1)
    noise = np.outer(variances[shown], np.where(cohorts == count, count, 1)).ravel()
    totals = Totals(
        with_fleet[:, cohorts].reshape(-1, question.width), noise, lock.plan.sampling_rate(number)
    )
    each = np.repeat(shown, len(cohorts))
    starts, stops, revisions = starts[each], stops[each], revisions[each]
    order = np.tile(cohorts, len(shown))
    names = pa.array([*lock.plan.cohorts, FLEET]).take(order)
    final = revisions == len(lock.plan.time.revisions)
    tables = []
    for key, estimate in question.read(totals).items():
        # Parts of a span share a name, and are told apart by what follows an @.
        name, begin, end = exported_name(key), starts, stops
        if wanted is not None and name not in wanted:
            continue
        if estimate.part is not None:
            if (stops - starts > lock.span_seconds(number)).any():
                continue
            begin = starts + estimate.part[0]
            end = begin + estimate.part[1]
        statistic = pa.repeat(name, len(order))
        numbers = [_rounded(x) for x in (estimate.value, estimate.low, estimate.high)]
        columns = [names, begin, end, statistic, *numbers, revisions, final]
        tables.append(pa.table(columns, schema=SCHEMA).append_column("order", pa.array(order)))
    return tables


def _rounded(values: Floats) -> pa.Array:
    return pa.array(values.round(DECIMALS) + 0.0, mask=~np.isfinite(values))
