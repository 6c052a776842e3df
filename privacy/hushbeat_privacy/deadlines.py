"""When each span of each question is due, in each arrival tier."""

from dataclasses import dataclass

from hushbeat_schemas.locks import Lock

SeriesKey = tuple[int, int]


@dataclass(frozen=True)
class ReleaseSeries:
    """One question in one arrival tier. Its spans are released in order, each once."""

    question: int
    tier: int
    span_seconds: int
    delay_seconds: int

    @property
    def key(self) -> SeriesKey:
        return self.question, self.tier

    def deadline(self, span_start: int) -> int:
        """A report is in time if it arrives before this."""
        return span_start + self.span_seconds + self.delay_seconds

    def closed_until(self, clock: int) -> int:
        """The end of the last span whose deadline is at or before the clock."""
        return (clock - self.delay_seconds) // self.span_seconds * self.span_seconds


def release_series(lock: Lock) -> dict[SeriesKey, ReleaseSeries]:
    return {
        (question, tier): ReleaseSeries(question, tier, lock.span_seconds(question), delay)
        for question in range(len(lock.questions))
        for tier, delay in enumerate(lock.plan.time.delays)
    }
