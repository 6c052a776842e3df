"""When each span of each question is due, in each revision.

Spans are named on the plan's clock. Deadlines, and the log's clock, are Unix time.
"""

from dataclasses import dataclass

from hushbeat_privacy.clock import Time
from hushbeat_privacy.design import Design

SeriesKey = tuple[int, int]  # the question and the revision


@dataclass(frozen=True)
class ReleaseSeries:
    """One question in one revision. Its spans are released in order, each once.

    A revision's nodes hold the reports that first arrived between the deadline before and its own.
    """

    question: int
    revision: int
    span_seconds: int
    delay_seconds: int
    origin: int = 0

    @property
    def key(self) -> SeriesKey:
        return self.question, self.revision

    def deadline(self, span_start: int) -> int:
        """A report is in time if it arrives before this."""
        return span_start + self.span_seconds + self.delay_seconds

    def closed_until(self, clock: int) -> int:
        """The end of the last span whose deadline is at or before the clock."""
        ended = clock - self.delay_seconds
        return ended - (ended - self.origin) % self.span_seconds


def in_last_zone(time: Time, unix: int) -> int:
    """The plan's clock where it is furthest behind. No span that ends after this is due yet."""
    return unix + time.offsets[0]


def first_period(time: Time, since: int) -> int:
    """The start of the period that holds `since`, or the origin if that is later."""
    return max(time.period_start(since), time.origin)


def release_series(design: Design) -> dict[SeriesKey, ReleaseSeries]:
    return {
        (question, revision): ReleaseSeries(
            question, revision, design.span_seconds(question), delay, design.plan.time.origin
        )
        for question in range(len(design.questions))
        for revision, delay in enumerate(design.plan.time.delays)
    }
