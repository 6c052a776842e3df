"""Reading the changes that stand out of the noise, in a store or a chain."""

from collections.abc import Iterable
from typing import Any

from hushbeat_core.times import Instant, parse_optional_time
from hushbeat_releases.chain import Addresses, Chain
from hushbeat_releases.flags import flag_report
from hushbeat_releases.rows import listed


def read_flags(
    store: Addresses,
    *,
    statistic: str | Iterable[str] | None = None,
    cohort: str | Iterable[str] | None = None,
    by: str | Iterable[str] | None = None,
    since: Instant | None = None,
    until: Instant | None = None,
) -> dict[str, Any]:
    """What `hushbeat flags --json` prints: the `flags`, newest first, and what was `tested`."""
    span = parse_optional_time(since), parse_optional_time(until)
    with Chain.open(store) as chain:
        return flag_report(chain, listed(statistic), listed(cohort), listed(by) or (), *span)
