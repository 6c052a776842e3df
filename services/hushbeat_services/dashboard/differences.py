"""The difference between two groups or two spans, as `hushbeat compare` gives it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from pydantic import BaseModel, Field

from hushbeat_core.errors import UserError
from hushbeat_releases.comparing.difference import comparison_report
from hushbeat_releases.comparing.request import Comparison
from hushbeat_releases.comparing.selection import select
from hushbeat_releases.rows import Query
from hushbeat_services.dashboard.limits import within_limit
from hushbeat_services.dashboard.parameters import MAX_NUMBERS, bad_request, check_length
from hushbeat_services.dashboard.source import Source, version_of


class Term(BaseModel):
    """One group over one span."""

    sign: int = Field(description="1 if it is added, and -1 if it is taken away.")
    cohort: str
    since: datetime = Field(description="With `until`, the time that it really covers.")
    until: datetime
    missing_seconds: int
    value: float | None = Field(description="Null where the noise would drown it.")
    people: int | None
    sd: float | None
    sd_source: str = Field(description="`released`, `share`, or `bound` for the most it can be.")


class Difference(BaseModel):
    statistic: str
    unit: str = Field(description="Empty for a share, which is a fraction.")
    difference: float | None = Field(description="Null if any term is suppressed.")
    low: float | None = Field(description="The 95% interval counts the noise and the people.")
    high: float | None
    standard_error: float | None
    noise_error: float | None
    people_error: float | None
    suppressed: bool
    revision: int
    final: bool
    clock: str
    terms: list[Term]
    notes: list[str] = Field(description="Where it may not be the comparison that was meant.")


@contextmanager
def bad_comparison() -> Iterator[None]:
    """As `bad_request`, with the command's options spelt as parameters."""
    with bad_request():
        try:
            yield
        except UserError as error:
            named = re.sub("`--([a-z-]+)`", lambda x: f"`{x[1].replace('-', '_')}`", str(error))
            raise UserError(named) from None


def read_difference(source: Source, asked: Comparison) -> Difference:
    seen = (*source.earlier_progress(), source.progress())
    # Choosing from a fixed progress touches no store, so no store's error is shown as a mistake.
    chain = source.chain.as_of(seen)
    with bad_comparison():
        statistic, spans = select(chain, asked)
        for parts in spans:
            since, until = int(parts[0].ranges.starts[0]), int(parts[-1].ranges.stops[-1])
            check_length(until - since, source.time)
            query = Query("window", since, until, asked.cohorts, asked.revision, [statistic.name])
            if not within_limit(source, seen[-1], query):
                raise UserError(
                    f"That reads over {MAX_NUMBERS:,} stored numbers. Compare shorter spans or "
                    "smaller groups. `hushbeat compare` has no limit."
                )
    return source.once(
        (version_of(*seen), asked), lambda: Difference(**comparison_report(chain, asked))
    )
