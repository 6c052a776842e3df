"""What the releases say about each cohort, minute by minute."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from hushbeat.synthesis import distributions
from hushbeat.synthesis.released import (
    Histograms,
    Rows,
    find_histograms,
    read_blocks,
    read_total,
    released_runs,
)
from hushbeat_core.arrays import Floats, Ints
from hushbeat_core.errors import UserError
from hushbeat_core.times import DAY, describe_duration, format_time
from hushbeat_device_sim.people import persistent_normals
from hushbeat_privacy.clock import Time
from hushbeat_releases.store import Store

_WANTED_SD_BPM = 1.0
_MOST_BLOCKS = 20_000
_MOST_COHORT_MINUTES = 600_000_000
_MOST_NAMED = 10


@dataclass
class Cohort:
    name: str
    block_of_minute: Ints  # -1 where nothing is released
    reports: float = 0.0
    block_seconds: int = 0
    quantiles: list[Floats] = field(default_factory=list)  # by block
    share_worn: list[float] = field(default_factory=list)


@dataclass(frozen=True)
class Model:
    minutes: Ints  # their starts, in seconds on the plan's clock
    cohorts: list[Cohort]
    notes: list[str]


def fit(store: Store, since: int | None, until: int | None, wanted: Sequence[str] | None) -> Model:
    plan, source = store.lock.plan, find_histograms(store)
    runs = released_runs(source, since, until)
    minutes = np.arange(runs[0].start, runs[-1].stop, 60)
    names = list(dict.fromkeys(wanted or plan.cohorts))
    if len(names) * len(minutes) > _MOST_COHORT_MINUTES:
        raise UserError(
            f"That span is too long for {len(names):,} cohorts. "
            "Choose a shorter one, or a few cohorts or roll-ups with --cohort."
        )
    cohorts = [Cohort(name, np.full(len(minutes), -1, np.int32)) for name in names]
    for run in runs:
        _fit_run(source, run, cohorts, minutes)
    shown = [cohort for cohort in cohorts if cohort.quantiles]
    if not shown:
        raise UserError(
            "The histograms in that span are suppressed, because the noise would drown so few "
            "reports. Choose a longer span, a roll-up, or the whole fleet with --cohort ''."
        )
    return Model(minutes, shown, _notes(store, runs, since, until, cohorts))


def _fit_run(source: Histograms, run: range, cohorts: list[Cohort], minutes: Ints) -> None:
    """The whole run's row is the fallback. Blocks of windows then replace it where they exist."""
    plan, names = source.store.lock.plan, [cohort.name for cohort in cohorts]
    edges = np.array(source.question.options.bin_bounds)
    total, widening = read_total(source, names, run), _widening(plan.time.window)
    shortest = max(60, len(minutes) * 60 * len(cohorts) / _MOST_BLOCKS)

    @cache
    def blocks(seconds: int) -> list[Rows]:
        whole = read_blocks(source, names, run, seconds)
        if plan.time.floor(run.stop, seconds) == run.stop:
            return [total, whole]
        return [total, read_total(source, names, range(run.stop - seconds, run.stop)), whole]

    for index, cohort in enumerate(cohorts):
        shares, sds = total.shares[index, 0], total.share_sds[index, 0]
        if np.isnan(shares).any():
            continue
        usual, sd = distributions.usual_shares(shares, sds), total.mean_sd[index, 0]
        if np.isnan(sd):
            middles = (edges[1:] + edges[:-1]) / 2
            sd = np.linalg.norm((sds * (middles - usual @ middles))[usual > 0])
        seconds = _block_seconds(plan.time, max(shortest, len(run) * (sd / _WANTED_SD_BPM) ** 2))
        pooled = seconds >= len(run)
        cohort.reports += max(1.0, total.reports[index, 0])
        cohort.block_seconds = max(cohort.block_seconds, len(run) if pooled else seconds)
        worn = np.nan_to_num(total.share_worn[index, 0], nan=1.0)
        for rows in [total] if pooled else blocks(seconds):
            if not len(rows.starts):
                continue
            noisy = rows.shares[index], rows.share_sds[index], rows.mean_bpm[index]
            firsts, lasts = np.searchsorted(
                minutes, [np.maximum(rows.starts, run.start), rows.stops]
            )
            for block, (first, last) in enumerate(zip(firsts, lasts, strict=True)):
                cohort.block_of_minute[first:last] = len(cohort.quantiles) + block
            cohort.quantiles += list(
                distributions.widened(distributions.quantiles(edges, usual, *noisy), widening)
            )
            cohort.share_worn += np.nan_to_num(rows.share_worn[index], nan=worn).tolist()


def _block_seconds(time: Time, least: float) -> int:
    """The shortest block of at least that length which fits the periods."""
    counts = np.arange(1, time.windows + 1)
    fitting = counts[(time.windows % counts == 0) & (counts * time.window >= least)]
    return int(fitting[0] * time.window if len(fitting) else -(-least // time.period) * time.period)


@cache
def _widening(window_seconds: int) -> float:
    """Histograms are of window means. How much wider the model's single minutes are spread."""
    course = persistent_normals(2000, max(1, min(window_seconds, DAY) // 60), seed=0)
    return float(course.std() / course.mean(axis=1).std())


def _notes(
    store: Store, runs: list[range], since: int | None, until: int | None, cohorts: list[Cohort]
) -> list[str]:
    plan, start, stop = store.lock.plan, runs[0].start, runs[-1].stop
    lengths = sorted({cohort.block_seconds for cohort in cohorts if cohort.quantiles})
    grain = " to ".join(map(describe_duration, dict.fromkeys([lengths[0], lengths[-1]])))
    notes = [
        f"Drawn from the releases for {format_time(start)} to {format_time(stop)}, at no further "
        "privacy cost. No row is a real person's.",
        f"Kept: the cohorts' sizes, and each one's heart-rate distribution and wear per {grain}.",
        "Only modelled: one person's course, the spread within a window, and when a device is off.",
    ]
    asked = (stop if until is None else until) - (start if since is None else since)
    if asked - sum(map(len, runs)) >= plan.time.window:
        notes.append("Part of the span is not released, and has no readings.")
    if plan.time.clock == "local":
        notes.append("Times are on each wearer's own clock, though they are spelt with Z.")
    lacking, minutes = [], sum(len(run) // 60 for run in runs)
    for cohort in cohorts:
        if not cohort.quantiles:
            lacking.append(
                f"The cohort {cohort.name!r} is left out: its histograms are suppressed."
            )
        elif np.count_nonzero(cohort.block_of_minute >= 0) < minutes:
            lacking.append(f"The cohort {cohort.name!r} has no readings where it is suppressed.")
    if len(lacking) > _MOST_NAMED:
        more = len(lacking) - _MOST_NAMED
        lacking[_MOST_NAMED:] = [f"So it is, wholly or in part, with {more:,} more."]
    return notes + lacking
