"""The written guarantee's paragraphs on a hidden trait, from the facts in `drift`."""

import math
from typing import Any


def amount(facts: dict[str, Any], value: float, sign: str = "") -> str:
    """In the signal's unit, to a hundredth of the scale of the trait's effect."""
    decimals = max(0, 2 - math.floor(math.log10(abs(facts["if_effect_shifts"]["effect"]))))
    decimals += sign == "+"
    rounded = round(value, decimals) + 0.0
    return f"{rounded:{sign},.{decimals}f} {facts['unit']}" if rounded else f"0 {facts['unit']}"


def leakage_words(facts: dict[str, Any]) -> str:
    trained = facts["trained_on"]
    return (
        f"The table was trained to hide one trait: {facts['trait']}. On the training data "
        f"({trained['people']:,} {trained['source']}), one report and its window give away "
        f"{facts['leakage_bits']:.2g} of the trait's {facts['trait_bits']:.2g} bits, against a "
        f"bound of {facts['bound_bits']:g}. Unlike ε, that is an average over such people, for an "
        "observer who knows nothing else: the cohort, a known reading and each further report of "
        "one device all add to it, and many reports can say more than the sum of their parts. A "
        f"device that lacks {facts['attribute']} still reports, protected by ε alone. The lock is "
        "public and holds a histogram of the training data, so that data must be public too."
    )


def bias_words(facts: dict[str, Any]) -> str:
    share, effect = facts["if_share_shifts"], facts["if_effect_shifts"]

    def off(value: float) -> str:
        return amount(facts, value, "+")

    return (
        f"The mean is unbiased only while the trait keeps its trained share, {facts['share']:.1%}, "
        f"and intervals do not allow for bias. At a share of {share['share']:.1%} the mean is off "
        f"by {off(share['bias'])}. Each cohort has a share of its own: the mean is off by "
        f"{off(facts['bias_if_none_have_it'])} where nobody has the trait, and by "
        f"{off(facts['bias_if_all_have_it'])} where all do. So has each time of day, as wearers "
        f"come and go: in the training data the worst is {off(facts['largest_bias_in_a_span'])}. "
        f"If the trait's effect on the value moves from {amount(facts, facts['effect'])} to "
        f"{amount(facts, effect['effect'])}, the mean is off by {off(effect['bias'])} and a report "
        f"gives away about {effect['leakage_bits']:.2g} bits."
    )
