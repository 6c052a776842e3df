"""What a comparison is of."""

from dataclasses import dataclass

from hushbeat_core.errors import UserError
from hushbeat_privacy.cohorts import FLEET
from hushbeat_releases.rows import check_span

# The windows that start from the first time and before the second. None leaves an end open.
Bounds = tuple[int | None, int | None]


@dataclass(frozen=True)
class Comparison:
    """`cohort` less `against`; or the span less the baseline; or with both, the one of the other.

    A span with no start begins where the baseline ends, and a baseline with no end lasts until the
    span begins.
    """

    cohort: str = FLEET
    against: str | None = None
    statistic: str | None = None  # None for the plan's first mean, or else its first share
    since: int | None = None
    until: int | None = None
    baseline_since: int | None = None
    baseline_until: int | None = None
    revision: int | None = None  # use nothing newer than this

    def __post_init__(self) -> None:
        if self.against is None and len(self.spans) == 1:
            raise UserError(
                "There is nothing to compare with. Give another cohort with `--against`, an "
                "earlier span with `--baseline-until`, or both."
            )
        if self.revision is not None and self.revision < 0:
            raise UserError("A revision cannot be negative. Give 0 or more.")
        check_span(*self.spans[0])
        for since, until in self.spans[1:]:
            if until is None:
                raise UserError("The baseline has no end. Give `--baseline-until` or `--since`.")
            if since is not None and since >= until:
                raise UserError("The baseline is empty. Give an earlier `--baseline-since`.")

    @property
    def cohorts(self) -> list[str]:
        return [self.cohort] if self.against is None else [self.cohort, self.against]

    @property
    def spans(self) -> list[Bounds]:
        """The span, and then the baseline if there is one."""
        if self.baseline_since is None and self.baseline_until is None:
            return [(self.since, self.until)]
        since = self.baseline_until if self.since is None else self.since
        baseline_until = self.since if self.baseline_until is None else self.baseline_until
        return [(since, self.until), (self.baseline_since, baseline_until)]
