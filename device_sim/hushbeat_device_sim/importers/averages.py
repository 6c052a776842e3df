"""Tells averages over days and workouts from samples, so that they are not counted together."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from hushbeat_core.arrays import Bools, Floats
from hushbeat_device_sim.importers.batch import LONGEST_READING, Batch, Series

SAMPLE_SECONDS = 60
"""An average over this long or less is what a wearable reports as a sample."""
DATE_ONLY = "a date without a time of day, among rows that have one"
_AT_MIDNIGHT = "Some rows have a date but no time of day, so they stand at midnight."


def without_day_rows(batch: Batch) -> Iterator[Series]:
    """A file's readings, less the rows among timed ones that stand for a whole day.

    Spreadsheets also write midnight as a bare date. Such a row is kept, since it fills a gap
    beside the same person's samples.
    """
    settled = list(batch.settled())
    timed: dict[str, list[Floats]] = defaultdict(list)
    for series in settled:
        if not series.date_only:
            timed[series.person].append(series.rows[:, 0])
    bare = {series.person for series in settled if series.date_only} & timed.keys()
    samples = {person: np.unique(np.concatenate(timed[person])) for person in bare}
    gaps = {person: _usual_gap([times]) for person, times in samples.items()}
    for series in settled:
        kept = series.rows
        if series.date_only and timed:
            if (gap := gaps.get(series.person, np.inf)) > LONGEST_READING:
                batch.remarks.append(_AT_MIDNIGHT)
            else:
                times, own = kept[:, 0], samples[series.person]
                kept = kept[covered(times - 2 * gap, 4 * gap, own) & ~covered(times, 1e-3, own)]
                batch.skip(DATE_ONLY, len(series.rows) - len(kept))
        if len(kept):
            yield series._replace(rows=kept)


def averaged_seconds(series: list[Series]) -> float:
    """How long each of a file's averages spans: the usual gap between one person's times."""
    return _usual_gap([np.unique(each.rows[:, 0]) for each in series if each.averaged])


def _usual_gap(sorted_times: list[Floats]) -> float:
    gaps = [np.diff(times) for times in sorted_times]
    pooled = np.concatenate(gaps) if gaps else np.empty(0)
    return float(np.median(pooled)) if len(pooled) else np.inf


def is_summary(seconds: float) -> bool:
    return seconds > LONGEST_READING


def covered(times: Floats, seconds: float, sample_times: Floats) -> Bools:
    """Which of the averages that start at `times` span any of the sorted `sample_times`."""
    spanning: Bools = np.searchsorted(sample_times, times + seconds) > np.searchsorted(
        sample_times, times
    )
    return spanning
