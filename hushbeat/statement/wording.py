"""Figures and lists as a reader with no mathematics would write them."""

import math
from collections.abc import Sequence

from hushbeat.statement.facts import Bound
from hushbeat_core.times import DAY
from hushbeat_privacy.beliefs import highest_belief
from hushbeat_privacy.caps import describe_length

EVEN, SLIGHT = 0.5, 0.01  # the beliefs from which the examples start


def belief(prior: float, bound: Bound) -> str:
    """The highest that a belief can reach, rounded up."""
    percent = 100 * highest_belief(prior, bound.loss)
    for digits in (1,) if percent < 10 else (0, 1, 2):
        if (rounded := math.ceil(percent * 10**digits) / 10**digits) < 100:
            return f"{rounded:g}%"
    return "100%"


def is_weak(bound: Bound | None) -> bool:
    """Whether it would let a slight suspicion become more likely than not."""
    return bound is None or highest_belief(SLIGHT, bound.loss) > EVEN


def one_in(chance: float) -> str:
    odds = math.floor(1 / chance * (1 + 1e-12))
    for name, size in (("trillion", 10**12), ("billion", 10**9), ("million", 10**6)):
        if odds >= size:
            return f"1 in {odds // size:,} {name}"
    return f"1 in {odds:,}"


def days(seconds: int) -> str:
    """Rounded up to whole days."""
    return describe_length(-(-seconds // DAY) * DAY)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(names: Sequence[str], room: int = 160, word: str = "and") -> str:
    """As many as fit in so many characters, and the number of the rest."""
    shown = list(names[:1])
    while len(shown) < len(names) and len(", ".join(names[: len(shown) + 1])) <= room:
        shown.append(names[len(shown)])
    if rest := len(names) - len(shown):
        shown.append(f"{rest:,} more")
    return f" {word} ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))
