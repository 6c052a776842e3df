"""Which plans a learned table can serve."""

from collections.abc import Sequence
from fractions import Fraction

from hushbeat_privacy.question import QuestionSpec
from hushbeat_privacy.questions.heart_rate import HeartRateSpec
from hushbeat_privacy.questions.number import NumberSpec
from hushbeat_privacy.traits.trait import LEAST_EPSILON, MOST_EPSILON, Trait


def check_learned(
    mechanism: str,
    trait: Trait | None,
    epsilon: Fraction,
    specs: Sequence[QuestionSpec],
    *,
    secure: bool,
) -> None:
    """Raise `ValueError` unless the mechanism, the trait and one report's ε fit the questions."""
    learned = '`device.mechanism = "learned"`'
    if mechanism != "learned":
        if trait:
            raise ValueError(f"`[device.trait]` is hidden only by {learned}. Set that")
        return
    if trait is None:
        raise ValueError(f"{learned} needs the trait to hide. Add `[device.trait]`")
    if secure:
        raise ValueError(f"{learned} is for the local model. Remove it, or remove `[secure]`")
    if len(specs) > 1:
        raise ValueError(
            f"{learned} serves one question, as any other could give the trait away. Keep one"
        )
    if not isinstance(specs[0], HeartRateSpec | NumberSpec):
        raise ValueError(f"{learned} serves `[heart_rate]` or a `number`. Ask one of those")
    if specs[0].options.outputs != {"mean"}:
        raise ValueError(
            f"{learned} gives the mean alone, since it shifts the values. Remove any zones and "
            "other statistics"
        )
    if not LEAST_EPSILON <= epsilon <= MOST_EPSILON:
        raise ValueError(
            f"{learned} needs an ε of {LEAST_EPSILON:g} to {MOST_EPSILON:g} for each report, not "
            f"{float(epsilon):g}. Change `device.epsilon_per_period` or `reports_per_period`"
        )
