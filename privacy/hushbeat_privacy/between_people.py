"""The variance that comes from who happens to be in a group.

A released interval is about the very devices in a cohort. A comparison is about the populations
that they were drawn from, so it adds this variance to the noise's. Reports cannot be linked, so
the worst is assumed: the same people give all of a span's values, each person always the same one,
and nothing cancels between spans. The variances of disjoint groups and of spans then add up.
"""

import math


def people_behind(reports_with_value: float, reports_a_person: float) -> float:
    """The fewest people who could be expected to send these reports.

    `reports_a_person` is what one device that always has a value sends on the question in the
    whole span, on average. A longer span has more reports, but no more people.
    """
    return max(reports_with_value, 0) / reports_a_person


def variance_between_people(spread: float, people: float) -> float:
    """Of the mean of so many people, whose values have the standard deviation `spread`.

    The error of sampling who reports when is not in it: a released variance counts that.
    """
    return spread**2 / max(people, 1)


def cautious_spread(sd: float, high: float) -> float:
    """About one standard error above a released `sd`, whose 95% interval reaches up to `high`."""
    return math.sqrt((sd**2 + high**2) / 2)


def widest_spread(limits: tuple[float, float], mean: float | None = None) -> float:
    """The largest standard deviation of values within these limits (Bhatia and Davis, 2000).

    For a share it is exact. With no `mean` it holds for any.
    """
    low, high = limits
    mean = (low + high) / 2 if mean is None else min(max(mean, low), high)
    return math.sqrt((high - mean) * (mean - low))
