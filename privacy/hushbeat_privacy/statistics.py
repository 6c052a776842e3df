"""What a released row measures. Code goes by these records, and never parses a name."""

import difflib
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

DECIMALS = 4  # of an exported number
Measure = Literal[
    "reports",  # how many were counted
    "mean",
    "sd",  # the standard deviation between people
    "coverage",  # the share of devices that have a value
    "zone",  # among those, the share that lies `between` two edges of the plan's zones
    "bin",  # the same for a bin of the histogram
    "cdf",  # the same from the range's foot to a bin's edge
    "quantile",
    "share",  # of the answer in `label`
    "slope",
    "intercept",
    "loss",  # the mean loss of the models that the devices held
    "weight",  # of a model. A `Learner` gives it, with no interval
]


@dataclass(frozen=True)
class Statistic:
    name: str  # as exported. The parts of a span share theirs
    measure: Measure
    unit: str = ""  # of the value. Empty for counts and shares
    limits: tuple[float, float] | None = None  # the value and its interval are clipped to these
    between: tuple[float, float] | None = None
    level: float | None = None  # of a quantile
    label: str | None = None  # a candidate, `yes`, `peak` or `trough`
    # For a statistic about one part of the span: its start within the span, and its seconds.
    part: tuple[int, int] | None = None
    # For a value in a signal's unit: the least change to flag, unless the plan sets another.
    least_change: float | None = None
    decimals: int = DECIMALS


SHARE_LIMITS = (0.0, 1.0)


def nearest_statistic(name: str, known: Collection[str]) -> str:
    """What a user may have meant. A question's name alone stands for its mean."""
    if (mean := f"{name}.mean") in known:
        return mean
    return difflib.get_close_matches(str(name)[:200], known, n=1, cutoff=0)[0]
