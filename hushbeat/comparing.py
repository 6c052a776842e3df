"""Comparing groups and spans by their released values."""

from typing import Any

from hushbeat_core.times import Instant, parse_optional_time
from hushbeat_releases.chain import Addresses, Chain
from hushbeat_releases.comparing.difference import comparison_report
from hushbeat_releases.comparing.request import Comparison


def compare(
    store: Addresses,
    cohort: str = "",
    against: str | None = None,
    *,
    statistic: str | None = None,
    since: Instant | None = None,
    until: Instant | None = None,
    baseline_since: Instant | None = None,
    baseline_until: Instant | None = None,
    revision: int | None = None,
) -> dict[str, Any]:
    """What `hushbeat compare --json` prints: a `difference`, from `low` to `high` at 95%.

    It is `cohort` less `against`, or the span less the baseline, or with both the difference of
    those differences. `store` is one store, or the stores of successive plans.
    """
    span = parse_optional_time(since), parse_optional_time(until)
    baseline = parse_optional_time(baseline_since), parse_optional_time(baseline_until)
    comparison = Comparison(cohort, against, statistic, *span, *baseline, revision)
    with Chain.open(store) as chain:
        return comparison_report(chain, comparison)
