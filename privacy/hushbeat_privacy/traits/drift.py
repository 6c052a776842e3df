"""What a learned table's leakage and bias become when the people are not as trained."""

from typing import Any

import numpy as np

from hushbeat_core.arrays import Floats
from hushbeat_privacy.questions.learned import LearnedNumber
from hushbeat_privacy.traits.people import leakage_bits

_SHARE_STEP = 0.05
_EFFECT_STEP_IN_SPREADS = 1 / 3  # 5 bpm of heart rate


def bias(question: LearnedNumber, shares: Floats) -> float:
    """The expected error of the mean, for people given by trait and input."""
    grid, encoding = question.grid, question.encoding
    symbols = shares.ravel() @ encoding.table.probabilities[: shares.size]
    totals = symbols @ encoding.feature_matrix @ encoding.decoder_matrix
    worn = grid.between(*question.options.range)
    true = np.average(grid.knots, weights=shares[:, :-1].sum(axis=0))
    return float(totals @ grid.sum_of_values() / (totals @ worn) - true)


def trait_facts(question: LearnedNumber) -> dict[str, Any]:
    """For the written guarantee. Everything is computed from the lock's integers."""
    grid, by_span = question.grid, question.training.shares
    table, pooled, knots = (
        question.encoding.table.probabilities,
        by_span.mean(axis=0),
        np.array(grid.knots),
    )
    sides = pooled.sum(axis=1)
    share, means = float(sides[1]), pooled[:, :-1] @ knots / pooled[:, :-1].sum(axis=1)

    def under(shares: Floats) -> dict[str, float]:
        return {
            "bias": bias(question, shares.mean(axis=0)),
            "leakage_bits": leakage_bits(shares, table),
        }

    def at_share(other: float) -> Floats:
        shares: Floats = by_span * (np.array([1 - other, other]) / sides)[:, None]
        return shares

    other = share + (_SHARE_STEP if share < 0.5 else -_SHARE_STEP)
    step = float(f"{_EFFECT_STEP_IN_SPREADS * grid.signal.spread:.1g}")
    step = step if means[1] >= means[0] else -step
    moved = by_span.copy()
    moved[:, 1] @= grid.rounding(np.append(np.clip(knots + step, knots[0], knots[-1]), np.nan))
    return {
        "trait": question.trait.phrase,
        "attribute": question.trait.attribute,
        "unit": grid.signal.unit,
        "bound_bits": question.trait.leakage_bits,
        "leakage_bits": question.leakage_bits,
        "trait_bits": float(-sides @ np.log2(sides)),
        "trained_on": {"people": question.training.people, "source": question.training.source},
        "share": share,
        "effect": float(means[1] - means[0]),
        "if_share_shifts": {"share": other, **under(at_share(other))},
        "if_effect_shifts": {"effect": float(means[1] - means[0] + step), **under(moved)},
        "bias_if_none_have_it": bias(question, at_share(0).mean(axis=0)),
        "bias_if_all_have_it": bias(question, at_share(1).mean(axis=0)),
        "largest_bias_in_a_span": max(
            (bias(question, span) for span in by_span if span[:, :-1].any()), key=abs
        ),
    }
