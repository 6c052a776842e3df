"""The released rows that synthesis reads, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hushbeat_core.arrays import Floats, Ints
from hushbeat_core.errors import UserError
from hushbeat_core.times import DAY, format_time
from hushbeat_privacy.estimates import Z_95
from hushbeat_privacy.measurements import Measurement
from hushbeat_privacy.questions.number import Number
from hushbeat_privacy.signals import HEART_RATE
from hushbeat_privacy.statistics import Measure
from hushbeat_releases.rows import Query, check_span, read_rows, statistics_of
from hushbeat_releases.store import Store

MAX_WINDOWS = 1_000_000
MAX_DAYS = 366
_MEASURES = ("reports", "coverage", "mean", "bin")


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


@dataclass(frozen=True)
class Histograms:
    """A store's heart-rate histograms: the question that releases them, and its number."""

    store: Store
    number: int
    question: Number


def find_histograms(store: Store) -> Histograms:
    """The question is a copy that also gives the share worn, whether or not the plan lists it.

    That share is the denominator of every other, so the released nodes always hold it. Without it
    the hours in which few wear a device would count as much as the rest.
    """
    for number, question in enumerate(store.lock.questions):
        if (
            isinstance(question, Number)
            and _is_mean_heart_rate(question.measurement)
            and question.span == "window"
            and statistics_of(question, "bin")
        ):
            outputs = question.options.outputs | {"coverage"}
            options = question.options.model_copy(update={"outputs": outputs})
            return Histograms(store, number, question.model_copy(update={"options": options}))
    signals = {signal.name for question in store.lock.questions for signal in question.signals}
    if HEART_RATE.name not in signals:
        raise UserError(
            f"The plan {store.lock.plan.name!r} asks nothing about heart rate, the only signal "
            "that can be synthesized. Read its statistics with `hushbeat export`, or release with "
            'a new plan that has `statistics = ["mean_bpm", "histogram"]` under [heart_rate].'
        )
    raise UserError(
        f"The plan {store.lock.plan.name!r} does not release the histogram statistic of heart "
        'rate, which synthesis needs. Add `statistics = ["mean_bpm", "histogram"]` under '
        "[heart_rate] in a new plan, and release with that."
    )


def _is_mean_heart_rate(measurement: Measurement) -> bool:
    """Over the whole span, and with no baseline."""
    signal = measurement.signal
    return signal.name == HEART_RATE.name and measurement == Measurement(signal=signal)


def released_runs(source: Histograms, since: int | None, until: int | None) -> list[range]:
    """The stretches of released windows within the span, in seconds.

    The span is by default the newest whole day or period, whichever is longer.
    """
    progress, series = source.store.progress(), (source.number, 0)
    time = progress.lock.plan.time
    if progress.since is None or progress.next_span[series] == progress.since:
        raise UserError("The store has released nothing yet. Run `hushbeat run` on it first.")
    check_span(since, until)
    oldest, newest = progress.since, progress.next_span[series]
    gaps = [gap for gap in progress.gaps if gap.series == series]
    edges = [oldest, *(edge for gap in gaps for edge in (gap.start, gap.stop)), newest]
    runs = [run for run in map(range, edges[::2], edges[1::2]) if run]
    unit = -(-DAY // time.period) * time.period
    end = runs[-1].stop if runs else newest
    if since is None and until is None:
        whole = time.floor(end, unit)
        until = whole if any(r.start <= whole - unit and whole <= r.stop for r in runs) else end
    until = end if until is None else min(until, end)
    since = until - unit if since is None else since
    since, until = (time.ceil(edge, time.window) for edge in (since, until))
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


def read_total(source: Histograms, cohorts: Sequence[str], span: range) -> Rows:
    """One row a cohort, for the whole span."""
    last = span.stop - source.store.lock.plan.time.window
    return _read(source, Query(f"trailing:{len(span)}s", last, span.stop, cohorts))


def read_blocks(source: Histograms, cohorts: Sequence[str], span: range, seconds: int) -> Rows:
    """Rows for the whole blocks of that length that end within the span."""
    return _read(source, Query(f"every:{seconds}s", span.start, span.stop, cohorts))


def _read(source: Histograms, query: Query) -> Rows:
    cohorts = list(query.cohorts or ())
    question = source.question
    wanted = [one for one in question.collector.statistics if one.measure in _MEASURES]
    query = replace(query, statistics=[one.name for one in wanted])
    names = pa.array(query.statistics)
    table = read_rows(source.store, query, {source.number: question.collector})
    starts, stops = (table[c].cast(pa.int64()).to_numpy() for c in ("window_start", "window_end"))
    _, firsts, span = np.unique(stops, return_index=True, return_inverse=True)
    cohort = pc.index_in(table["cohort"], pa.array(cohorts)).to_numpy()
    statistic = pc.index_in(table["statistic"], names).to_numpy()
    value, low, high = (table[column].to_numpy() for column in ("value", "low", "high"))
    values, sds = np.full((2, len(cohorts), len(firsts), len(names)), np.nan)
    values[cohort, span, statistic] = value
    # Intervals are clipped to what is possible, so only the longer side tells the noise.
    sds[cohort, span, statistic] = np.maximum(high - value, value - low) / Z_95
    measures = np.array([one.measure for one in wanted])

    def single(grid: Floats, measure: Measure) -> Floats:
        found = grid[..., measures == measure]
        return found[..., 0] if found.shape[-1] else np.full(grid.shape[:-1], np.nan)

    return Rows(
        starts=starts[firsts],
        stops=stops[firsts],
        reports=single(values, "reports"),
        share_worn=single(values, "coverage"),
        mean_bpm=single(values, "mean"),
        mean_sd=single(sds, "mean"),
        shares=values[..., measures == "bin"],
        share_sds=sds[..., measures == "bin"],
    )
