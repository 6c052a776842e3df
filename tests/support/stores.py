"""Stores filled straight from exact sums, without a log or Beam."""

import numpy as np

from hushbeat_pipelines.commit import noisy_nodes
from hushbeat_releases.store import Level


def leaves_of(lock, reports, bpm=70):
    """Exact sums when each window and cohort has so many reports of one heart rate.

    For a lock whose local ε is so large that a symbol is its input.
    """
    question = lock.questions[0]
    features = question.encoding.feature_matrix[question.grid.knots.index(bpm)]
    return (np.asarray(reports)[:, :, None] * features).reshape(len(reports), -1)


def write_period(store, period_start, leaves, *, revision=0, first=0):
    """Release the period's windows from `first` to the last of `leaves`, with fresh noise."""
    window = store.lock.plan.time.window
    levels = [
        Level(level, period_start + due * window, sums)
        for level, due, sums in noisy_nodes(store.lock, 0, leaves, first)
    ]
    store.write(
        (0, revision), period_start + first * window, period_start + len(leaves) * window, levels
    )
