"""The released rows that synthesis reads, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hushbeat_core.arrays import Floats, Ints
from hushbeat_core.errors import UserError
from hushbeat_core.times import DAY, format_time
from hushbeat_privacy.estimates import Z_95
from hushbeat_releases.progress import Progress
from hushbeat_releases.rows import Query, read_rows
from hushbeat_releases.store import Store

MAX_WINDOWS = 1_000_000
MAX_DAYS = 366
_HEART_RATE_IN_TIME = (0, 0)


@dataclass(frozen=True)
class Rows:
    """One view's rows, cohorts by spans of time. NaN is suppressed, or not in the plan."""

    starts: Ints
    stops: Ints
    reports: Floats
    share_worn: Floats
    mean_bpm: Floats
    mean_sd: Floats
    shares: Floats  # with a last axis for the bins
    share_sds: Floats


def released_runs(progress: Progress, since: int | None, until: int | None) -> list[range]:
    """The stretches of released windows within the span, in seconds.

    The span is by default the newest whole day or period, whichever is longer.
    """
    time = progress.lock.plan.time
    if progress.since is None or progress.next_span[_HEART_RATE_IN_TIME] == progress.since:
        raise UserError("The store has released nothing yet. Run `hushbeat run` on it first.")
    if since is not None and until is not None and since >= until:
        raise UserError("The span is empty. Make `--until` later than `--since`.")
    oldest, newest = progress.since, progress.next_span[_HEART_RATE_IN_TIME]
    gaps = [gap for gap in progress.gaps if gap.series == _HEART_RATE_IN_TIME]
    edges = [oldest, *(edge for gap in gaps for edge in (gap.start, gap.stop)), newest]
    runs = [run for run in map(range, edges[::2], edges[1::2]) if run]
    unit = -(-DAY // time.period) * time.period
    end = runs[-1].stop if runs else newest
    if since is None and until is None:
        whole = end - end % unit
        until = whole if any(r.start <= whole - unit and whole <= r.stop for r in runs) else end
    until = end if until is None else min(until, end)
    since = until - unit if since is None else since
    since, until = (edge + -edge % time.window for edge in (since, until))
    inside = [part for r in runs if (part := range(max(r.start, since), min(r.stop, until)))]
    if not inside:
        raise UserError(
            f"No window in that span is released. The store runs from {format_time(oldest)} to "
            f"{format_time(newest)}, less any gaps in `hushbeat status`. Choose a span in there."
        )
    if inside[-1].stop - inside[0].start > min(MAX_DAYS * DAY, MAX_WINDOWS * time.window):
        raise UserError(
            f"That span has over {MAX_DAYS} days or {MAX_WINDOWS:,} windows. Choose a shorter one."
        )
    return inside


def show_wear(store: Store) -> None:
    """Make this reader give `share_worn` among its rows, whether or not the plan lists it.

    It is the denominator of every share, so the released nodes always hold it. Without it the
    hours in which few wear a device would count as much as the rest.
    """
    ask, (heart_rate, *others) = store.lock.plan.heart_rate, store.lock.questions
    wider = ask.model_copy(update={"statistics": (*ask.wanted, "share_worn")})
    store.lock.questions = (heart_rate.model_copy(update={"ask": wider}), *others)


def read_total(store: Store, cohorts: Sequence[str], span: range) -> Rows:
    """One row a cohort, for the whole span."""
    last = span.stop - store.lock.plan.time.window
    return _read(store, Query(f"trailing:{len(span)}s", last, span.stop, cohorts))


def read_blocks(store: Store, cohorts: Sequence[str], span: range, seconds: int) -> Rows:
    """Rows for the whole blocks of that length that end within the span."""
    return _read(store, Query(f"every:{seconds}s", span.start, span.stop, cohorts))


def _read(store: Store, query: Query) -> Rows:
    cohorts = list(query.cohorts or ())
    bins = [name for name in store.lock.plan.heart_rate.shares if name.startswith("share_bin_")]
    names = pa.array(["reports", "share_worn", "mean_bpm", *bins])
    table = read_rows(store, query)
    table = table.filter(pc.is_in(table["statistic"], names))
    starts, stops = (table[c].cast(pa.int64()).to_numpy() for c in ("window_start", "window_end"))
    _, firsts, span = np.unique(stops, return_index=True, return_inverse=True)
    cohort = pc.index_in(table["cohort"], pa.array(cohorts)).to_numpy()
    statistic = pc.index_in(table["statistic"], names).to_numpy()
    value, low, high = (table[column].to_numpy() for column in ("value", "low", "high"))
    values, sds = np.full((2, len(cohorts), len(firsts), len(names)), np.nan)
    values[cohort, span, statistic] = value
    # Intervals are clipped to what is possible, so only the longer side tells the noise.
    sds[cohort, span, statistic] = np.maximum(high - value, value - low) / Z_95
    return Rows(
        starts=starts[firsts],
        stops=stops[firsts],
        reports=values[..., 0],
        share_worn=values[..., 1],
        mean_bpm=values[..., 2],
        mean_sd=sds[..., 2],
        shares=values[..., 3:],
        share_sds=sds[..., 3:],
    )
