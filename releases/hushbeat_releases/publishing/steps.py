"""The next steps from a target's place, with their rows, read many at a time."""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice, repeat

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hushbeat_privacy.deadlines import SeriesKey
from hushbeat_releases.chain import Chain
from hushbeat_releases.chain_notes import changes_between
from hushbeat_releases.progress import Progress
from hushbeat_releases.publishing.order import Move, moves_due
from hushbeat_releases.publishing.place import Place, SeriesPlace, StorePlace, digests
from hushbeat_releases.publishing.target import Description, Step, cohorts_of
from hushbeat_releases.rows import SCHEMA, Query, read_rows, statistic_names

_ROWS_A_ROUND = 200_000
_STEPS_A_ROUND = 1_000


def describing_steps(chain: Chain, progress: Sequence[Progress], place: Place) -> list[Step]:
    """One for each store that is new to the target, has begun, or has named its successor."""
    steps = []
    for index, (store, now) in enumerate(zip(chain.stores, progress, strict=True)):
        seen = place.stores.get(store.store_id)
        if seen and (seen.since, seen.successor_id) == (now.since, now.successor_id):
            continue
        at_start = tuple(
            SeriesPlace(question=question, revision=revision, next_span=now.since or 0)
            for question, revision in sorted(now.next_span)
        )
        own = StorePlace(
            plan=store.lock.plan.name,
            since=now.since,
            until=None if now.retired_at is None else now.stop,
            successor_id=now.successor_id,
            clock=(seen and seen.clock) or now.since or 0,
            series=seen.series if seen and seen.series else at_start,
        )
        place = place.with_store(store.store_id, own)
        notes = list(changes_between(chain.locks[index - 1], store.lock)) if index else None
        description = Description(own.since, own.until, notes)
        steps.append(Step(store.lock, own.clock, place, description=description))
    return steps


def releasing_steps(chain: Chain, progress: Sequence[Progress], place: Place) -> list[Step]:
    """As many of the steps that are due as a round holds, and at least one if any is."""
    due = list(islice(_due(chain, progress, place), _STEPS_A_ROUND))
    rows: dict[tuple[int, Move], pa.Table] = {}
    marks: dict[tuple[int, SeriesKey, int], str] = {}
    runs: dict[tuple[int, SeriesKey, int], list[Move]] = defaultdict(list)
    for (_, moves), index in due:
        for move in moves:
            if move.shows is not None:
                runs[index, move.series, move.shows].append(move)
    for (index, series, revision), run in runs.items():
        store = chain.stores[index]
        fixed = Chain.of(store).as_of([progress[index]])
        tables = _rows_of_each(fixed, run, revision, roll_ups=place.roll_ups)
        rows.update(((index, move), table) for move, table in zip(run, tables, strict=True))
        if revision == series[1]:
            found = digests(store, series, run[0].start, run[-1].stop)
            marks.update(((index, series, span), digest) for span, digest in found.items())

    steps = []
    for (clock, moves), index in due:
        store = chain.stores[index]
        seen = place.stores[store.store_id]
        moved = {
            move.series: {
                "next_span": move.stop,
                "digest": marks.get((index, move.series, move.start), ""),
            }
            for move in moves
        }
        each = tuple(one.model_copy(update=moved.get(one.key)) for one in seen.series)
        seen = seen.model_copy(update={"clock": clock, "series": each})
        place = place.with_store(store.store_id, seen)
        own = [rows[index, move] for move in moves if move.shows is not None]
        gaps = [move.gap for move in moves if move.gap and move.stop == move.gap.stop]
        table = pa.concat_tables(own) if own else SCHEMA.empty_table()
        steps.append(Step(store.lock, clock, place, table, gaps))
    return steps


def _due(
    chain: Chain, progress: Sequence[Progress], place: Place
) -> Iterator[tuple[tuple[int, list[Move]], int]]:
    """Steps with the index of their store. No plan waits for another, whose job may have ended."""
    by_store = (
        zip(moves_due(now, place.stores[store.store_id]), repeat(index))
        for index, (store, now) in enumerate(zip(chain.stores, progress, strict=True))
    )
    groups = [len(cohorts_of(lock, roll_ups=place.roll_ups)) for lock in chain.locks]
    count = 0
    for step, index in heapq.merge(*by_store, key=lambda due: due[0][0]):
        yield step, index
        questions = (chain.locks[index].questions[move.series[0]] for move in step[1])
        count += groups[index] * sum(len(one.collector.statistics) for one in questions)
        if count >= _ROWS_A_ROUND:
            return


def _rows_of_each(
    alone: Chain, run: Sequence[Move], revision: int, *, roll_ups: bool
) -> Iterator[pa.Table]:
    """For moves of one series, in order. A span has no rows if an earlier revision was given up."""
    lock = alone.newest.lock
    query = Query(
        since=run[0].start,
        until=run[-1].stop,
        cohorts=cohorts_of(lock, roll_ups=True) if roll_ups else None,
        revision=revision,
        statistics=statistic_names(lock.questions[run[0].series[0]]),
    )
    rows = read_rows(alone, query).filter(pc.field("revision") == revision).combine_chunks()
    ends = rows["window_end"].cast(pa.int64()).to_numpy()
    for move in run:
        first, last = np.searchsorted(ends, [move.start, move.stop], "right").tolist()
        own = rows.slice(first, last - first)
        # The store may know of a gap that the target has still to come to.
        yield own.set_column(SCHEMA.names.index("final"), "final", pa.repeat(move.final, len(own)))
