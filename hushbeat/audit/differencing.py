"""Subtracting two totals that differ by one person."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import softmax

from hushbeat.audit.leading import number_question, report_symbols, symbol_chances
from hushbeat.audit.neighbours import Lens
from hushbeat.audit.people import Values
from hushbeat_core.arrays import Floats
from hushbeat_schemas.locks import Lock

_DRAWS = 12_000
_MOST_TARGETS, _FEWEST_TARGETS = 400, 30


@dataclass(frozen=True)
class Differencing:
    """Root-mean-square errors of the attacker's guess at one person's value in one span."""

    targets: int
    error_exact_totals: float
    error_releases: float
    error_no_data: float
    true_values: Floats = field(repr=False)
    from_exact_totals: Floats = field(repr=False)
    from_releases: Floats = field(repr=False)


def difference(lock: Lock, number: int, people: Values) -> Differencing:
    """The attacker knows all other reports, the target's span, and how values are spread."""
    question, spans = (
        number_question(lock, number),
        lock.plan.time.period // lock.span_seconds(number),
    )
    random, values = np.random.default_rng(), people.busiest
    # The first window of a period lies under the most nodes.
    lens = Lens(lock, number, (np.arange(spans) == 0).astype(np.int64))
    affordable = _DRAWS // (question.aggregator.width * lens.draws_a_feature)
    true = np.resize(
        random.permutation(values), np.clip(affordable, _FEWEST_TARGETS, _MOST_TARGETS)
    )

    from_exact = np.diff(np.cumsum(true), prepend=0)
    features = question.encoding.feature_matrix
    seen = lens.see(features[report_symbols(lock, number, true)])
    fit = (seen @ features.T - (features**2).sum(axis=1) / 2) / lens.variance
    belief = softmax(fit, axis=1) @ symbol_chances(question, values).T
    from_releases = belief @ values / belief.sum(axis=1)

    def error(guess: Floats) -> float:
        return float(np.sqrt(np.mean((guess - true) ** 2)))

    errors = error(from_exact), error(from_releases), error(np.full(len(true), values.mean()))
    return Differencing(len(true), *errors, true, from_exact, from_releases)
