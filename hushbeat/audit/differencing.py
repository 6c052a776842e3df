"""Subtracting two totals that differ by one person."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import softmax

from hushbeat.audit.heart_rate import (
    heart_rate_number,
    heart_rate_of,
    report_symbols,
    symbol_chances,
)
from hushbeat.audit.neighbours import Lens
from hushbeat.audit.people import People
from hushbeat_core.arrays import Floats
from hushbeat_schemas.locks import Lock

_DRAWS = 12_000
_MOST_TARGETS, _FEWEST_TARGETS = 400, 30


@dataclass(frozen=True)
class Differencing:
    """Root-mean-square errors of the attacker's guess at one person's mean in one window."""

    targets: int
    error_bpm_exact_totals: float
    error_bpm_releases: float
    error_bpm_no_data: float
    true_bpm: Floats = field(repr=False)
    from_exact_totals: Floats = field(repr=False)
    from_releases: Floats = field(repr=False)


def difference(lock: Lock, people: People) -> Differencing:
    """The attacker knows all other reports, the target's window, and how rates are spread."""
    question, windows = heart_rate_of(lock), lock.plan.time.windows
    random, rates = np.random.default_rng(), people.busiest_means()
    # The first window of a period lies under the most nodes.
    lens = Lens(lock, heart_rate_number(lock), (np.arange(windows) == 0).astype(np.int64))
    affordable = _DRAWS // (question.aggregator.width * lens.draws_a_feature)
    true = np.resize(random.permutation(rates), np.clip(affordable, _FEWEST_TARGETS, _MOST_TARGETS))

    from_exact = np.diff(np.cumsum(true), prepend=0)
    features = question.encoding.feature_matrix
    seen = lens.see(features[report_symbols(lock, true)])
    fit = (seen @ features.T - (features**2).sum(axis=1) / 2) / lens.variance
    belief = softmax(fit, axis=1) @ symbol_chances(question, rates).T
    from_releases = belief @ rates / belief.sum(axis=1)

    def error(guess: Floats) -> float:
        return float(np.sqrt(np.mean((guess - true) ** 2)))

    errors = error(from_exact), error(from_releases), error(np.full(len(true), rates.mean()))
    return Differencing(len(true), *errors, true, from_exact, from_releases)
